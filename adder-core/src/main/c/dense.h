// F32, F16, BF16 and FP8 weights. A panel holds one F32 or F16 column after another, or one pair of
// BF16 columns after another. With BF16 dot products a step is such a pair; otherwise weights are
// widened to F32, many tokens sharing a widened tile.
#pragma once
#include "panel.h"

enum { TILE_STEPS = F32_CHUNK * GROUP, FEW_TOKENS = 2 * DENSE_TOKENS / SLICES };
enum { FEW_PAIRED_TOKENS = 4 };  // their tiles need no widening, and so win sooner
enum { MOST_TOKENS_TO_STREAM = 64 };
enum { FP8_COLUMNS = 2 * GROUP, FP8_BYTES = (4 + FP8_COLUMNS) * PANEL };  // of a block
_Static_assert(TILE_STEPS == BF16_CHUNK * GROUP / 2, "a tile has as many steps in either encoding");

INLINE vfloat widen(format f, const uint8_t* panel, word column, int row) {
  if (f == F32) return load((const float*)panel + column * PANEL + row);
  if (f == F16) return load_f16((const uint16_t*)panel + column * PANEL + row);
  if (f == FP8) {
    slice rows = {panel + column / FP8_COLUMNS * FP8_BYTES, row};
    group w;
    decode_scales(FP8, rows, 0, &w);
    return fp8_value(code_word(FP8, rows, 0, column % FP8_COLUMNS / 4), column % 4) * w.scale[0];
  }
  vuint pair = *(const vuint*)((const uint32_t*)panel + column / 2 * PANEL + row);
  return (vfloat)(column % 2 ? pair & 0xffff0000u : pair << 16);
}

// A step's weights and input are 32 bits each: one float, or two BF16 values.
INLINE vfloat dense_step(int paired, vfloat sum, vfloat weights, const float* input) {
#ifdef HAS_BF16_DOT
  if (paired) return dot_bf16(sum, (vuint)weights, splat_int(*(const int32_t*)input));
#endif
  return (void)paired, fused(weights, splat(*input), sum);
}

// Tokens whose sums all fit in registers take the weights as they stream past, with no tile.
INLINE void dense_few(format f, int paired, const uint8_t* panel, word steps, const float* x,
                      float* sums, int count) {
  vfloat sum[FEW_TOKENS][SLICES] = {{{0}}};
  int step_bytes = (f == F32 ? 4 : 2) * PANEL;
  for (word step = 0; step < steps; step += 4, panel += 4 * step_bytes) {
    const float* own = x + step + step / TILE_STEPS * TILE_STEPS * (count - 1);
    // With so little work for each byte, AVX2 processors' own prefetcher does better alone.
    int fetched = LANES == 8 && f == F32 ? 0 : 4 * step_bytes;
    UNROLL for (int i = 0; i < fetched; i += CACHE_LINE) prefetch_ahead(panel + i, step_bytes);
    UNROLL for (int i = 0; i < 4; i++) {
      UNROLL for (int s = 0; s < SLICES; s++) {
        vfloat weights = widen(f, panel, i, s * LANES);
        UNROLL for (int t = 0; t < count; t++) sum[t][s] =
            dense_step(paired, sum[t][s], weights, own + t * TILE_STEPS + i);
      }
    }
  }
  UNROLL for (int t = 0; t < count; t++) UNROLL for (int s = 0; s < SLICES; s++)
      store(sums + t * PANEL + s * LANES, sum[t][s]);
}

// The same for one token of FP8.
INLINE void fp8_one(const uint8_t* block, word columns, const float* x, float* sums) {
  vfloat sum[SLICES] = {{0}};
  for (const float* end = x + columns; x < end; block += FP8_BYTES) {
    group w[SLICES];
    UNROLL for (int s = 0; s < SLICES; s++) decode_scales(FP8, (slice){block, s * LANES}, 0, w + s);
    for (int j = 0; j < FP8_COLUMNS / 4; j++, x += 4) {
      UNROLL for (int i = 0; i < 4 * PANEL; i += CACHE_LINE)
          prefetch_ahead(block + 4 * PANEL * j + i, FP8_BYTES);
      UNROLL for (int i = 0; i < 4; i++) UNROLL for (int s = 0; s < SLICES; s++) sum[s] =
          fused(fp8_value(code_word(FP8, (slice){block, s * LANES}, 0, j), i) * w[s].scale[0],
                splat(x[i]), sum[s]);
    }
  }
  memcpy(sums, sum, sizeof sum);
}

// Each step fetches a line, `pace` bytes further on from `ahead`.
INLINE void dense_registers(int paired, const float* tile, word steps, const float* x, float* sums,
                            const uint8_t* ahead, word pace, int count) {
  vfloat sum[DENSE_TOKENS][2];
#define EACH_SUM UNROLL for (int i = 0; i < count; i++) UNROLL for (int s = 0; s < 2; s++)
  EACH_SUM sum[i][s] = load(sums + i * PANEL + s * LANES);
  for (word step = 0; step < steps; step++) {
    __builtin_prefetch(ahead + step * pace);
    vfloat weights[2] = {load(tile + step * PANEL), load(tile + step * PANEL + LANES)};
    EACH_SUM sum[i][s] = dense_step(paired, sum[i][s], weights[s], x + i * TILE_STEPS + step);
  }
  EACH_SUM store(sums + i * PANEL + s * LANES, sum[i][s]);
#undef EACH_SUM
}

INLINE void dense_many(format f, int paired, const uint8_t* panel, word steps, const float* x,
                       word tokens, float* sums) {
  float widened[TILE_STEPS * PANEL] __attribute__((aligned(CACHE_LINE)));
  word tile_bytes =
      f == FP8 ? TILE_STEPS / FP8_COLUMNS * FP8_BYTES : TILE_STEPS * (f == F32 ? 4 : 2) * PANEL;
  memset(sums, 0, tokens * PANEL * sizeof(float));
  for (word first = 0; first < steps;
       first += TILE_STEPS, panel += tile_bytes, x += tokens * TILE_STEPS) {
    word count = smaller(TILE_STEPS, steps - first);
    const float* tile = f == F32 ? (const float*)panel : widened;
    for (word step = 0; f != F32 && step < count; step++) {
      UNROLL for (int row = 0; row < PANEL; row += LANES)
          store(widened + step * PANEL + row, widen(f, panel, step, row));
    }
    lookahead ahead = {panel + tile_bytes, panel + 2 * tile_bytes};
    // Few tokens' inputs stay in the cache, and they wait for the next weights instead.
    word passes = (tokens + DENSE_TOKENS - 1) / DENSE_TOKENS * SLICES / 2;
    word pace = tokens > MOST_TOKENS_TO_STREAM
                    ? 0
                    : smaller(CACHE_LINE, tile_bytes / passes / TILE_STEPS + 1);
#define TILE(width)                                                                              \
  if (!pace) look_ahead(&ahead, 12);                                                             \
  for (int row = 0; row < PANEL; row += 2 * LANES, ahead.next += pace * count)                   \
  dense_registers(paired, tile + row, count, x + token * TILE_STEPS, sums + token * PANEL + row, \
                  pace ? ahead.next : (const uint8_t*)(x + (token + width) * TILE_STEPS),        \
                  pace ? pace : 4 * width, width)
    // A lone pass could fetch only half of the next weights.
    if (paired && tokens == DENSE_TOKENS) {
      FOR_TOKEN_TILES(4, TILE)
    } else {
      FOR_TOKEN_TILES(DENSE_TOKENS, TILE)
    }
#undef TILE
  }
}

INLINE void multiply_dense(format f, const uint8_t* panel, word groups, const float* x, word tokens,
                           float* sums) {
  int paired = 0;
#ifdef HAS_BF16_DOT
  // A pair is loaded just as an F32 weight is.
  if (f == BF16) paired = 1, f = F32;
#endif
  word steps = groups * GROUP >> paired;
  if (f == FP8 && tokens == 1) return fp8_one(panel, steps, x, sums);
  UNROLL for (int count = 1; count <= FEW_TOKENS; count++) {
    if (tokens == count && f != FP8 && (!paired || count <= FEW_PAIRED_TOKENS)) {
      dense_few(f, paired, panel, steps, x, sums, count);
      return;
    }
  }
  dense_many(f, paired, panel, steps, x, tokens, sums);
}
