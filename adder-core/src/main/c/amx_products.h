// BF16 weights are multiplied as they lie, and quantised ones are first widened to BF16.
#pragma once
#include "amx.h"
#include "panel.h"

enum {
  GROUP_BYTES = 2 * GROUP * PANEL,  // of a panel in BF16, which make two tiles
  TOKEN_BYTES = 2 * GROUP * BF16_CHUNK,
  STRETCH = 2 * BF16_CHUNK,  // the groups whose weights stay in the L1 cache
};

// Widens one group of a block. A code that is put into the mantissa of 2^15 needs no conversion.
// Weights are cut to BF16 and not rounded, so they are first raised by what that loses on average.
INLINE void widen_group(format f, traits t, const uint8_t* block, int g, uint8_t* out) {
  const float raise = 1 + 0.72f / 256;
  const __m512i lanes = (__m512i)(lane_numbers() % 4 * 0x04040404);
  __m512i raised[2] = {(__m512i)splat(32768), (__m512i)splat(32768)};
  UNROLL for (int s = 0; s < SLICES; s++) {
    slice rows = {block, s * LANES};
    group w;
    if (HAS_CODEBOOK(f))
      decode_slices(f, rows, 1, g, &w);
    else
      decode_scales(f, rows, g, &w);
    vfloat scale[2], rest[2];
    UNROLL for (int half = 0; half < t.halves; half++) {
      scale[half] = w.scale[half] * raise;
      rest[half] = fused(scale[half], splat(-32768 - t.offset),
                         t.biased ? w.bias[half] * raise : (vfloat){0});
    }
    UNROLL for (int j = 0; j < 8; j++) {
      __m512i codes = (__m512i)(HAS_CODEBOOK(f) ? w.codes[j] : code_word(f, rows, g, j));
      int half = j / 4 % t.halves;
      UNROLL for (int pair = 0; pair < 2; pair++) {
        __m512i weights[2];
        UNROLL for (int i = 0; i < 2; i++) {
          raised[i] = pair == 0 && i == 1 ? (__m512i)(((vuint)codes & 0xff00) | (vuint)splat(32768))
                                          : _mm512_mask_shuffle_epi8(
                                                raised[i], 0x2222222222222222, codes,
                                                (__m512i)((vuint)lanes + EACH_BYTE(2 * pair + i)));
          weights[i] = (__m512i)(f == FP8 ? fp8_value((vuint)codes, 2 * pair + i) * scale[0]
                                          : fused((vfloat)raised[i], scale[half], rest[half]));
        }
        *(__m512i*)(out + (2 * j + pair) * 4 * PANEL + 64 * s) = _mm512_mask_shuffle_epi8(
            weights[1], 0x3333333333333333, weights[0], (__m512i)((vuint)lanes + 0x0302));
      }
    }
  }
}

// A codebook's decoder is long, so each is compiled once and called.
typedef void widener(const uint8_t* block, uint32_t g, uint8_t* out);

INLINE void widen_any(format f, traits t, widener* called, const uint8_t* block, int g,
                      uint8_t* out) {
  if (HAS_CODEBOOK(f))
    called(block, g, out);
  else
    widen_group(f, t, block, g, out);
}

INLINE const uint8_t* input_at(const uint8_t* x, word g, word token, word tokens) {
  return x + 2 * GROUP * group_index(BF16_CHUNK, g, token, tokens);
}

// So few tokens take the weights as they stream past. Tiles load a group well after it was stored.
INLINE void tiles_for_few(format f, traits t, widener* called, const uint8_t* block, word groups,
                          const uint8_t* x, word tokens, float* sums) {
  enum { RING = 4, LAG = 2 };
  uint8_t ring[RING][GROUP_BYTES] __attribute__((aligned(CACHE_LINE)));
  int lines = (t.bytes * PANEL + CACHE_LINE - 1) / CACHE_LINE;
  start_sums(NULL, PANEL, 0);
  for (word first = 0; first < groups; first += t.groups, block += t.bytes * PANEL) {
    UNROLL for (int g = 0; g < t.groups; g++) {
      UNROLL for (int i = g * lines / t.groups; i < (g + 1) * lines / t.groups; i++)
          prefetch_ahead(block + i * CACHE_LINE, t.bytes * PANEL);
      size_t at = first + g;
      if (f == BF16) {
        add_products(input_at(x, at, 0, tokens), TOKEN_BYTES, block, 4 * PANEL, 0);
        continue;
      }
      widen_any(f, t, called, block, g, ring[at % RING]);
      if (at >= LAG)
        add_products(input_at(x, at - LAG, 0, tokens), TOKEN_BYTES, ring[(at - LAG) % RING],
                     4 * PANEL, 0);
    }
  }
  for (word at = groups > LAG ? groups - LAG : 0; f != BF16 && at < groups; at++)
    add_products(input_at(x, at, 0, tokens), TOKEN_BYTES, ring[at % RING], 4 * PANEL, 0);
  store_sums(sums, PANEL, 0);
}

// Adds a stretch of one panel to all tokens' sums, and meanwhile fetches what comes next.
__attribute__((noinline)) static void tiles_for_stretch(const uint8_t* weights, word groups,
                                                        const uint8_t* x, word tokens, float* sums,
                                                        int goes_on, lookahead next_weights,
                                                        lookahead* next_inputs, int input_lines) {
  int weight_lines = 2 * TILE_ROWS * GROUP_BYTES / CACHE_LINE / tokens + 1;
  for (word token = 0; token < tokens; token += 2 * TILE_ROWS, sums += 2 * TILE_ROWS * PANEL) {
    word left = tokens - token;
    int two = left > TILE_ROWS;
    if (left < 2 * TILE_ROWS || token == 0) shape_tiles(left);
    start_sums(goes_on ? sums : NULL, PANEL, two);
    for (word g = 0; g < groups; g++) {
      add_products(input_at(x, g, token, tokens), TOKEN_BYTES, weights + g * GROUP_BYTES, 4 * PANEL,
                   two);
      look_ahead(&next_weights, weight_lines), look_ahead(next_inputs, input_lines);
    }
    store_sums(sums, PANEL, two);
  }
}

// Neighbouring panels share each stretch of the inputs while it is in the L2 cache.
INLINE void multiply_tiles(format f, traits t, widener* called, const uint8_t* first_panel,
                           word panels, word groups, const uint8_t* x, word tokens, float* sums) {
  word group_bytes = t.bytes * PANEL / t.groups, panel_bytes = groups * group_bytes;
  if (tokens <= TILE_ROWS) {
    shape_tiles(tokens);
    for (word p = 0; p < panels; p++)
      tiles_for_few(f, t, called, first_panel + p * panel_bytes, groups, x, tokens,
                    sums + p * tokens * PANEL);
    return release_tiles();
  }
  uint8_t widened[STRETCH][GROUP_BYTES] __attribute__((aligned(CACHE_LINE)));
  for (word first = 0; first < groups; first += STRETCH) {
    word count = smaller(STRETCH, groups - first),
         next = first + STRETCH < groups ? first + STRETCH : 0;
    lookahead inputs = {input_at(x, next, 0, tokens),
                        input_at(x, smaller(next + STRETCH, groups), 0, tokens)};
    for (word p = 0; p < panels; p++) {
      const uint8_t* stored = first_panel + p * panel_bytes + first * group_bytes;
      for (word at = 0; f != BF16 && at < count; at += t.groups) {
        UNROLL for (int g = 0; g < t.groups; g++)
            widen_any(f, t, called, stored + at * group_bytes, g, widened[at + g]);
      }
      const uint8_t* coming = p + 1 < panels ? stored + panel_bytes
                              : next         ? first_panel + next * group_bytes
                                             : first_panel + panels * panel_bytes;
      tiles_for_stretch(f == BF16 ? stored : widened[0], count, input_at(x, first, 0, tokens),
                        tokens, sums + p * tokens * PANEL, first > 0,
                        (lookahead){coming, coming + STRETCH * group_bytes}, &inputs,
                        panels > 1 ? 2 * TILE_ROWS / panels : 0);
    }
  }
  release_tiles();
}

#define DEFINE_PRODUCT(name, ...)                                                                \
  __attribute__((noinline)) static void widen_##name(const uint8_t* block, uint32_t g,           \
                                                     uint8_t* out) {                             \
    if (HAS_CODEBOOK(name)) widen_group(name, (traits){__VA_ARGS__}, block, g % 8, out);         \
  }                                                                                              \
  __attribute__((noinline)) static void multiply_##name(                                         \
      const uint8_t* panel, word panels, word groups, const void* x, word tokens, float* sums) { \
    multiply_tiles(name, (traits){__VA_ARGS__}, widen_##name, panel, panels, groups, x, tokens,  \
                   sums);                                                                        \
  }
QUANTISED_FORMATS(DEFINE_PRODUCT)
DEFINE_PRODUCT(FP8, FP8_TRAITS)
DEFINE_PRODUCT(BF16, .bytes = 2 * GROUP, .groups = 1)
