// The kernels for long chunks, launched one after another by Prefill.java. The residual stream and
// the logits are FP32, and other activations halves. Rows are padded with zeros to 32 columns.
#include "gemm.cuh"
#include "stream.cuh"

// Expands rows of a matrix to halves for the matrix product: one warp a tile, through shared
// memory so that both the reads and the writes are contiguous.
template <int F>
INLINE void expand(const uint8_t* matrix, uint16_t* out, int columns, int first_row,
                   int matrix_rows) {
  using T = Format<F>;
  constexpr int QUADS = T::TILE_GROUPS * GROUP / 8, WARPS = T::GROUPS > 2 ? 2 : 8;
  __shared__ uint4 rows[WARPS][PANEL][QUADS + 1];
  int warp = threadIdx.x / 32, tile = blockIdx.x * WARPS + warp, row = blockIdx.y * PANEL,
      stride = round_up(columns, 32);
  if (tile >= T::tiles(columns)) return;
  bool stored = first_row + row < matrix_rows;
  slice block = T::block(matrix, columns, stored ? first_row + row + lane_id() % PANEL : 0,
                         tile * TILE_BLOCKS + lane_id() / PANEL);
  UNROLL for (int g = 0; g < T::GROUPS; g++) {
    float values[GROUP];
    T::values(block, g, values);
    UNROLL for (int i = 0; i < 4; i++)
        rows[warp][lane_id() % PANEL][(lane_id() / PANEL * T::GROUPS + g) * 4 + i] =
            stored ? pack_eight(values + 8 * i) : uint4{};
  }
  __syncwarp();
  UNROLL for (int i = lane_id(); i < PANEL * QUADS; i += 32) {
    int column = (tile * QUADS + i % QUADS) * 8;
    if (column < stride)
      *(uint4*)(out + (uint64_t)(row + i / QUADS) * stride + column) =
          rows[warp][i / QUADS][i % QUADS];
  }
}

#define EXPAND(F)                                                                          \
  extern "C" __global__ void expand_##F(const uint8_t* matrix, uint16_t* out, int columns, \
                                        int first_row, int matrix_rows) {                  \
    expand<F>(matrix, out, columns, first_row, matrix_rows);                               \
  }

// Applies a product's bias, activation and factor to halves in place, eight a thread.
extern "C" __global__ void finish(uint4* values, const uint4* factors, const float* bias,
                                  int stride, int count, int activation, float scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= count) return;
  float x[8], factor[8];
  unpack_eight(values[i], x);
  if (factors) unpack_eight(factors[i], factor);
  UNROLL for (int k = 0; k < 8; k++) x[k] =
      activate(activation, bias ? x[k] + bias[i % (stride / 8) * 8 + k] : x[k]) * scale *
      (factors ? factor[k] : 1);
  values[i] = pack_eight(x);
}

extern "C" __global__ void add_bias(float* values, const float* bias, int stride, int count,
                                    float scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] += bias[i % stride] * scale;
}

extern "C" __global__ void gather(Gather owed) {
  let_next_start(), await_previous();
  owed.finish_four(blockIdx.y, 4 * (blockIdx.x * blockDim.x + threadIdx.x));
}

extern "C" __global__ void activate_floats(float* values, int count, int activation, float scale) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) values[i] = activate(activation, values[i]) * scale;
}
