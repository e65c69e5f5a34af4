// What the quantised and dense products share. Each multiplies one panel by all tokens into
// sums[token][PANEL], and adds a row's terms in column order whatever the number of tokens.
#pragma once
#include "inputs.h"

// LANES rows of a packed block. Byte B of a source block is at B * PANEL in a packed one, its
// 4-byte word (or narrower scale) repeated for each row.
typedef struct {
  const uint8_t* block;
  int row;
} slice;

INLINE vuint word_at(slice s, int at) { return *(const vuint*)(s.block + at * PANEL + s.row * 4); }
INLINE vuint nth_word(slice s, int at, int j) { return word_at(s, at + 4 * j); }
INLINE const void* half_at(slice s, int at) { return s.block + at * PANEL + s.row * 2; }
INLINE const void* byte_at(slice s) { return s.block + s.row; }

INLINE vfloat f16_in(vuint bits) {
  uint16_t halves[LANES];
  store_u16(halves, bits);
  return load_f16(halves);
}

// An entry's four digits get a byte each. Its nibbles are in the order 0, 2, 1, 3 for that.
#define EACH_DIGIT(value) ((value) * 0x01010101u)

INLINE vuint digits_in(vuint pair, int which) {
  vuint entry = which ? pair >> 16 : pair & 0xffff;
  return (entry | entry << 12) & EACH_DIGIT(15);
}

// Four levels, by their digits and signs.
INLINE vuint levels_of(const uint8_t* levels, vuint digits, vuint signs) {
  return look_up(levels, digits | (signs * 0x01020408 & 0x08080808));
}

INLINE vuint one_of_pair(const uint16_t* table, int count, vuint indices, int which) {
  look_up_pairs(table, count, &indices, 1);
  return digits_in(indices, which);
}

#define CODEBOOK static const __attribute__((aligned(64)))
#include "formats.h"

// Compilers would otherwise keep a whole block's words alive, and spill them.
INLINE void forget_loads(void) { __asm__("" ::: "memory"); }

// Decodes a group of one slice, or of two whose look-ups are made together.
INLINE void decode_slices(format f, slice first, int count, int g, group* out) {
  int pairs = entries_in_group(f) / 2;
  vuint found[4];
  UNROLL for (int i = 0; i < count * pairs; i++) found[i] =
      indices_of(f, (slice){first.block, first.row + i / pairs * LANES}, g, i % pairs);
#ifdef HAS_BYTE_PERMUTATIONS
  if (f == IQ1_S || f == IQ1_M)
    look_up_in_planes(IQ1_S_PLANES, codebook_of(f).count, found, count * pairs);
  else
#endif
    look_up_pairs(codebook_of(f).entries, codebook_of(f).count, found, count * pairs);
  UNROLL for (int s = 0; s < count; s++) {
    slice own = {first.block, first.row + s * LANES};
    decode_scales(f, own, g, out + s);
    UNROLL for (int j = 0; j < 8; j++) {
      int e = entry_of_word(f, j);
      out[s].codes[j] =
          word_from(f, own, g, j, digits_in(found[s * pairs + pair_of(f, e)], place_in_pair(f, e)));
    }
  }
}

// Decodes a group of some neighbouring slices.
INLINE void decode_together(format f, slice first, int count, int g, group* out) {
  int step = HAS_CODEBOOK(f) && entries_in_group(f) == 4 && count % 2 == 0 ? 2 : 1;
  UNROLL for (int s = 0; s < count; s += step) {
    slice own = {first.block, first.row + s * LANES};
    if (HAS_CODEBOOK(f))
      decode_slices(f, own, step, g, out + s);
    else
      decode(f, own, g, out + s);
    forget_loads();
  }
}

// One byte of each lane as an 8-bit float. Doubling and taking away what the exponent gained gives
// the smaller number just where the code is subnormal, and no slow subnormal arises on the way.
INLINE vfloat fp8_value(vuint codes, int byte) {
  vuint top = codes << (24 - 8 * byte);
  vfloat normal = (vfloat)((top >> 4 & 0x07f00000) + (120 << 23));
  return (vfloat)((vuint)minimum(normal, fused(normal, splat(2), splat(-0x1p-6f))) |
                  (top & 0x80000000));
}

enum { SLICES = PANEL / LANES, CACHE_LINE = 64 };

// Asks for a line some way ahead, into the L2 cache: requests for L1 soon fill its miss buffers and
// stall the arithmetic. A large block is read out of order, so it needs a longer lead. Processors
// without AVX-512 lose bandwidth to a long one.
INLINE void prefetch_ahead(const uint8_t* line, int block_bytes) {
  int near = block_bytes > 1024 ? block_bytes + 512 : 1536,
      far = block_bytes > 512 ? 4 * block_bytes : 2048;
  __builtin_prefetch(line + (LANES == 8 ? near : far), 0, 1);
}

// Fetches the next tile's weights a few lines at a time, while this tile's tokens are multiplied.
typedef struct {
  const uint8_t *next, *end;
} lookahead;

INLINE void look_ahead(lookahead* ahead, int lines) {
  for (int i = 0; i < lines && ahead->next < ahead->end; i++, ahead->next += CACHE_LINE)
    __builtin_prefetch(ahead->next, 0, 2);
}

// Runs TILE(count) over all tokens in the widest register tiles that fit.
#define FOR_TOKEN_TILES(widest, TILE)       \
  for (word token = 0; token < tokens;) {   \
    word left = tokens - token;             \
    if (left >= (widest)) {                 \
      TILE(widest);                         \
      token += (widest);                    \
    } else if (left >= 4 && (widest) > 4) { \
      TILE(4);                              \
      token += 4;                           \
    } else if (left >= 2) {                 \
      TILE(2);                              \
      token += 2;                           \
    } else {                                \
      TILE(1);                              \
      token += 1;                           \
    }                                       \
  }
