// Attention's two products on tiles, for the cache that cache.h calls paired.
#pragma once
#include "panel.h"

#ifdef __AMX_BF16__
#include "amx.h"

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
// No cache is paired, so these are never reached.
#define narrow_row(...) __builtin_unreachable()
#define start_paired(...) __builtin_unreachable()
#define paired_product(a, pairs, width, depth, c, stride, rows, adds, ahead) (void)(ahead)
#define release_tiles() __builtin_unreachable()
#endif
