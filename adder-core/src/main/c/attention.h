// Flash attention over the pages that cache.h describes; both products share one kernel. The
// softmax is brought up to date after each page, which makes a query's result independent of the
// queries beside it.
#pragma once
#include "paired_attention.h"
#include "cache.h"

enum { QUERY_TILE = ATTENTION_VECTORS == 2 ? 6 : 4 };

typedef struct {
  ATTENTION_SHAPE_FIELDS;
} attention_shape;

INLINE vfloat load_cached(format type, const uint8_t* from, word index) {
  const void* at = from + index * element_bytes(type);
  return type == F32 ? load(at) : type == F16 ? load_f16(at) : load_bf16(at);
}

// c[rows][vectors] = a[rows][depth] * cached[depth][vectors], or `adds` that to it; a and c have
// the same row stride. Meanwhile as many bytes are fetched from `ahead`, in order.
INLINE void cached_tile(format type, const uint8_t* ahead, const float* a, const uint8_t* cached,
                        word cached_stride, word depth, float* c, word stride, int adds, int rows,
                        int vectors) {
  vfloat sum[QUERY_TILE][ATTENTION_VECTORS];
#define EACH_SUM UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
  EACH_SUM sum[r][v] = adds ? load(c + r * stride + v * LANES) : (vfloat){0};
  _Pragma("GCC unroll 4") for (word k = 0; k < depth;
                               k++, cached += cached_stride * element_bytes(type)) {
    word bytes = vectors * LANES * element_bytes(type);
    UNROLL for (int i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch(ahead + k * bytes + i, 0, 1);
    EACH_SUM sum[r][v] =
        fused(splat(a[r * stride + k]), load_cached(type, cached, v * LANES), sum[r][v]);
  }
  EACH_SUM store(c + r * stride + v * LANES, sum[r][v]);
#undef EACH_SUM
}

INLINE void cached_rows(format type, const uint8_t* ahead, const float* a, const uint8_t* cached,
                        word width, word used, word depth, float* c, word stride, int adds,
                        int rows) {
  word i = 0;
  for (; i + ATTENTION_VECTORS * LANES <= used; i += ATTENTION_VECTORS * LANES)
    cached_tile(type, ahead + i * depth * element_bytes(type), a, cached + i * element_bytes(type),
                width, depth, c + i, stride, adds, rows, ATTENTION_VECTORS);
  for (; i < used; i += LANES)
    cached_tile(type, ahead + i * depth * element_bytes(type), a, cached + i * element_bytes(type),
                width, depth, c + i, stride, adds, rows, 1);
}

// Only the first `used` of the cached columns are multiplied.
__attribute__((noinline)) static void cached_product(format type, const uint8_t* ahead,
                                                     const float* a, const uint8_t* cached,
                                                     word width, word used, word depth, float* c,
                                                     word stride, int adds, word rows) {
#define CASE(t, n)                               \
  if (n <= QUERY_TILE && type == t && rows == n) \
    return cached_rows(t, ahead, a, cached, width, used, depth, c, stride, adds, n);
#define CASES(t) CASE(t, 6) CASE(t, 5) CASE(t, 4) CASE(t, 3) CASE(t, 2) CASE(t, 1)
  CASES(F16) CASES(BF16) CASES(F32)
#undef CASES
#undef CASE
}

#define NO_PEAK -1e30f

typedef struct {
  float peak;
  vfloat total;
} running_softmax;

// Turns the first `used` of a page's scores into weights, which are zero outside [first, end), and
// rescales what came before.
INLINE void weigh_page(float* scores, word used, word first, word end, running_softmax* softmax,
                       float* output, word width) {
  vfloat peaks = splat(softmax->peak);
  for (word i = 0; i < used; i += LANES) {
    vint position = lane_numbers() + (int32_t)i;
    if (i < first || i + LANES > end)
      store(scores + i, choose((position >= (int32_t)first) & (position < (int32_t)end),
                               load(scores + i), splat(-3e38f)));
    peaks = maximum(peaks, load(scores + i));
  }
  float peak = max_lanes(peaks);
  vfloat total = softmax->total;
  if (peak != softmax->peak && softmax->peak != NO_PEAK) {
    vfloat shrink = exponential(splat(softmax->peak - peak));
    for (word i = 0; i < width; i += LANES) store(output + i, load(output + i) * shrink);
    total *= shrink;
  }
  for (word i = 0; i < used; i += LANES) {
    vfloat relative = load(scores + i) - peak;
    // Dropping weights under e^-60 keeps slow subnormal products out of the next kernel.
    vfloat weight = choose(relative > -60, exponential(relative), (vfloat){0});
    total += weight;
    store(scores + i, weight);
  }
  *softmax = (running_softmax){peak, total};
}

INLINE void copy_scaled(const float* from, word count, float scale, float* to) {
  word i = 0;
  for (; i + LANES <= count; i += LANES) store(to + i, load(from + i) * scale);
  for (; i < count; i++) to[i] = from[i] * scale;
}

// Adds a head's biases to a page's scores, as AttentionShape.java lays them out.
INLINE void add_biases(const attention_shape* shape, word head, word distance, float* scores) {
  word far = shape->reach + PAGE;
  const float* biases = (const float*)shape->biases + head * (2 * far + 1) + far +
                        (distance < -far ? -far : smaller(distance, shape->reach));
  for (int i = 0; i < PAGE; i += LANES) store(scores + i, load(scores + i) + load(biases + i));
}

// Bends scores towards a cap, as Scoring.java says.
INLINE void cap_scores(float cap, float* scores, word used) {
  for (word i = 0; i < used; i += LANES)
    store(scores + i, 2 * cap / (1 + exponential(load(scores + i) * (-2 / cap))) - cap);
}

// Attends for `heads` neighbouring query heads of `tokens` consecutive positions, all of one KV
// head, which lies `offset` bytes into each of `pages`. With a `length`, each also looks
// ahead, in a sequence of that length.
static void attend(const attention_shape* shape, const float* queries, float* outputs, word heads,
                   word tokens, word position, const uint8_t* const* pages, word offset,
                   word length, word first_head) {
  const float* sinks = (const float*)shape->sinks;
  format stored = (format)shape->type, type = is_rounded(stored) ? F32 : stored;
  word size = shape->head_size, width = padded_head(stored, size), count = heads * tokens;
  word stride = width > PAGE ? width : PAGE;
  float q[count * stride] __attribute__((aligned(64)));
  float out[count * stride] __attribute__((aligned(64)));
  float scores[(is_paired(stored, width) ? count : QUERY_TILE) * stride]
      __attribute__((aligned(64)));
  float widened[is_rounded(stored) ? 2 * PAGE * width : 1] __attribute__((aligned(64)));
  running_softmax softmax[MAX_QUERIES];
  word firsts[MAX_QUERIES] = {0}, ends[MAX_QUERIES] = {0}, head[MAX_QUERIES], token[MAX_QUERIES];
  float scale = float_from_bits(shape->scale_bits), cap = float_from_bits(shape->cap_bits);
  memset(out, 0, sizeof out);
  for (word i = 0; i < count; i++) {
    head[i] = (int)i % (int)heads, token[i] = (int)i / (int)heads;
    const float* query = queries + token[i] * shape->query_stride + head[i] * size;
    copy_scaled(query, size, scale, q + i * stride);
    if (stored == Q4_0) mix_head(q + i * stride, size);
    softmax[i] = (running_softmax){NO_PEAK, {0}};
    if (sinks) softmax[i] = (running_softmax){sinks[first_head + head[i]], {1}};
    word own = position + token[i];
    firsts[i] = own + 1 - smaller(shape->window, own + 1);
    ends[i] = length ? smaller(length, own + shape->window) : own + 1;
  }
  if (is_paired(stored, width)) start_paired(q, count, size, width, stride);
  for (word start = firsts[0] / PAGE * PAGE; start < ends[count - 1]; start += PAGE) {
    const uint8_t* keys = pages[start / PAGE] + offset;
    if (stored == Q8_0) widen_page(Q8_0, keys, width, widened);
    if (stored == Q4_0) widen_page(Q4_0, keys, width, widened);
    if (is_rounded(stored)) keys = (const uint8_t*)widened;
    const uint8_t* values = keys + PAGE * width * element_bytes(type);
    int more = !is_rounded(stored) && start + PAGE < ends[count - 1];
    const uint8_t* next = more ? pages[start / PAGE + 1] + offset : keys;
    if (is_paired(stored, width)) {
      lookahead ahead = {next, more ? next + 4 * PAGE * width : next};
      paired_product(q, keys, PAGE, width, scores, stride, count, 0, &ahead);
      for (word i = 0; i < count; i++) {
        if (shape->biases)
          add_biases(shape, first_head + head[i], start - position - token[i], scores + i * stride);
        if (cap > 0) cap_scores(cap, scores + i * stride, PAGE);
        weigh_page(scores + i * stride, PAGE, firsts[i] - start, ends[i] - start, softmax + i,
                   out + i * stride, width);
        narrow_row(scores + i * stride, PAGE);
      }
      paired_product(scores, values, width, PAGE, out, stride, count, 1, &ahead);
      continue;
    }
    for (word first = 0; first < count; first += QUERY_TILE) {
      word rows = smaller(QUERY_TILE, count - first),
           depth = smaller(PAGE, ends[first + rows - 1] - start);
      if (depth <= 0) continue;
      word used = (depth + 15) / 16 * 16;
      cached_product(type, values, q + first * stride, keys, PAGE, used, size, scores, stride, 0,
                     rows);
      for (word r = 0, i = first; r < rows; r++, i++) {
        if (shape->biases)
          add_biases(shape, first_head + head[i], start - position - token[i], scores + r * stride);
        if (cap > 0) cap_scores(cap, scores + r * stride, used);
        weigh_page(scores + r * stride, used, firsts[i] - start, ends[i] - start, softmax + i,
                   out + i * stride, width);
      }
      cached_product(type, next, scores, values, width, width, depth, out + first * stride, stride,
                     1, rows);
    }
  }
  if (is_paired(stored, width)) release_tiles();
  for (word i = 0; i < count; i++) {
    float* output = outputs + token[i] * shape->output_stride + head[i] * size;
    copy_scaled(out + i * stride, size, 1 / sum_lanes(softmax[i].total), output);
    if (stored == Q4_0) mix_head(output, size);
  }
}
