// The decoders of the IQ formats, for formats.h. A block names entries of a codebook, which are 16
// bits each and are looked up two at a time. IndexedLayout.java says where its numbers lie.
#pragma once
#define LEVEL(value) (uint8_t)((value) + WIDE_OFFSET)
#include "codebooks.h"

// A macro, so that CUDA's templates can ask too.
#define HAS_CODEBOOK(f) ((f) >= IQ1_S)

INLINE vuint byte_of(slice s, int at, int index) {
  return word_at(s, at + index / 4 * 4) >> index % 4 * 8;
}

// The high bits of an index and of the one that is `apart` bits on, above the low bytes of a pair.
INLINE vuint high_bits(vuint bits, int width, int apart) {
  uint32_t mask = ((1u << width) - 1) << 8;
  return (bits << 8 & mask) | (bits << (24 - apart) & mask << 16);
}

// Entry e of group g. Those of the same word and parity make a pair.
INLINE vuint entry_of(format f, slice s, int g, int e) {
  int odd = e & 1, half = e >> 1 & 1,
      at = f == IQ1_M                 ? 4 * g
           : f == IQ1_S || f == IQ2_S ? 2 + 4 * g
                                      : 2 + 8 * g + (e >> 2) * 4;
  vuint low = word_at(s, at) >> 8 * odd & 0x00ff00ff;
#define FROM(book, indices, which) \
  one_of_pair(book##_ENTRIES, sizeof book##_ENTRIES / 2 - 1, indices, which)
  switch (f) {
    case IQ1_S:
      return FROM(IQ1_S, low | high_bits(byte_of(s, 34, 2 * g) >> 3 * odd, 3, 6), half);
    case IQ1_M:
      return FROM(IQ1_S, low | high_bits(byte_of(s, 32, 2 * g) >> 4 * odd, 3, 8), half);
    case IQ2_XXS:
      return FROM(IQ2_XXS, low, half);
    case IQ2_XS:
      return FROM(IQ2_XS, word_at(s, at + 4 * half) & 0x01ff01ff, odd);
    case IQ2_S:
      return FROM(IQ2_S, low | high_bits(byte_of(s, 66, g) >> 2 * odd, 2, 4), half);
    case IQ3_XXS:
      return FROM(IQ3_XXS, low, half);
    default:
      return FROM(IQ3_S, low | high_bits(byte_of(s, 66, g) >> (e & 5), 1, 2), half);
  }
#undef FROM
}

// The first or last four of eight signs, of which seven are stored from a bit on. A GPU's lanes
// differ in `last`, so it must not branch.
INLINE vuint completed_signs(vuint word, int from, int last) {
  vuint twos = word ^ word >> 1, sevens = twos ^ twos >> 2 ^ twos >> 4 ^ word >> 6;
  return (word >> (from + 4 * last) & (15 - 8 * last)) | (sevens >> from & last) << 3;
}

INLINE vuint indexed_word(format f, slice s, int g, int j) {
  static const uint8_t ones[16] = IQ1_S_LEVELS, twos[16] = IQ2_S_LEVELS,
                       coarse_threes[16] = IQ3_XXS_LEVELS, threes[16] = IQ3_S_LEVELS;
  int e = j >> 1, last = j & 1;
  if (f == IQ3_XXS)
    return levels_of(coarse_threes, entry_of(f, s, g, j),
                     completed_signs(word_at(s, 66 + 4 * g), 7 * e, last));
  if (f == IQ3_S)
    return levels_of(threes, entry_of(f, s, g, j), word_at(s, 74 + 4 * g) >> 4 * j & 15);
  vuint digits = entry_of(f, s, g, e) >> 2 * last & 0x3333, lowered;
  switch (f) {
    case IQ2_XXS:
      return levels_of(twos, digits, completed_signs(word_at(s, 6 + 8 * g), 7 * e, last));
    case IQ2_XS:
      return levels_of(
          twos, digits,
          completed_signs(word_at(s, 2 + 8 * g + (e >> 1) * 4), 9 + 16 * (e & 1), last));
    case IQ2_S:
      return levels_of(twos, digits, word_at(s, 34 + 4 * g) >> 4 * j & 15);
    case IQ1_S:
      lowered = byte_of(s, 34, 2 * g) >> 15;
      break;
    default:
      lowered = byte_of(s, 32, 2 * g) >> (4 * e + 3);
  }
  return levels_of(ones, digits | (-(lowered & 1) & 0x4444), digits & 0);
}

// The factor on the levels of half h of group g.
INLINE vfloat indexed_scale(format f, slice s, int g, int h) {
  vuint own;
  vfloat scale;
  if (f == IQ1_M) {
    vuint first = load_u16(half_at(s, 48)) | load_u16(half_at(s, 50)) << 16,
          second = word_at(s, 52),
          bits = (first >> 12 & 15) | (first >> 24 & 0xf0) | (second >> 4 & 0xf00) |
                 (second >> 16 & 0xf000);
    own = (g < 4 ? first : second) >> (g / 2 % 2 * 16 + g % 2 * 6 + 3 * h) & 7;
    scale = f16_in(bits);
  } else {
    own = f == IQ1_S     ? byte_of(s, 34, 2 * g) >> 12 & 7
          : f == IQ2_XXS ? word_at(s, 6 + 8 * g) >> 28
          : f == IQ3_XXS ? word_at(s, 66 + 4 * g) >> 28
          : f == IQ3_S   ? word_at(s, 106) >> 4 * g & 15
                         : byte_of(s, f == IQ2_S ? 74 : 66, g) >> 4 * h & 15;
    scale = load_f16(half_at(s, 0));
  }
  return scale * (f == IQ3_S ? 1 : f == IQ3_XXS ? 0.25f : 0.125f) * to_float((vint)(2 * own + 1));
}
