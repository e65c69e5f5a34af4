// A matrix product's input, encoded once for all panels. It is laid out as
// [chunk of columns][token][group], so that the many-row kernels read it in one stream.
#pragma once
#include "simd.h"

typedef struct {
  int32_t codes[8];  // 32 signed bytes
  float scale;
  float total;              // of the rounded values, for formats with a bias
  int32_t minus_sum;        // of the codes, to take a format's offset away
  int32_t minus_first_sum;  // of the first 16
} int8_group;

INLINE void encode_int8(const float* values, int8_group* out) {
  vfloat largest = {0};
  UNROLL for (int i = 0; i < GROUP; i += LANES) largest =
      maximum(largest, (vfloat)((vint)load(values + i) & 0x7fffffff));
  float peak = max_lanes(largest), inverse = peak > 1e-30f ? 127 / peak : 0;
  vint sums[2] = {{0}, {0}};
  UNROLL for (int i = 0; i < GROUP; i += LANES) {
    vint codes = round_to_int(load(values + i) * inverse);
    store_i8((int8_t*)out->codes + i, codes);
    sums[i / 16] += codes;
  }
  out->scale = peak / 127;
  out->minus_first_sum = -sum_int_lanes(sums[0]);
  out->minus_sum = out->minus_first_sum - sum_int_lanes(sums[1]);
  out->total = out->scale * (float)-out->minus_sum;
}

INLINE word group_index(word chunk, word g, word token, word tokens) {
  return (g / chunk * tokens + token) * chunk + g % chunk;
}

static void encode_row(encoding kind, const float* row, word columns, void* out, word token,
                       word tokens) {
  for (word g = 0; g * GROUP < columns; g++) {
    const float* values = row + g * GROUP;
    float padded[GROUP];
    if (columns - g * GROUP < GROUP) {
      memset(padded, 0, sizeof padded);
      values = memcpy(padded, values, (columns - g * GROUP) * sizeof(float));
    }
    if (kind == AS_INT8 || kind == AS_INT8_REST) {
      int8_group* to = (int8_group*)out + group_index(INT8_CHUNK, g, token, tokens);
      encode_int8(values, to);
      if (kind == AS_INT8) continue;
      for (int i = 0; i < GROUP; i++)
        padded[i] = values[i] - to->scale * ((const int8_t*)to->codes)[i];
      encode_int8(padded, to);
    } else if (kind == AS_BF16) {
      uint16_t* to = (uint16_t*)out + group_index(BF16_CHUNK, g, token, tokens) * GROUP;
      UNROLL for (int i = 0; i < GROUP; i += LANES)
          store_u16(to + i, round_to_bf16(load(values + i)));
    } else {
      memcpy((float*)out + group_index(F32_CHUNK, g, token, tokens) * GROUP, values, sizeof padded);
    }
  }
}
