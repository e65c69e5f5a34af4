// The steps over views that only move memory. A thread takes eight neighbouring values of a row,
// and blockIdx.y is the view, unless a kernel says otherwise.
#pragma once
#include "values.cuh"

constexpr int CELL_THREADS = 256, SLICES = 64, MOST_GROUPS = 16;  // as in ViewCells.java

struct Place {
  int row, column;

  INLINE explicit Place(int stride) {
    int index = blockIdx.x * CELL_THREADS + threadIdx.x;
    row = index / (stride / 8), column = index % (stride / 8) * 8;
  }

  INLINE uint64_t among(int rows) const { return (uint64_t)blockIdx.y * rows + row; }
};

// Copies FP32 weights into zeroed rows.
extern "C" __global__ void place_weights(Values to, const float* from, int rows, int columns) {
  Place own(to.stride);
  if (own.row >= rows) return;
  float x[8];
  UNROLL for (int i = 0; i < 8; i++) x[i] =
      own.column + i < columns ? from[(uint64_t)own.row * columns + own.column + i] : 0;
  to.store(own.row, own.column, x);
}

extern "C" __global__ void finish_sums(Values sums, Ending ending, int rows) {
  Place own(sums.stride);
  if (own.row >= rows) return;
  float x[8];
  sums.load(own.among(rows), own.column, x);
  ending.finish(own.among(rows), own.column, x);
}

// A warp for each row of up to 1,024 values, whatever its view. With no weight it only copies.
extern "C" __global__ void normalise_rows(Values in, Values out, const float* weight,
                                          const float* bias, float epsilon, int rows) {
  int row = blockIdx.x * CELL_THREADS / 32 + threadIdx.x / 32;
  if (row >= rows) return;
  float x[4][8], sum = 0, squares = 0;
#define EACH_EIGHT \
  UNROLL for (int k = 0; k < 4; k++) if (int column = 256 * k + 8 * lane_id(); column < in.stride)
  EACH_EIGHT in.load(row, column, x[k]);
  EACH_EIGHT UNROLL for (float value : x[k]) sum += value;
  float mean = lane_sum(sum) / in.stride;
  EACH_EIGHT UNROLL for (float value : x[k]) squares += (value - mean) * (value - mean);
  float factor = rsqrtf(lane_sum(squares) / in.stride + epsilon);
  EACH_EIGHT {
    if (weight) {
      float w[8], b[8];
      load_vector(weight, column, w), load_vector(bias, column, b);
      UNROLL for (int i = 0; i < 8; i++) x[k][i] = (x[k][i] - mean) * factor * w[i] + b[i];
    }
    out.store(row, column, x[k]);
  }
#undef EACH_EIGHT
}

// A block for each slice of a view's rows leaves each group's sum and sum of squares. The stride is
// a power of two.
extern "C" __global__ void sum_groups(Values in, float2* moments, int groups, int rows) {
  __shared__ float2 all[CELL_THREADS];
  int eights = in.stride / 8, together = CELL_THREADS / eights;
  float2 own = {};
  _Pragma("unroll 4") for (int row = blockIdx.x * together + threadIdx.x / eights; row < rows;
                           row += SLICES * together) {
    float x[8];
    in.load((uint64_t)blockIdx.y * rows + row, threadIdx.x % eights * 8, x);
    UNROLL for (float value : x) own.x += value, own.y += value * value;
  }
  all[threadIdx.x] = own;
  __syncthreads();
  if (threadIdx.x >= groups) return;
  own = {};
  for (int line = 0; line < together; line++)
    for (int i = 0; i < eights / groups; i++) {
      float2 part = all[line * eights + threadIdx.x * (eights / groups) + i];
      own.x += part.x, own.y += part.y;
    }
  moments[(blockIdx.y * MOST_GROUPS + threadIdx.x) * SLICES + blockIdx.x] = own;
}

// Takes the moments of sum_groups. Any number of blocks may share a view.
extern "C" __global__ void normalise_groups(Values in, Values out, const float* weight,
                                            const float* bias, float epsilon, const float2* moments,
                                            int groups, int rows) {
  int eights = in.stride / 8, together = CELL_THREADS / eights, column = threadIdx.x % eights * 8;
  double sum = 0, squares = 0, count = (double)rows * (in.stride / groups);
  for (int slice = 0; slice < SLICES; slice++) {
    float2 part =
        moments[(blockIdx.y * MOST_GROUPS + column / (in.stride / groups)) * SLICES + slice];
    sum += part.x, squares += part.y;
  }
  float mean = sum / count,
        factor = rsqrtf(fmax(0.0, squares / count - sum * sum / count / count) + epsilon), w[8],
        b[8];
  load_vector(weight, column, w), load_vector(bias, column, b);
  for (int row = blockIdx.x * together + threadIdx.x / eights; row < rows;
       row += gridDim.x * together) {
    float x[8];
    in.load((uint64_t)blockIdx.y * rows + row, column, x);
    UNROLL for (int i = 0; i < 8; i++) x[i] = activate(RELU, (x[i] - mean) * factor * w[i] + b[i]);
    out.store((uint64_t)blockIdx.y * rows + row, column, x);
  }
}

// `first` is for this chunk's first view.
extern "C" __global__ void lead(Values in, Values out, const float* table, const float* first,
                                const float* others, int old_leading, int leading, int cells) {
  Place own(out.stride);
  int cell = own.row - leading;
  if (cell >= cells) return;
  float x[8], added[8] = {};
  if (cell < 0)
    load_vector(blockIdx.y == 0 ? first : others, own.row * out.stride + own.column, x);
  else
    in.load((uint64_t)blockIdx.y * (old_leading + cells) + old_leading + cell, own.column, x);
  if (cell >= 0 && table) load_vector(table, (uint64_t)cell * out.stride + own.column, added);
  UNROLL for (int i = 0; i < 8; i++) x[i] += added[i];
  out.store(own.among(leading + cells), own.column, x);
}

// The sides are the output's.
extern "C" __global__ void spread(Values in, Values out, int lines, int columns) {
  Place own(out.stride);
  int line = own.row / columns, column = own.row % columns;
  if (line >= lines) return;
  float x[8];
  in.load(((uint64_t)blockIdx.y * lines / 2 + line / 2) * (columns / 2) + column / 2,
          (line % 2 * 2 + column % 2) * out.stride + own.column, x);
  out.store(own.among(lines * columns), own.column, x);
}

extern "C" __global__ void resize(Values in, Values out, int leading, int old_lines,
                                  int old_columns, int lines, int columns, float right,
                                  float bottom) {
  Place own(out.stride);
  int line = own.row / columns, column = own.row % columns;
  if (line >= lines) return;
  float y = fmaxf(0, (line + .5f) * ((float)old_lines / lines) - .5f),
        x = fmaxf(0, (column + .5f) * ((float)old_columns / columns) - .5f), sum[8] = {};
  UNROLL for (int corner = 0; corner < 4; corner++) {
    float v[8], weight = (corner / 2 ? y - (int)y : 1 - (y - (int)y)) *
                         (corner % 2 ? x - (int)x : 1 - (x - (int)x));
    if (own.column >= in.stride) break;
    in.load((uint64_t)blockIdx.y * (leading + old_lines * old_columns) + leading +
                min((int)y + corner / 2, old_lines - 1) * old_columns +
                min((int)x + corner % 2, old_columns - 1),
            own.column, v);
    UNROLL for (int i = 0; i < 8; i++) sum[i] += weight * v[i];
  }
  if (own.column == in.stride)
    sum[0] = ((2.f * column + 1) / columns - 1) * right,
    sum[1] = ((2.f * line + 1) / lines - 1) * bottom;
  out.store(own.among(lines * columns), own.column, sum);
}
