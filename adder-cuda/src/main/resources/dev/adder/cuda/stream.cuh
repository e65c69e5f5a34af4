// The kernels that write the FP32 residual stream, a block for each row.
#pragma once
#include "gather.cuh"
#include "tiles.cuh"

// Each row is a token and a position. A token of the second type is its id plus the vocabulary.
template <int TOKENS, int POSITIONS, int TYPES>
INLINE void embed(const uint8_t* tokens, const uint8_t* positions, int2 row, float* out, int width,
                  float scale, const uint8_t* types, int vocabulary) {
  int stride = round_up(width, 32);
  for (int i = threadIdx.x; i < stride; i += blockDim.x) {
    float value = i < width ? embedding<TOKENS, POSITIONS>(tokens, positions, width, scale,
                                                           row.x % vocabulary, row.y, i)
                            : 0;
    if constexpr (TYPES != NO_FORMAT)
      if (i < width) value += scale * Format<TYPES>::value(types, width, row.x / vocabulary, i);
    out[(uint64_t)blockIdx.x * stride + i] = value;
  }
}

#define EMBED(F, P, T)                                                                         \
  extern "C" __global__ void __launch_bounds__(1024)                                           \
      embed_##F(const uint8_t* tokens, const uint8_t* positions, const int2* rows, float* out, \
                int width, float scale, const uint8_t* types, int vocabulary) {                \
    embed<F, P, T>(tokens, positions, rows[blockIdx.x], out, width, scale, types, vocabulary); \
  }

INLINE float sum_of_block(float value) {
  __shared__ float sums[32];
  value = lane_sum(value);
  __syncthreads();
  if (lane_id() == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  return lane_sum(lane_id() < blockDim.x / 32 ? sums[lane_id()] : 0);
}

// One block a row. With a list, it takes only those rows. A centred norm has a bias, and
// without weights the values are only converted. They go to halves, floats or both.
extern "C" __global__ void __launch_bounds__(512, 2)
    normalise(const float* in, const int* list, const float4* weight, const float4* bias,
              uint2* halves, float4* floats, int width, float epsilon, Gather owed) {
  constexpr int KEPT = 2;
  let_next_start();
  int quads = round_up(width, 32) / 4, row = list ? list[blockIdx.x] : blockIdx.x;
  auto gain = [&](int i) { return weight && i < quads ? weight[i] : float4{1, 1, 1, 1}; };
  float4 gains[KEPT], kept[KEPT] = {};
  UNROLL for (int k = 0; k < KEPT; k++) gains[k] = gain(threadIdx.x + k * blockDim.x);
  await_previous();
  // A thread's first values stay in registers, since each trip to the L2 cache shows.
  const float4* x = (const float4*)in + (uint64_t)row * quads;
  bool is_owed = owed.splits > 0 && owed.a.out == in && owed.b.stride == 0;
  if (!is_owed) owed.finish_row(row);
  ROLLED for (int k = 0, i = threadIdx.x; i < quads; k++, i += blockDim.x) {
    if (!is_owed && k == KEPT) break;
    float4 v = is_owed ? owed.finish_four(row, 4 * i) : x[i];
    UNROLL for (int place = 0; place < KEPT; place++) kept[place] = k == place ? v : kept[place];
  }
  auto each_quad = [&](auto visit) {
    UNROLL for (int k = 0, i = threadIdx.x; k < KEPT; k++, i += blockDim.x) if (i < quads)
        visit(i, kept[k], gains[k]);
    for (int i = threadIdx.x + KEPT * blockDim.x; i < quads; i += blockDim.x)
      visit(i, x[i], gain(i));
  };
  float mean = 0, squares = 0;
  if (bias) {
    each_quad([&](int, float4 v, float4) { mean += v.x + v.y + v.z + v.w; });
    mean = sum_of_block(mean) / width;
  }
  each_quad([&](int i, float4 v, float4) {
    auto square = [&](float value, int k) {
      return 4 * i + k < width ? (value - mean) * (value - mean) : 0;
    };
    squares += square(v.x, 0) + square(v.y, 1) + square(v.z, 2) + square(v.w, 3);
  });
  float factor = weight ? rsqrtf(sum_of_block(squares) / width + epsilon) : 1;
  each_quad([&](int i, float4 v, float4 w) {
    float4 b = bias ? bias[i] : float4{};
    v = {(v.x - mean) * factor * w.x + b.x, (v.y - mean) * factor * w.y + b.y,
         (v.z - mean) * factor * w.z + b.z, (v.w - mean) * factor * w.w + b.w};
    uint64_t at = (uint64_t)blockIdx.x * quads + i;
    if (halves) halves[at] = {pack_half(v.x, v.y), pack_half(v.z, v.w)};
    if (floats) floats[at] = v;
  });
}

// A value in a buffer of floats or of halves.
struct Cell {
  void* buffer;
  int is_float;
  uint64_t at;

  INLINE float get() const {
    return is_float ? ((float*)buffer)[at] : from_half(((uint16_t*)buffer)[at]);
  }

  INLINE void set(float value) const {
    if (is_float)
      ((float*)buffer)[at] = value;
    else
      ((uint16_t*)buffer)[at] = to_half(value);
  }
};

extern "C" __global__ void multiply_rows(void* factors, int factors_are_floats, void* out,
                                         int out_is_floats, int width, int factors_width,
                                         int from) {
  for (int i = threadIdx.x; i < width; i += blockDim.x) {
    Cell factor = {factors, factors_are_floats,
                   (uint64_t)blockIdx.x * round_up(factors_width, 32) +
                       (factors_width == 1 ? 0 : from + i)},
         own = {out, out_is_floats, (uint64_t)blockIdx.x * round_up(width, 32) + i};
    own.set(own.get() * factor.get());
  }
}

extern "C" __global__ void clamp_rows(void* in, int in_is_floats, void* out, int out_is_floats,
                                      int width, float low, float high, int activation) {
  for (int i = threadIdx.x; i < round_up(width, 32); i += blockDim.x) {
    uint64_t at = (uint64_t)blockIdx.x * round_up(width, 32) + i;
    float x = fminf(fmaxf(Cell{in, in_is_floats, at}.get(), low), high);
    Cell{out, out_is_floats, at}.set(i < width ? activate(activation, x) : 0);
  }
}

// Step.HeadLinear, on halves. A block takes one head of eight rows, and a thread some outputs.
extern "C" __global__ void __launch_bounds__(256)
    project_heads(const uint16_t* in, const float* weights, uint16_t* out, int rows, int leading,
                  int kept, int inputs, int outputs) {
  __shared__ __align__(16) float x[MAX_HEAD][8];
  int head = blockIdx.y, first = 8 * blockIdx.x, count = min(8, rows - first),
      size = leading + inputs;
  uint64_t in_stride = round_up(gridDim.y * size, 32),
           stride = round_up(gridDim.y * (kept + outputs), 32);
  in += first * in_stride + head * size, out += first * stride + head * (kept + outputs);
  for (int i = threadIdx.x; i < 8 * size; i += blockDim.x) {
    uint16_t half = in[min(i / size, count - 1) * in_stride + i % size];
    x[i % size][i / size] = from_half(half);
    if (i % size < kept && i / size < count) out[i / size * stride + i % size] = half;
  }
  __syncthreads();
  for (int column = threadIdx.x; column < outputs; column += blockDim.x) {
    float sums[8] = {};
    _Pragma("unroll 16") for (int i = 0; i < inputs; i++) {
      float weight = weights[((uint64_t)head * inputs + i) * outputs + column];
      UNROLL for (int row = 0; row < 8; row++) sums[row] += weight * x[leading + i][row];
    }
    UNROLL for (int row = 0; row < 8; row++) if (row < count) out[row * stride + kept + column] =
        to_half(sums[row]);
  }
}

// One block for each row and run of it. In place, it only normalises.
extern "C" __global__ void add_normed(const float* in, const float* weight, float* out, int width,
                                      int run, float epsilon, float scale) {
  uint64_t first = (uint64_t)blockIdx.x * round_up(width, 32) + blockIdx.y * run;
  float squares = 0;
  for (int i = threadIdx.x; i < run; i += blockDim.x) squares += in[first + i] * in[first + i];
  float factor = rsqrtf(sum_of_block(squares) / run + epsilon);
  for (int i = threadIdx.x; i < run; i += blockDim.x)
    out[first + i] = in == out ? in[first + i] * factor * weight[blockIdx.y * run + i]
                               : (out[first + i] + in[first + i] * factor * weight[i]) * scale;
}
