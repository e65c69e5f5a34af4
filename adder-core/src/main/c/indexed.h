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

// A group's entries make pairs: those of the same word and parity, or in IQ2_XS neighbours.
INLINE int entries_in_group(format f) { return f >= IQ3_XXS ? 8 : 4; }
INLINE int pair_of(format f, int e) { return f == IQ2_XS ? e >> 1 : (e >> 2) * 2 + (e & 1); }
INLINE int place_in_pair(format f, int e) { return f == IQ2_XS ? e & 1 : e >> 1 & 1; }

INLINE vuint indices_of(format f, slice s, int g, int pair) {
  if (f == IQ2_XS) return word_at(s, 2 + 8 * g + 4 * pair) & 0x01ff01ff;
  int odd = pair & 1, at = f == IQ1_M                 ? 4 * g
                           : f == IQ1_S || f == IQ2_S ? 2 + 4 * g
                                                      : 2 + 8 * g + (pair >> 1) * 4;
  vuint low = word_at(s, at) >> 8 * odd & 0x00ff00ff;
  switch (f) {
    case IQ1_S:
      return low | high_bits(byte_of(s, 34, 2 * g) >> 3 * odd, 3, 6);
    case IQ1_M:
      return low | high_bits(byte_of(s, 32, 2 * g) >> 4 * odd, 3, 8);
    case IQ2_S:
      return low | high_bits(byte_of(s, 66, g) >> 2 * odd, 2, 4);
    case IQ3_S:
      return low | high_bits(byte_of(s, 66, g) >> ((pair >> 1) * 4 + odd), 1, 2);
    default:
      return low;
  }
}

typedef struct {
  const uint16_t* entries;
  int count;
} codebook;

INLINE codebook codebook_of(format f) {
#define IF_USED(used, name)                                          \
  if (used) {                                                        \
    codebook book = {name##_ENTRIES, sizeof name##_ENTRIES / 2 - 1}; \
    return book;                                                     \
  }
  IF_USED(f == IQ2_XXS, IQ2_XXS)
  IF_USED(f == IQ2_XS, IQ2_XS)
  IF_USED(f == IQ2_S, IQ2_S)
  IF_USED(f == IQ3_XXS, IQ3_XXS)
  IF_USED(f == IQ3_S, IQ3_S)
  IF_USED(1, IQ1_S)
#undef IF_USED
}

// The first or last four of eight signs, of which seven are stored from a bit on. A GPU's lanes
// differ in `last`, so it must not branch.
INLINE vuint completed_signs(vuint word, int from, int last) {
  vuint twos = word ^ word >> 1, sevens = twos ^ twos >> 2 ^ twos >> 4 ^ word >> 6;
  return (word >> (from + 4 * last) & (15 - 8 * last)) | (sevens >> from & last) << 3;
}

INLINE int entry_of_word(format f, int j) { return entries_in_group(f) == 8 ? j : j >> 1; }

// Word j of group g, from its entry.
INLINE vuint word_from(format f, slice s, int g, int j, vuint entry) {
  static const uint8_t ones[16] = IQ1_S_LEVELS, twos[16] = IQ2_S_LEVELS,
                       coarse_threes[16] = IQ3_XXS_LEVELS, threes[16] = IQ3_S_LEVELS;
  int e = j >> 1, last = j & 1;
  if (f == IQ3_XXS)
    return levels_of(coarse_threes, entry, completed_signs(word_at(s, 66 + 4 * g), 7 * e, last));
  if (f == IQ3_S) return levels_of(threes, entry, word_at(s, 74 + 4 * g) >> 4 * j & 15);
  vuint digits = entry >> 2 * last & EACH_DIGIT(3), lowered;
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
  return levels_of(ones, digits | (-(lowered & 1) & EACH_DIGIT(4)), digits & 0);
}

INLINE vuint indexed_word(format f, slice s, int g, int j) {
  int e = entry_of_word(f, j);
  codebook book = codebook_of(f);
  return word_from(f, s, g, j,
                   one_of_pair(book.entries, book.count, indices_of(f, s, g, pair_of(f, e)),
                               place_in_pair(f, e)));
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
