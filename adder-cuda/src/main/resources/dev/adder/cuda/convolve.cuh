// Projections of each row, or of the 3 x 3 cells around it, without gathering those first. Weights
// are [output][tap][depth], with outputs and depth padded to 32.
#pragma once
#include "fragments.cuh"
#include "values.cuh"

// A row, and the way to its neighbours.
struct Cell {
  int row, up, down, left, right;

  INLINE Cell() {}

  INLINE Cell(int index, int lines, int columns) : row(index) {
    int line = index / columns % lines, column = index % columns;
    up = line > 0 ? -columns : 0, down = line + 1 < lines ? columns : 0;
    left = -(column > 0), right = column + 1 < columns;
  }

  INLINE uint64_t at(int tap, int taps) const {
    return taps == 1 ? row
                     : row +
                           (tap < 3   ? up
                            : tap < 6 ? 0
                                      : down) +
                           (tap % 3 == 0   ? left
                            : tap % 3 == 1 ? 0
                                           : right);
  }
};

// On the tensor cores: each of 4 warps takes 64 rows by 64 outputs, 32 of the depth at a time.
template <int OUTPUTS>
INLINE void convolve(Values in, Ending ending, const uint16_t* weights, int rows, int lines,
                     int columns, int taps, int depth) {
  constexpr int ROWS = 128 * 128 / OUTPUTS, STRIDE = 40, STAGES = 3,
                STAGE = (ROWS + OUTPUTS) * STRIDE;
  int across = ceil_div(ending.out.stride, OUTPUTS), first_row = blockIdx.x / across * ROWS,
      first_output = blockIdx.x % across * OUTPUTS;
  int warp = threadIdx.x / 32, row = warp % (ROWS / 64) * 64, output = warp / (ROWS / 64) * 64,
      steps = taps * depth / 32;
  int next_tap = 0, next_from = 0;
  const uint16_t* sources[ROWS / 32];
  auto fetch = [&](int step) {
    uint16_t* to = staged + step % STAGES * STAGE + threadIdx.x / 4 * STRIDE + threadIdx.x % 4 * 8;
    if (step < steps) {
      if (next_from == 0)
        UNROLL for (int i = 0; i < ROWS / 32; i++) sources[i] =
            (const uint16_t*)in.at +
            Cell(min(first_row + 32 * i + threadIdx.x / 4, rows - 1), lines, columns)
                    .at(next_tap, taps) *
                in.stride +
            threadIdx.x % 4 * 8;
      UNROLL for (int i = 0; i < ROWS / 32; i++)
          copy_async(to + 32 * i * STRIDE, sources[i] + next_from);
      UNROLL for (int i = 0; i < OUTPUTS / 32; i++) copy_async(
          to + (ROWS + 32 * i) * STRIDE,
          weights +
              (min(first_output + 32 * i + threadIdx.x / 4, ending.out.stride - 1) * steps + step) *
                  32 +
              threadIdx.x % 4 * 8);
      if ((next_from += 32) == depth) next_from = 0, next_tap++;
    }
    commit_copies();
  };
  float sums[4][8][4] = {};
  for (int step = 0; step < STAGES - 1; step++) fetch(step);
  for (int step = 0; step < steps; step++) {
    await_copies<STAGES - 2>();
    fetch(step + STAGES - 1);
    const uint16_t* tile = staged + step % STAGES * STAGE;
    multiply_tiles<STRIDE>(tile + row * STRIDE, tile + (ROWS + output) * STRIDE, sums);
  }
  // Sums pass through shared memory, so that a lane ends with eight neighbours.
  __syncthreads();
  float* own = (float*)staged + warp * 16 * 72;
  UNROLL for (int i = 0; i < 4; i++) {
    UNROLL for (int j = 0; j < 16; j++) *
        (float2*)(own + (j % 2 * 8 + lane_id() / 4) * 72 + j / 2 * 8 + lane_id() % 4 * 2) = {
        sums[i][j / 2][j % 2 * 2], sums[i][j / 2][j % 2 * 2 + 1]};
    __syncwarp();
    ROLLED for (int line = lane_id() / 8; line < 16; line += 4) {
      int y = first_row + row + 16 * i + line, column = first_output + output + lane_id() % 8 * 8;
      float x[8];
      load_vector(own, line * 72 + lane_id() % 8 * 8, x);
      if (y < rows && column < ending.out.stride) ending.finish(y, column, x);
    }
    __syncwarp();
  }
}

#define CONVOLVE(OUTPUTS)                                                                        \
  extern "C" __global__ void __launch_bounds__(128, 2)                                           \
      convolve_##OUTPUTS(Values in, Ending ending, const uint16_t* weights, int rows, int lines, \
                         int columns, int taps, int depth) {                                     \
    convolve<OUTPUTS>(in, ending, weights, rows, lines, columns, taps, depth);                   \
  }
CONVOLVE(64)
CONVOLVE(128)

// In FP32: a block takes 256 rows by 32 outputs, and a thread 8 by 8 of those. Only the first
// `width` of each tap's depth is not zero.
extern "C" __global__ void __launch_bounds__(128)
    convolve_precisely(Values in, Ending ending, const float* weights, int rows, int lines,
                       int columns, int taps, int depth, int width) {
  __shared__ __align__(16) float inputs[8][256], factors[8][32];
  int first_row = blockIdx.x * 256, first_output = blockIdx.y * 32, own = threadIdx.x % 32 * 4,
      output = threadIdx.x / 32 * 8;
  Cell cells[2];
  UNROLL for (int i = 0; i < 2; i++) cells[i] =
      Cell(min(first_row + 128 * i + threadIdx.x, rows - 1), lines, columns);
  float sums[8][8] = {};
  for (int from = 0; from < width; from += 8)
    for (int tap = 0; tap < taps; tap++) {
      float x[2][8], w[8];
      UNROLL for (int i = 0; i < 2; i++) in.load(cells[i].at(tap, taps), from, x[i]);
      if (threadIdx.x < 32)
        load_vector(weights, ((first_output + threadIdx.x) * taps + tap) * depth + from, w);
      __syncthreads();
      UNROLL for (int k = 0; k < 8; k++) {
        inputs[k][threadIdx.x] = x[0][k], inputs[k][128 + threadIdx.x] = x[1][k];
        if (threadIdx.x < 32) factors[k][threadIdx.x] = w[k];
      }
      __syncthreads();
      UNROLL for (int k = 0; k < 8; k++) {
        float4 a = *(float4*)(inputs[k] + own), b = *(float4*)(inputs[k] + 128 + own);
        float values[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
        load_vector(factors[k], output, w);
        UNROLL for (int i = 0; i < 8; i++) UNROLL for (int j = 0; j < 8; j++) sums[i][j] +=
            values[i] * w[j];
      }
    }
  UNROLL for (int i = 0; i < 8; i++) {
    int row = first_row + i / 4 * 128 + own + i % 4;
    if (row < rows && first_output + output < ending.out.stride)
      ending.finish(row, first_output + output, sums[i]);
  }
}
