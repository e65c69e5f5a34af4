// An encoder's kernels, launched one after another by EncoderSteps.java. Every activation and sum
// is FP32, and rows are padded with zeros to 32 columns.
#include "stream.cuh"

// Expands a matrix to plain rows: one warp a tile, and one lane a block.
template <int F>
INLINE void expand(const uint8_t* matrix, float* out, int columns, int rows) {
  using T = Format<F>;
  int row = blockIdx.x * PANEL + lane_id() % PANEL,
      index = blockIdx.y * TILE_BLOCKS + lane_id() / PANEL, stride = round_up(columns, 32);
  slice block = T::block(matrix, columns, row, index);
  UNROLL for (int g = 0; g < T::GROUPS; g++) {
    float w[GROUP];
    T::values(block, g, w);
    int column = (index * T::GROUPS + g) * GROUP;
    if (row >= rows || column >= stride) continue;
    UNROLL for (int i = 0; i < GROUP; i += 4) *
        (float4*)(out + (uint64_t)row * stride + column + i) = {w[i], w[i + 1], w[i + 2], w[i + 3]};
  }
}

#define EXPAND(F)                                                                       \
  extern "C" __global__ void expand_##F(const uint8_t* matrix, float* out, int columns, \
                                        int rows) {                                     \
    expand<F>(matrix, out, columns, rows);                                              \
  }

// A block takes 128 rows by 64 outputs, 16 columns at a time, and a thread 8 by 4 of them. The
// next columns are on their way while these are multiplied.
extern "C" __global__ void __launch_bounds__(256)
    multiply(const float* in, const float* weights, const float* bias, const float* factors,
             float* out, int rows, int width, int depth, int activation, int accumulates,
             float scale) {
  constexpr int ROWS = 128, OUTPUTS = 64, DEPTH = 16;
  __shared__ __align__(16) float x[DEPTH][ROWS + 4], w[DEPTH][OUTPUTS + 4];
  int line = threadIdx.x / 4, quad = threadIdx.x % 4 * 4, own_row = threadIdx.x / 16 * 8,
      own_output = threadIdx.x % 16 * 4;
  int first_row = blockIdx.x * ROWS, first_output = blockIdx.y * OUTPUTS;
  const float* sources[] = {in + (uint64_t)min(first_row + line, rows - 1) * depth + quad,
                            in + (uint64_t)min(first_row + line + 64, rows - 1) * depth + quad,
                            weights + (uint64_t)min(first_output + line, width - 1) * depth + quad};
  float4 coming[3];
  UNROLL for (int i = 0; i < 3; i++) coming[i] = *(const float4*)sources[i];
  float sums[8][4] = {};
  for (int first = 0; first < depth; first += DEPTH) {
    __syncthreads();
    UNROLL for (int k = 0; k < 4; k++) {
      x[quad + k][line] = (&coming[0].x)[k], x[quad + k][line + 64] = (&coming[1].x)[k];
      w[quad + k][line] = (&coming[2].x)[k];
    }
    __syncthreads();
    if (first + DEPTH < depth)
      UNROLL for (int i = 0; i < 3; i++) coming[i] = *(const float4*)(sources[i] + first + DEPTH);
    UNROLL for (int k = 0; k < DEPTH; k++) {
      float4 a[] = {*(float4*)&x[k][own_row], *(float4*)&x[k][own_row + 4]},
             b = *(float4*)&w[k][own_output];
      UNROLL for (int i = 0; i < 32; i++) sums[i / 4][i % 4] +=
          (&a[i / 16].x)[i / 4 % 4] * (&b.x)[i % 4];
    }
  }
  int stride = round_up(width, 32);
  UNROLL for (int i = 0; i < 32; i++) {
    int row = first_row + own_row + i / 4, column = first_output + own_output + i % 4;
    if (row >= rows || column >= stride) continue;
    uint64_t at = (uint64_t)row * stride + column;
    float y = activate(activation, sums[i / 4][i % 4] + (bias ? bias[column] : 0)) * scale;
    out[at] = column >= width ? 0 : y * (factors ? factors[at] : 1) + (accumulates ? out[at] : 0);
  }
}
