// One small decoder for each quantised format. A decoder reads one group of 32 columns from a
// packed block, for LANES rows at once, into the shape that all formats share:
//   weight = scale * (code - offset) + bias
// with a scale and a bias for the group, or for each half of it. The CUDA kernels use these
// decoders too, with one lane; whoever includes this file defines `format`, the vector types, and
// `slice` with the functions that read a block's bytes from it.
#pragma once
#include "indexed.h"

// clang-format off
//  format  bytes groups offset       range   halves biased scale_at
#define QUANTISED_FORMATS(X)                                     \
  X(Q4_G64,  34,  2,     8,           NIBBLE, 1,     0,     0)   \
  X(Q5_G64,  42,  2,     16,          NARROW, 1,     0,     0)   \
  X(Q6_G64,  50,  2,     32,          NARROW, 1,     0,     0)   \
  X(W8_G32,  34,  1,     WIDE_OFFSET, WIDE,   1,     0,     0)   \
  X(Q4_0,    18,  1,     8,           NIBBLE, 1,     0,     0)   \
  X(Q4_1,    20,  1,     0,           NIBBLE, 1,     1,     0)   \
  X(Q5_0,    22,  1,     16,          NARROW, 1,     0,     0)   \
  X(Q5_1,    24,  1,     0,           NARROW, 1,     1,     0)   \
  X(Q8_0,    34,  1,     WIDE_OFFSET, WIDE,   1,     0,     0)   \
  X(Q2_K,    84,  8,     0,           NIBBLE, 2,     1,     80)  \
  X(Q3_K,   110,  8,     4,           NIBBLE, 2,     0,     108) \
  X(Q4_K,   144,  8,     0,           NIBBLE, 1,     1,     0)   \
  X(Q5_K,   176,  8,     0,           NARROW, 1,     1,     0)   \
  X(Q6_K,   210,  8,     32,          NARROW, 2,     0,     208) \
  X(IQ4_NL,  18,  1,     WIDE_OFFSET, WIDE,   1,     0,     0)   \
  X(IQ4_XS, 136,  8,     WIDE_OFFSET, WIDE,   1,     0,     0)   \
  X(MXFP4,   17,  1,     16,          NARROW, 1,     0,     0)   \
  X(TQ2_0,   66,  8,     1,           NIBBLE, 1,     0,     64)  \
  X(IQ1_S,   50,  8,     WIDE_OFFSET, WIDE,   1,     0,     0)   \
  X(IQ1_M,   56,  8,     WIDE_OFFSET, WIDE,   2,     0,     48)  \
  X(IQ2_XXS, 66,  8,     WIDE_OFFSET, WIDE,   1,     0,     0)   \
  X(IQ2_XS,  74,  8,     WIDE_OFFSET, WIDE,   2,     0,     0)   \
  X(IQ2_S,   82,  8,     WIDE_OFFSET, WIDE,   2,     0,     0)   \
  X(IQ3_XXS, 98,  8,     WIDE_OFFSET, WIDE,   1,     0,     0)   \
  X(IQ3_S,  110,  8,     WIDE_OFFSET, WIDE,   1,     0,     0)
// clang-format on

// FP8 has such blocks too, but its codes are floats, so it goes the way of dense weights.
#define FP8_TRAITS 68, 2, 0, WIDE, 1, 0, 0

typedef struct {
  int bytes, groups, offset;
  code_range range;
  int halves, biased, scale_at;
} traits;

typedef struct {
  vuint codes[8];  // four columns in each lane of each vector
  vfloat scale[2], bias[2];
} group;

#define EACH_BYTE(value) ((value) * 0x01010101u)

// From each byte of a word, the field of `width` bits at bit `from`, moved to bit `to`.
INLINE vuint fields(vuint bytes, int from, int width, int to) {
  vuint moved = from >= to ? bytes >> (from - to) : bytes << (to - from);
  return moved & EACH_BYTE(((1u << width) - 1) << to);
}

// The field at bit `from` of byte `index` of the array at `at`, one for each row.
INLINE vint field(slice s, int at, int index, int from, int width) {
  return (vint)(word_at(s, at + index / 4 * 4) >> (index % 4 * 8 + from) & ((1u << width) - 1));
}

// Sixteen bytes whose low nibbles come first, then the high ones.
INLINE vuint nibbles(slice s, int at, int j) {
  return fields(nth_word(s, at, j % 4), j / 4 * 4, 4, 0);
}

// Bits 4j to 4j + 3 of a word, as the fifth bit of each of four bytes.
INLINE vuint spread_fifth_bits(vuint bits, int j) {
  return ((bits >> 4 * j & 15) * 0x02040810u) & EACH_BYTE(16);
}

INLINE vuint non_linear(vuint codes) {
  static const int8_t levels[16] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                    1,    13,   25,  38,  53,  69,  89,  113};
  return look_up(levels, codes) ^ EACH_BYTE(WIDE_OFFSET);
}

INLINE void decode_k_scales(group* out, slice s, int g) {
  vint scale =
      g < 4 ? field(s, 4, g, 0, 6) : field(s, 4, g + 4, 0, 4) | field(s, 4, g - 4, 6, 2) << 4;
  vint min =
      g < 4 ? field(s, 4, g + 4, 0, 6) : field(s, 4, g + 4, 4, 4) | field(s, 4, g, 6, 2) << 4;
  out->scale[0] = load_f16(half_at(s, 0)) * to_float(scale);
  out->bias[0] = -load_f16(half_at(s, 2)) * to_float(min);
}

// The codes of columns 4j to 4j + 3 of group g.
INLINE vuint code_word(format f, slice s, int g, int j) {
  // Twice the FP4 values, plus the offset; the scale is halved to match.
  static const uint8_t fp4[16] = {16, 17, 18, 19, 20, 22, 24, 28, 16, 15, 14, 13, 12, 10, 8, 4};
  switch (f) {
    case Q4_G64:
    case Q4_0:
      return nibbles(s, 2 + 16 * g, j);
    case Q5_G64:
      return nibbles(s, 2 + 16 * g, j) | fields(word_at(s, 34 + 4 * g), j, 1, 4);
    case Q6_G64:
      return nibbles(s, 2 + 16 * g, j) |
             fields(word_at(s, 34 + 8 * g + j / 4 * 4), j % 4 * 2, 2, 4);
    case W8_G32:
    case Q8_0:
      return nth_word(s, 2, j) ^ EACH_BYTE(f == Q8_0 ? WIDE_OFFSET : 128u - WIDE_OFFSET);
    case Q4_1:
      return nibbles(s, 4, j);
    case Q5_0:
      return nibbles(s, 6, j) | spread_fifth_bits(word_at(s, 2), j);
    case Q5_1:
      return nibbles(s, 8, j) | spread_fifth_bits(word_at(s, 4), j);
    case Q2_K:
      return fields(nth_word(s, 16 + g / 4 * 32, j), g % 4 * 2, 2, 0);
    case Q3_K:
      return fields(nth_word(s, 32 + g / 4 * 32, j), g % 4 * 2, 2, 0) |
             fields(nth_word(s, 0, j), g, 1, 2);
    case Q4_K:
      return fields(nth_word(s, 16 + g / 2 * 32, j), g % 2 * 4, 4, 0);
    case Q5_K:
      return fields(nth_word(s, 48 + g / 2 * 32, j), g % 2 * 4, 4, 0) |
             fields(nth_word(s, 16, j), g, 1, 4);
    case Q6_K:
      return fields(nth_word(s, g / 4 * 64 + g % 2 * 32, j), g % 4 / 2 * 4, 4, 0) |
             fields(nth_word(s, 128 + g / 4 * 32, j), g % 4 * 2, 2, 4);
    case IQ4_NL:
      return non_linear(nibbles(s, 2, j));
    case IQ4_XS:
      return non_linear(nibbles(s, 8 + 16 * g, j));
    case FP8:
      return nth_word(s, 4 + 32 * g, j);
    case MXFP4:
      return look_up(fp4, nibbles(s, 1, j));
    case TQ2_0:
      return fields(nth_word(s, g / 4 * 32, j), g % 4 * 2, 2, 0);
    default:
      return indexed_word(f, s, g, j);
  }
}

INLINE void decode_scales(format f, slice s, int g, group* out) {
  switch (f) {
    case Q4_G64:
    case Q5_G64:
    case Q6_G64:
    case W8_G32:
      out->scale[0] = load_bf16(half_at(s, 0));
      break;
    case Q4_0:
    case Q5_0:
    case Q8_0:
    case IQ4_NL:
      out->scale[0] = load_f16(half_at(s, 0));
      break;
    case Q4_1:
    case Q5_1:
      out->scale[0] = load_f16(half_at(s, 0));
      out->bias[0] = load_f16(half_at(s, 2));
      break;
    case Q2_K:
      UNROLL for (int h = 0; h < 2; h++) {
        out->scale[h] = load_f16(half_at(s, 80)) * to_float(field(s, 0, 2 * g + h, 0, 4));
        out->bias[h] = -load_f16(half_at(s, 82)) * to_float(field(s, 0, 2 * g + h, 4, 4));
      }
      break;
    case Q3_K:
      UNROLL for (int h = 0; h < 2; h++) {
        int i = 2 * g + h;
        vuint four = fields(word_at(s, 96 + i % 8 / 4 * 4), i / 8 * 4, 4, 0) |
                     fields(word_at(s, 104), i / 4 * 2, 2, 4);
        vint scale = (vint)(four >> i % 4 * 8 & 63);
        out->scale[h] = load_f16(half_at(s, 108)) * to_float(scale - 32);
      }
      break;
    case Q4_K:
    case Q5_K:
      decode_k_scales(out, s, g);
      break;
    case Q6_K:
      UNROLL for (int h = 0; h < 2; h++) {
        int i = 2 * g + h;
        vint scale = (vint)(word_at(s, 192 + i / 4 * 4) << (24 - i % 4 * 8)) >> 24;
        out->scale[h] = load_f16(half_at(s, 208)) * to_float(scale);
      }
      break;
    case IQ4_XS: {
      vint high = (vint)(load_u16(half_at(s, 2)) >> 2 * g & 3);
      vint scale = field(s, 4, g / 2, g % 2 * 4, 4) | high << 4;
      out->scale[0] = load_f16(half_at(s, 0)) * to_float(scale - 32);
      break;
    }
    case FP8:
      out->scale[0] = from_bits((vint)(load_u16(half_at(s, 0)) | load_u16(half_at(s, 2)) << 16));
      break;
    case MXFP4: {
      vint exponent = (vint)load_u8(byte_at(s));
      out->scale[0] =
          choose(exponent < 2, from_bits((exponent + 1) << 21), from_bits((exponent - 1) << 23));
      break;
    }
    case TQ2_0:
      out->scale[0] = load_f16(half_at(s, 64));
      break;
    default:
      UNROLL for (int h = 0; h < 2; h++) out->scale[h] = indexed_scale(f, s, g, h);
  }
}

INLINE void decode(format f, slice s, int g, group* out) {
  decode_scales(f, s, g, out);
  UNROLL for (int j = 0; j < 8; j++) out->codes[j] = code_word(f, s, g, j);
}
