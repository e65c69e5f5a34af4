// Attention's two products in BF16, for the cache that cache.h calls paired.
#pragma once
#include "panel.h"

#ifdef __AVX512BF16__
#ifdef __AMX_BF16__
#include "amx.h"
#else
#define shape_tiles(rows) (void)(rows)
#define release_tiles() (void)0
#endif

// Rounds a row to BF16 in place.
INLINE void narrow_row(float* row, word count) {
  for (word i = 0; i < count; i += GROUP)
    ((__m512i*)row)[i / GROUP] = (__m512i)_mm512_cvtne2ps_pbh(load(row + i + LANES), load(row + i));
}

INLINE void start_paired(float* queries, word count, word size, word width, word stride) {
  shape_tiles(count);
  for (float* query = queries; query < queries + count * stride; query += stride) {
    memset(query + size, 0, (width - size) * sizeof(float));
    narrow_row(query, width);
  }
}

#ifdef __AMX_BF16__
// c[rows][width] (+)= a[rows][depth] * pairs[depth / 2][width][2], where a's rows were narrowed.
INLINE void paired_product(const float* a, const uint8_t* pairs, word width, word depth, float* c,
                           word stride, word rows, int adds, lookahead* ahead) {
  int two = rows > TILE_ROWS;
  for (word i = 0; i < width; i += GROUP) {
    start_sums(adds ? c + i : NULL, stride, two);
    for (word k = 0; k < depth; k += GROUP) {
      add_products((const uint8_t*)a + 2 * k, 4 * stride, pairs + 2 * k * width + 4 * i, 4 * width,
                   two);
      look_ahead(ahead, 2 * GROUP * GROUP / CACHE_LINE);
    }
    store_sums(c + i, stride, two);
  }
}
#else
enum { PAIRED_ROWS = 6, PAIRED_VECTORS = 4 };

INLINE void paired_tile(const float* a, const uint8_t* pairs, word width, word depth, float* c,
                        word stride, int adds, int rows, int vectors) {
  vfloat sum[PAIRED_ROWS][PAIRED_VECTORS];
#define EACH_SUM UNROLL for (int r = 0; r < rows; r++) UNROLL for (int v = 0; v < vectors; v++)
  EACH_SUM sum[r][v] = adds ? load(c + r * stride + v * LANES) : (vfloat){0};
  _Pragma("GCC unroll 2") for (word k = 0; k < depth / 2; k++, pairs += 4 * width) {
    vuint cached[PAIRED_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) cached[v] =
        (vuint)load((const float*)pairs + LANES * v);
    EACH_SUM sum[r][v] = dot_bf16(sum[r][v], cached[v], (vint)_mm512_set1_ps(a[r * stride + k]));
  }
  EACH_SUM store(c + r * stride + v * LANES, sum[r][v]);
#undef EACH_SUM
}

// The same without tiles.
__attribute__((noinline)) static void paired_product(const float* a, const uint8_t* pairs,
                                                     word width, word depth, float* c, word stride,
                                                     word tokens, int adds, lookahead* ahead) {
  for (word i = 0; i < width; i += PAIRED_VECTORS * LANES) {
    look_ahead(ahead, 2 * depth * PAIRED_VECTORS * LANES / CACHE_LINE);
    for (word row = 0, rows; row < tokens; row += rows) {
      rows = tokens - row == PAIRED_ROWS + 2 ? 4 : smaller(PAIRED_ROWS, tokens - row);
#define TILE(n, vectors)                                                                         \
  paired_tile(a + row * stride, pairs + 4 * i, width, depth, c + row * stride + i, stride, adds, \
              n, vectors)
#define CASE(n) \
  if (rows == n) width - i < PAIRED_VECTORS* LANES ? TILE(n, 2) : TILE(n, PAIRED_VECTORS);
      CASE(6) CASE(5) CASE(4) CASE(3) CASE(2) CASE(1)
#undef CASE
#undef TILE
    }
  }
}
#endif
#else
// No cache is paired, so these are never reached.
#define narrow_row(...) __builtin_unreachable()
#define start_paired(...) __builtin_unreachable()
#define paired_product(a, pairs, width, depth, c, stride, rows, adds, ahead) (void)(ahead)
#define release_tiles() __builtin_unreachable()
#endif
