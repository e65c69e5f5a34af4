// Low-rank adapters, for a batch that runs step by step. Each row names its adapter, or zero for none.
// A block takes several rows, which then mostly find each other's weights in the L1 cache.
#include "common.cuh"

struct Values {
  VALUES_FIELDS;

  INLINE float4 four(int row, int column) const {
    uint64_t quad = ((uint64_t)row * stride + column) / 4;
    if (!are_halves) return ((const float4*)at)[quad];
    uint2 halves = ((const uint2*)at)[quad];
    float2 low = unpack_half(halves.x), high = unpack_half(halves.y);
    return {low.x, low.y, high.x, high.y};
  }

  INLINE void store(int row, int column, float4 x) const {
    uint64_t quad = ((uint64_t)row * stride + column) / 4;
    if (are_halves) ((uint2*)at)[quad] = {pack_half(x.x, x.y), pack_half(x.z, x.w)};
    else ((float4*)at)[quad] = x;
  }
};

struct Target {
  TARGET_FIELDS;
};

struct Expanding {
  EXPANDING_FIELDS;
};

INLINE float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

// A block takes four outputs of four rows. A negative epsilon stands for no norm.
extern "C" __global__ void __launch_bounds__(256)
    shrink(Values in, const float* down, const int* adapters, float* out, int rows, int columns, int count, float epsilon) {
  __shared__ float partials[8][4][5];
  float sums[4][5] = {};
  const float* weights[4];
  let_next_start();
  UNROLL for (int r = 0; r < 4; r++)
    weights[r] = down + ((uint64_t)max(0, adapters[min(4 * blockIdx.y + r, rows - 1)] - 1) * count + 4 * blockIdx.x) * in.stride;
  await_previous();
  _Pragma("unroll 2") for (int column = 4 * threadIdx.x; column < columns; column += 1024) {
    UNROLL for (int r = 0; r < 4; r++) {
      float4 x = in.four(min(4 * blockIdx.y + r, rows - 1), column);
      UNROLL for (int i = 0; i < 4; i++) sums[r][i] += dot(x, __ldg((const float4*)(weights[r] + i * in.stride + column)));
      sums[r][4] += dot(x, x);
    }
  }
  UNROLL for (int i = 0; i < 20; i++) partials[threadIdx.x / 32][i / 5][i % 5] = lane_sum(sums[i / 5][i % 5]);
  __syncthreads();
  int r = threadIdx.x / 4, row = 4 * blockIdx.y + r;
  if (r >= 4 || row >= rows) return;
  float sum = 0, squares = 0;
  UNROLL for (int warp = 0; warp < 8; warp++) sum += partials[warp][r][threadIdx.x % 4], squares += partials[warp][r][4];
  out[(uint64_t)row * round_up(count, 32) + 4 * blockIdx.x + threadIdx.x % 4] = epsilon < 0 ? sum : sum * rsqrtf(squares / columns + epsilon);
}

// A thread takes four outputs of some rows. The targets' outputs are numbered side by side.
extern "C" __global__ void __launch_bounds__(128) expand(Expanding job) {
  int column = 4 * (blockIdx.x * blockDim.x + threadIdx.x), index = 0;
  Target own = job.a;
  let_next_start(), await_previous();
  if (!job.gated && column >= own.sums.stride) column -= own.sums.stride, own = job.b, index = 1;
  if (!job.gated && column >= own.sums.stride) column -= own.sums.stride, own = job.c, index = 2;
  if (column >= own.sums.stride) return;
  for (int row = blockIdx.y * job.together; row < min(job.rows, (blockIdx.y + 1) * job.together); row++) {
    int adapter = job.adapters[row];
    auto adapted = [&](const Target& target, int nth) {
      float4 y = target.sums.four(row, column);
      const float *shrunk = job.shrunk + (uint64_t)row * job.shrunk_stride + nth * job.rank,
                  *up = target.up + (uint64_t)(adapter - 1) * job.rank * target.sums.stride + column;
      _Pragma("unroll 16") for (int r = 0; r < (adapter > 0 ? job.rank : 0); r++) {
        float4 w = __ldg((const float4*)(up + r * target.sums.stride));
        y = {fmaf(w.x, shrunk[r], y.x), fmaf(w.y, shrunk[r], y.y), fmaf(w.z, shrunk[r], y.z), fmaf(w.w, shrunk[r], y.w)};
      }
      return y;
    };
    float4 y = adapted(own, index), factor = job.gated ? adapted(job.b, 1) : float4{1, 1, 1, 1};
    auto finish = [&](float x, float by) { return activate(job.activation, x) * job.scale * by; };
    own.sums.store(row, column, {finish(y.x, factor.x), finish(y.y, factor.y), finish(y.z, factor.z), finish(y.w, factor.w)});
  }
}
