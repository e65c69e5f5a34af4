// The two halves of a low-rank adapter, for one token. Rows of weights are `stride` floats apart.
#pragma once
#include "simd.h"

// Gives the dot product of each of some rows with x.
static void dot_rows(const float* rows, word count, word stride, const float* x, word columns,
                     float* out) {
  for (word row = 0; row < count; row++, rows += stride) {
    vfloat sums[4] = {0};
    word at = 0;
    for (; at + 4 * LANES <= columns; at += 4 * LANES)
      UNROLL for (int i = 0; i < 4; i++) sums[i] =
          fused(load(rows + at + i * LANES), load(x + at + i * LANES), sums[i]);
    float sum = sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; at < columns; at++) sum += rows[at] * x[at];
    out[row] = sum;
  }
}

// Adds a weighted sum of some rows to whole panels of outputs.
static void add_rows(const float* rows, word count, word stride, const float* weights, word width,
                     float* out) {
  for (word at = 0; at < width; at += PANEL) {
    vfloat sums[PANEL / LANES] = {0};
    for (word row = 0; row < count; row++) {
      __builtin_prefetch(rows + row * stride + at + 2 * PANEL);
      __builtin_prefetch(rows + row * stride + at + 2 * PANEL + PANEL / 2);
      UNROLL for (int i = 0; i < PANEL / LANES; i++) sums[i] =
          fused(load(rows + row * stride + at + i * LANES), splat(weights[row]), sums[i]);
    }
    UNROLL for (int i = 0; i < PANEL / LANES; i++)
        store(out + at + i * LANES, load(out + at + i * LANES) + sums[i]);
  }
}
