// Quantised weights times 8-bit inputs. A few tokens decode weights straight into registers. Many
// tokens share a tile of decoded codes that stays in the L1 cache: the weights are stationary.
#pragma once
#include "panel.h"

// Takes the format's offset away from an integer dot product before it starts.
INLINE vint dot_start(traits t, vint offset_shift, const int8_group* x, int half) {
  if (t.biased) return (vint){0};
  vint all = splat_int(x->minus_sum), first = splat_int(x->minus_first_sum);
  return shift_left(t.halves == 1 ? all : half == 0 ? first : all - first, offset_shift);
}

// A shift by 32 gives zero on every instruction set here.
INLINE vint offset_shift_of(int offset) { return splat_int(offset ? __builtin_ctz(offset) : 32); }

INLINE vfloat add_scaled(traits t, vfloat sum, vint dot, const group* w, const int8_group* x,
                         int half) {
  sum = fused(to_float(dot), w->scale[half] * x->scale, sum);
  if (!t.biased) return sum;
  int32_t half_sum = half == 0 ? -x->minus_first_sum : x->minus_first_sum - x->minus_sum;
  return fused(w->bias[half], splat(t.halves == 1 ? x->total : x->scale * (float)half_sum), sum);
}

// Spreads a block's prefetches evenly over its dot products; in bursts they halve the bandwidth.
INLINE void prefetch_share(traits t, const uint8_t* block, int product) {
  int lines = (t.bytes * PANEL + CACHE_LINE - 1) / CACHE_LINE, products = t.groups * SLICES * 4;
  UNROLL for (int i = product * lines / products; i < (product + 1) * lines / products; i++)
      prefetch_ahead(block + i * CACHE_LINE, t.bytes * PANEL);
}

INLINE void multiply_one(format f, traits t, const uint8_t* block, word groups, const int8_group* x,
                         float* sums) {
  vfloat sum[SLICES] = {{0}};
  vint offset_shift = offset_shift_of(t.offset);
  int steps = 8 / t.halves;
  for (word first = 0; first < groups; first += t.groups, block += t.bytes * PANEL) {
    UNROLL for (int g = 0; g < t.groups; g++, x++) {
      vint dot[2][SLICES];
      UNROLL for (int half = 0; half < t.halves; half++) {
        vint start = dot_start(t, offset_shift, x, half);
        UNROLL for (int s = 0; s < SLICES; s++) dot[half][s] = dot_begin(t.range, start);
        // All slices take each pair of words in turn, which reads memory in order.
        UNROLL for (int j = half * steps; j < (half + 1) * steps; j += 2) {
          UNROLL for (int s = 0; s < SLICES; s++) {
            slice rows = {block, s * LANES};
            vuint codes[2] = {code_word(f, rows, g, j), code_word(f, rows, g, j + 1)};
            prefetch_share(t, block, (4 * g + j / 2) * SLICES + s);
            dot[half][s] = dot_two(t.range, dot[half][s], codes, x->codes + j);
          }
          forget_loads();
        }
        UNROLL for (int s = 0; s < SLICES; s++) dot[half][s] =
            dot_end(t.range, dot[half][s], start);
      }
      UNROLL for (int s = 0; s < SLICES; s++) {
        group w;
        decode_scales(f, (slice){block, s * LANES}, g, &w);
        UNROLL for (int half = 0; half < t.halves; half++) sum[s] =
            add_scaled(t, sum[s], dot[half][s], &w, x, half);
      }
      forget_loads();
    }
  }
  memcpy(sums, sum, sizeof sum);
}

// Asks for the next quarter of a group's lines, if any are left.
INLINE void prefetch_quarter(traits t, lookahead* lines) {
  if (lines->next >= lines->end) return;
  UNROLL for (int i = 0; i * CACHE_LINE * 4 * t.groups < t.bytes * PANEL; i++) {
    prefetch_ahead(lines->next, t.bytes * PANEL);
    lines->next += CACHE_LINE;
  }
}

// One group, decoded into registers, times each token in turn.
INLINE void multiply_group(format f, traits t, const uint8_t* block, uint32_t g,
                           const int8_group* x, word tokens, float* sums) {
  enum { HELD = LANES == 16 ? 2 : 1 };
  vint offset_shift = offset_shift_of(t.offset);
  int steps = 8 / t.halves, count = (t.bytes * PANEL + CACHE_LINE - 1) / CACHE_LINE;
  lookahead lines = {block + g * count / t.groups * CACHE_LINE,
                     block + (g + 1) * count / t.groups * CACHE_LINE};
#define EACH_HELD UNROLL for (int s = 0; s < HELD; s++)
  for (int row = 0; row < PANEL; row += HELD * LANES) {
    group w[HELD];
    EACH_HELD prefetch_quarter(t, &lines);
    decode_together(f, (slice){block, row}, HELD, g, w);
    for (word token = 0; token < tokens; token++) {
      const int8_group* input = x + token * INT8_CHUNK;
      float* at = sums + token * PANEL + row;
      prefetch_quarter(t, &lines);
      vfloat sum[HELD];
      EACH_HELD sum[s] = load(at + s * LANES);
      UNROLL for (int half = 0; half < t.halves; half++) {
        vint start = dot_start(t, offset_shift, input, half), dot[HELD];
        EACH_HELD dot[s] = dot_begin(t.range, start);
        UNROLL for (int j = half * steps; j < (half + 1) * steps; j += 2) EACH_HELD dot[s] =
            dot_two(t.range, dot[s], w[s].codes + j, input->codes + j);
        EACH_HELD sum[s] =
            add_scaled(t, sum[s], dot_end(t.range, dot[s], start), w + s, input, half);
      }
      EACH_HELD store(at + s * LANES, sum[s]);
    }
  }
#undef EACH_HELD
  prefetch_quarter(t, &lines);
  forget_loads();
}

// A few tokens take the weights as they stream past, so that memory and arithmetic overlap. With a
// codebook so does one, since a group's words share their look-ups and are decoded together. That
// is long enough for its loop to stay rolled.
INLINE void multiply_few(format f, traits t, const uint8_t* block, word groups, const int8_group* x,
                         word tokens, float* sums) {
  memset(sums, 0, tokens * PANEL * sizeof(float));
  for (word first = 0; first < groups; first += t.groups, block += t.bytes * PANEL) {
    const int8_group* own = x + group_index(INT8_CHUNK, first, 0, tokens);
    if (HAS_CODEBOOK(f)) {
      for (uint32_t g = 0; g < 8; g++) multiply_group(f, t, block, g, own + g, tokens, sums);
    } else {
      UNROLL for (int g = 0; g < t.groups; g++)
          multiply_group(f, t, block, g, own + g, tokens, sums);
    }
  }
}

// AVX2 has too few registers for the running sums too, and Clang spills them badly.
#if LANES == 8 && defined(__clang__)
enum { HOLDS_SUMS = 0 };
#else
enum { HOLDS_SUMS = 1 };
#endif

// Two slices of a decoded tile times `count` tokens, all in registers.
INLINE void multiply_registers(traits t, vint offset_shift, const group* w, word groups,
                               const int8_group* x, float* sums, int count) {
  vfloat sum[INT_TOKENS][2];
  int steps = 8 / t.halves;
#define EACH_SUM UNROLL for (int i = 0; i < count; i++) UNROLL for (int s = 0; s < 2; s++)
  EACH_SUM sum[i][s] = load(sums + i * PANEL + s * LANES);
  for (word g = 0; g < groups; g++, x++, w += SLICES) {
    UNROLL for (int i = 0; i < count * (int)sizeof *x; i += CACHE_LINE)
        __builtin_prefetch((const char*)(x - g + count * INT8_CHUNK + g * count) + i);
    UNROLL for (int half = 0; half < t.halves; half++) {
      vint dot[INT_TOKENS][2];
      int first = half * steps, paired = 0;
      EACH_SUM dot[i][s] =
          t.range == FLIPPED
              ? (vint)w[s].bias[0]
              : dot_begin(t.range, dot_start(t, offset_shift, x + i * INT8_CHUNK, half));
#ifdef HAS_PAIR_DOT
      paired = count / 2 * 2;
      EACH_SUM if (i < paired && i % 2 == 0)
          dot_pair(&dot[i][s], &dot[i + 1][s], w[s].codes + first, steps,
                   x[i * INT8_CHUNK].codes + first, x[(i + 1) * INT8_CHUNK].codes + first);
#endif
      int run = LANES == 8 && t.range == NARROW ? 2 : 1;
      UNROLL for (int j = first; j < first + steps; j += run) {
        EACH_SUM if (i >= paired) dot[i][s] =
            run == 2 ? dot_two(t.range, dot[i][s], w[s].codes + j, x[i * INT8_CHUNK].codes + j)
                     : dot_step(t.range, dot[i][s], w[s].codes[j],
                                splat_int(x[i * INT8_CHUNK].codes[j]));
      }
      EACH_SUM {
        const int8_group* input = x + i * INT8_CHUNK;
        vint whole = dot_end(t.range, dot[i][s], dot_start(t, offset_shift, input, half));
        float* at = sums + i * PANEL + s * LANES;
        if (HOLDS_SUMS)
          sum[i][s] = add_scaled(t, sum[i][s], whole, w + s, input, half);
        else
          store(at, add_scaled(t, load(at), whole, w + s, input, half));
      }
    }
  }
  EACH_SUM if (HOLDS_SUMS) store(sums + i * PANEL + s * LANES, sum[i][s]);
#undef EACH_SUM
}

INLINE void multiply_tile(traits t, int offset, const group* tile, word groups, const int8_group* x,
                          word tokens, float* sums, lookahead ahead) {
  vint offset_shift = offset_shift_of(offset);
#define TILE(count)                                                             \
  look_ahead(&ahead, 8);                                                        \
  for (int s = 0; s < SLICES; s += 2)                                           \
  multiply_registers(t, offset_shift, tile + s, groups, x + token * INT8_CHUNK, \
                     sums + token * PANEL + s * LANES, count)
  FOR_TOKEN_TILES(INT_TOKENS, TILE)
#undef TILE
}

// Once decoded, formats differ only in these traits, so they share a few compiled bodies.
__attribute__((noinline)) static void multiply_decoded(traits t, const group* tile, word groups,
                                                       const int8_group* x, word tokens,
                                                       float* sums, lookahead ahead) {
#define SHAPE(codes, parts, bias)                                                                 \
  if ((LANES != 8 || t.range == codes) && t.halves == parts && t.biased == bias)                  \
  return multiply_tile((traits){.range = codes, .halves = parts, .biased = bias}, t.offset, tile, \
                       groups, x, tokens, sums, ahead)
  SHAPE(NIBBLE, 1, 0);
  SHAPE(NIBBLE, 1, 1);
  SHAPE(NIBBLE, 2, 0);
  SHAPE(NIBBLE, 2, 1);
#if LANES == 8
  SHAPE(NARROW, 1, 0);
  SHAPE(NARROW, 1, 1);
  SHAPE(NARROW, 2, 0);
  SHAPE(WIDE, 1, 0);
  SHAPE(WIDE, 2, 0);
  SHAPE(FLIPPED, 1, 0);
#endif
#undef SHAPE
}

enum { FEWEST_TO_FLIP = 16 };
// Tiles win from about here on Zen 5. On Arm, where nothing was timed, they have wider products.
enum { MOST_TO_STREAM = LANES == 16 ? 48 : LANES == 8 ? 32 : 4 };

INLINE void multiply_many(format f, traits t, const uint8_t* block, word groups,
                          const int8_group* x, word tokens, float* sums) {
  group tile[INT8_CHUNK][SLICES] __attribute__((aligned(CACHE_LINE)));
  if (LANES == 8 && t.range == WIDE && t.halves == 1 && tokens >= FEWEST_TO_FLIP) t.range = FLIPPED;
  memset(sums, 0, tokens * PANEL * sizeof(float));
  for (word first = 0; first < groups; first += INT8_CHUNK, x += tokens * INT8_CHUNK) {
    word count = smaller(INT8_CHUNK, groups - first);
    for (word at = 0; at < count; at += t.groups, block += t.bytes * PANEL) {
      for (int s = 0; s < SLICES; s += HAS_CODEBOOK(f) ? 2 : 1) {
        slice rows = {block, s * LANES};
        if (HAS_CODEBOOK(f)) {
          for (uint32_t g = 0; g < 8; g++) decode_together(f, rows, 2, g, &tile[at + g][s]);
        } else {
          UNROLL for (int g = 0; g < t.groups; g++) decode(f, rows, g, &tile[at + g][s]);
        }
      }
    }
#if LANES == 8
    // Wide formats have no bias, so its place is free.
    for (word i = 0; t.range == FLIPPED && i < count * SLICES; i++) {
      group* w = &tile[i / SLICES][i % SLICES];
      w->bias[0] = (vfloat)lost_by_flipping(w->codes);
    }
#endif
    lookahead ahead = {block, block + INT8_CHUNK / t.groups * t.bytes * PANEL};
    multiply_decoded(t, tile[0], count, x, tokens, sums, ahead);
  }
}

#define DEFINE_PRODUCT(name, ...)                                                                \
  __attribute__((noinline)) static void multiply_##name(                                         \
      const uint8_t* panel, word panels, word groups, const void* x, word tokens, float* sums) { \
    (void)panels;                                                                                \
    if (tokens == 1 && !HAS_CODEBOOK(name))                                                      \
      multiply_one(name, (traits){__VA_ARGS__}, panel, groups, x, sums);                         \
    else if (tokens <= MOST_TO_STREAM)                                                           \
      multiply_few(name, (traits){__VA_ARGS__}, panel, groups, x, tokens, sums);                 \
    else                                                                                         \
      multiply_many(name, (traits){__VA_ARGS__}, panel, groups, x, tokens, sums);                \
  }
QUANTISED_FORMATS(DEFINE_PRODUCT)
