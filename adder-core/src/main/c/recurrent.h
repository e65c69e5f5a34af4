// One position of a short convolution or a delta rule, on states that Step.java lays out. The
// earlier state is null for zeros, and may be the new one's own memory. Widths are multiples of 16.
#pragma once
#include "rows.h"

static void convolve(const float* input, const float* taps, const float* earlier, float* state,
                     word length, word stride, word width, activation kind, float* out) {
  for (word i = 0; i < width; i += LANES) {
    vfloat sum = load(taps + length * stride + i);
    for (word tap = 0; tap < length; tap++) {
      vfloat x = tap == length - 1 ? load(input + i)
                 : earlier         ? load(earlier + tap * stride + i)
                                   : splat(0);
      sum = fused(load(taps + tap * stride + i), x, sum);
      if (tap > 0) store(state + (tap - 1) * stride + i, x);
    }
    store(out + i, activate(kind, sum));
  }
}

// Columns of the state are independent, so some are taken through both passes while they are in L1.
INLINE void delta_rule_columns(const float* earlier, float* state, word size, const float* query,
                               const float* key, const float* value, float decay, float strength,
                               float* out, int vectors) {
  vfloat change[8] = {0}, sum[8] = {0};
#define EACH_VECTOR UNROLL for (int v = 0; v < vectors; v++)
  for (word k = 0; k < size; k++) {
    EACH_VECTOR {
      if (earlier != state) __builtin_prefetch(state + k * size + v * LANES, 1);
      change[v] = fused(load(earlier + k * size + v * LANES), splat(key[k]), change[v]);
    }
  }
  EACH_VECTOR change[v] = (load(value + v * LANES) - change[v] * decay) * strength;
  for (word k = 0; k < size; k++) {
    EACH_VECTOR {
      vfloat cell = fused(change[v], splat(key[k]), load(earlier + k * size + v * LANES) * decay);
      store(state + k * size + v * LANES, cell);
      sum[v] = fused(cell, splat(query[k]), sum[v]);
    }
  }
  EACH_VECTOR store(out + v * LANES, sum[v]);
#undef EACH_VECTOR
}

INLINE void scan_columns(const float* earlier, float* state, word size, word width,
                         const float* query, const float* key, const float* value, float decay,
                         float time, float skip, float* out, int vectors) {
  vfloat change[4], sum[4];
  UNROLL for (int v = 0; v < vectors; v++) change[v] = load(value + v * LANES) * time,
                                           sum[v] = load(value + v * LANES) * skip;
  for (word k = 0; k < size; k++) {
    UNROLL for (int v = 0; v < vectors; v++) {
      vfloat cell = fused(change[v], splat(key[k]), load(earlier + k * width + v * LANES) * decay);
      store(state + k * width + v * LANES, cell);
      sum[v] = fused(cell, splat(query[k]), sum[v]);
    }
  }
  UNROLL for (int v = 0; v < vectors; v++) store(out + v * LANES, sum[v]);
}

static void scan(const float* earlier, float* state, word size, word width, const float* query,
                 const float* key, const float* value, float decay, float time, float skip,
                 float* out) {
  if (!earlier) earlier = memset(state, 0, size * width * sizeof(float));
  word i = 0;
  for (; i + 4 * LANES <= width; i += 4 * LANES)
    scan_columns(earlier + i, state + i, size, width, query, key, value + i, decay, time, skip,
                 out + i, 4);
  for (; i < width; i += LANES)
    scan_columns(earlier + i, state + i, size, width, query, key, value + i, decay, time, skip,
                 out + i, 1);
}

static void delta_rule(const float* earlier, float* state, word size, const float* query,
                       const float* key, const float* value, float decay, float strength,
                       float* out) {
  enum { VECTORS = LANES == 8 ? 4 : 8 };  // AVX2 has half the registers
  if (!earlier) earlier = memset(state, 0, size * size * sizeof(float));
  word i = 0;
  for (; i + VECTORS * LANES <= size; i += VECTORS * LANES)
    delta_rule_columns(earlier + i, state + i, size, query, key, value + i, decay, strength,
                       out + i, VECTORS);
  for (; i < size; i += LANES)
    delta_rule_columns(earlier + i, state + i, size, query, key, value + i, decay, strength,
                       out + i, 1);
}
