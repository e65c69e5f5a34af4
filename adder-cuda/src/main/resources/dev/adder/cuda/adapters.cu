// Low-rank adapters, for a batch that runs step by step. Each row names its adapter, or zero for
// none. A block takes several rows, and reads the weights once if they all have the same.
#include "gather.cuh"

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
    if (are_halves)
      ((uint2*)at)[quad] = {pack_half(x.x, x.y), pack_half(x.z, x.w)};
    else
      ((float4*)at)[quad] = x;
  }
};

struct Target {
  TARGET_FIELDS;
};

struct Expanding {
  EXPANDING_FIELDS;
};

INLINE float dot(float4 a, float4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }

INLINE void prefetch(const float* at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

// A block takes four outputs of four rows. A negative epsilon stands for no norm.
extern "C" __global__ void __launch_bounds__(256)
    shrink(Values in, const float* down, const int* adapters, float* out, int rows, int columns,
           int count, float epsilon) {
  __shared__ float partials[8][4][5];
  float sums[4][5] = {};
  const float* weights[4];
  let_next_start();
  UNROLL for (int r = 0; r < 4; r++) weights[r] =
      down +
      ((uint64_t)max(0, adapters[min(4 * blockIdx.y + r, rows - 1)] - 1) * count + 4 * blockIdx.x) *
          in.stride;
  bool same = weights[0] == weights[1] && weights[0] == weights[2] && weights[0] == weights[3];
  for (int at = 32 * threadIdx.x; rows <= FEW_ROWS && at < 4 * in.stride; at += 32 * 256)
    prefetch(weights[0] + at);
  await_previous();
  _Pragma("unroll 4") for (int column = 4 * threadIdx.x; column < columns; column += 1024) {
    float4 w[4];
    UNROLL for (int r = 0; r < 4; r++) {
      float4 x = in.four(min(4 * blockIdx.y + r, rows - 1), column);
      UNROLL for (int i = 0; i < 4; i++) {
        if (r == 0 || !same) w[i] = __ldg((const float4*)(weights[r] + i * in.stride + column));
        sums[r][i] += dot(x, w[i]);
      }
      sums[r][4] += dot(x, x);
    }
  }
  UNROLL for (int i = 0; i < 20; i++) partials[threadIdx.x / 32][i / 5][i % 5] =
      lane_sum(sums[i / 5][i % 5]);
  __syncthreads();
  int r = threadIdx.x / 4, row = 4 * blockIdx.y + r;
  if (r >= 4 || row >= rows) return;
  float sum = 0, squares = 0;
  UNROLL for (int warp = 0; warp < 8; warp++) sum += partials[warp][r][threadIdx.x % 4],
      squares += partials[warp][r][4];
  out[(uint64_t)row * round_up(count, 32) + 4 * blockIdx.x + threadIdx.x % 4] =
      epsilon < 0 ? sum : sum * rsqrtf(squares / columns + epsilon);
}

// A thread takes four outputs of ROWS rows. The targets' outputs are numbered side by side, and any
// sums that are owed are theirs.
template <int ROWS>
INLINE void expand(const Expanding& job, const Gather& owed) {
  int column = 4 * (blockIdx.x * blockDim.x + threadIdx.x), index = 0, first = blockIdx.y * ROWS,
      adapters[ROWS];
  Target own = job.a;
  let_next_start();
  if (!job.gated && column >= own.sums.stride) column -= own.sums.stride, own = job.b, index = 1;
  if (!job.gated && column >= own.sums.stride) column -= own.sums.stride, own = job.c, index = 2;
  bool works = column < own.sums.stride, same = true;
  UNROLL for (int i = 0; i < ROWS; i++) adapters[i] = job.adapters[min(first + i, job.rows - 1)],
                                        same &= adapters[i] == adapters[0];
  auto weights = [&](const Target& target, int i, int r) {
    return target.up + ((uint64_t)max(0, adapters[i] - 1) * job.rank + r) * target.sums.stride +
           column;
  };
  for (int r = threadIdx.x % 8; ROWS == 1 && works && r < job.rank; r += 8)
    prefetch(weights(own, 0, r)), prefetch(weights(job.gated ? job.b : own, 0, r));
  await_previous();
  if (!works) return;
  auto adapt = [&](const Target& target, int nth, float4(&y)[ROWS]) {
    UNROLL for (int i = 0; i < ROWS; i++) y[i] =
        first + i >= job.rows ? float4{}
        : owed.splits > 0     ? owed.finish_four(first + i, owed.start_of(nth) + column)
                              : target.sums.four(first + i, column);
    _Pragma("unroll 4") for (int r = 0; r < job.rank; r += 4) {
      float4 w[4];
      UNROLL for (int i = 0; i < ROWS; i++) {
        UNROLL for (int k = 0; k < 4; k++) if (i == 0 || !same) w[k] =
            __ldg((const float4*)weights(target, i, r + k));
        float4 x =
            adapters[i] == 0
                ? float4{}
                : *(const float4*)(job.shrunk +
                                   (uint64_t)min(first + i, job.rows - 1) * job.shrunk_stride +
                                   nth * job.rank + r);
        y[i] = {y[i].x + dot(x, {w[0].x, w[1].x, w[2].x, w[3].x}),
                y[i].y + dot(x, {w[0].y, w[1].y, w[2].y, w[3].y}),
                y[i].z + dot(x, {w[0].z, w[1].z, w[2].z, w[3].z}),
                y[i].w + dot(x, {w[0].w, w[1].w, w[2].w, w[3].w})};
      }
    }
  };
  float4 y[ROWS], factors[ROWS];
  adapt(own, index, y);
  if (job.gated) adapt(job.b, 1, factors);
  auto finish = [&](float x, float by) {
    return activate(job.activation, x) * job.scale * (job.gated ? by : 1);
  };
  UNROLL for (int i = 0; i < ROWS; i++) if (first + i < job.rows)
      own.sums.store(first + i, column,
                     {finish(y[i].x, factors[i].x), finish(y[i].y, factors[i].y),
                      finish(y[i].z, factors[i].z), finish(y[i].w, factors[i].w)});
}

extern "C" __global__ void __launch_bounds__(128) expand_few(Expanding job, Gather owed) {
  expand<1>(job, owed);
}
extern "C" __global__ void __launch_bounds__(128) expand_many(Expanding job, Gather owed) {
  expand<ROWS_TOGETHER>(job, owed);
}
