// A grid's values, which are halves or FP32, and what a projection does with its sums.
#pragma once
#include "common.cuh"

struct Values {
  VALUES_FIELDS;

  INLINE void load(uint64_t row, int column, float (&x)[8]) const {
    uint64_t eight = (row * stride + column) / 8;
    if (are_halves) return unpack_eight(((const uint4*)at)[eight], x);
    UNROLL for (int i = 0; i < 2; i++) {
      float4 v = ((const float4*)at)[2 * eight + i];
      x[4 * i] = v.x, x[4 * i + 1] = v.y, x[4 * i + 2] = v.z, x[4 * i + 3] = v.w;
    }
  }

  INLINE void store(uint64_t row, int column, const float (&x)[8]) const {
    uint64_t eight = (row * stride + column) / 8;
    if (are_halves)
      ((uint4*)at)[eight] = pack_eight(x);
    else
      ((float4*)at)[2 * eight] = {x[0], x[1], x[2], x[3]},
                        ((float4*)at)[2 * eight + 1] = {x[4], x[5], x[6], x[7]};
  }
};

INLINE void load_vector(const float* vector, uint64_t from, float (&x)[8]) {
  Values{(void*)(vector + from), false, 0}.load(0, 0, x);
}

// Vectors are padded with zeros. A gain makes the product a LayerScale.
struct Ending {
  ENDING_FIELDS;

  INLINE void finish(uint64_t row, int column, float (&x)[8]) const {
    float b[8] = {}, k[8], g[8];
    if (bias) load_vector(bias, column, b);
    UNROLL for (int i = 0; i < 8; i++) x[i] += b[i];
    if (activation != IDENTITY)
      UNROLL for (int i = 0; i < 8; i++) x[i] = activate(activation, x[i]);
    if (gain) {
      out.load(row, column, b), load_vector(keep, column, k), load_vector(gain, column, g);
      UNROLL for (int i = 0; i < 8; i++) x[i] = k[i] * b[i] + g[i] * x[i];
    }
    if (out.stride % 8 == 0) return out.store(row, column, x);
    UNROLL for (int i = 0; i < 8; i++) if (i < out.stride)((float*)out.at)[row * out.stride + i] =
        x[i];
  }
};
