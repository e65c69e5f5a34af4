// Intel's tile instructions. A row's sums are the same bits whatever other rows its tile holds.
#pragma once
#include "simd.h"

enum { TILE_ROWS = 16 };

// Tiles 0 to 3 hold sums, 4 and 5 the first operands, and 6 and 7 the second.
#define LOAD_TILE(tile, from, stride) \
  __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #tile ::"r"(from), "r"((word)(stride)) : "memory")
#define STREAM_TILE(tile, from, stride)                                                  \
  __asm__ volatile("tileloaddt1 (%0,%1,1), %%tmm" #tile ::"r"(from), "r"((word)(stride)) \
                   : "memor"                                                             \
                     "y")
#define STORE_TILE(tile, to, stride)                                                     \
  __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)" ::"r"(to), "r"((word)(stride)) \
                   : "memor"                                                             \
                     "y")
#define ZERO_TILE(tile) __asm__ volatile("tilezero %%tmm" #tile ::)
#define MULTIPLY_TILES(sums, a, b) \
  __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sums ::)

// Shapes the tiles for up to 32 rows of the first operand.
INLINE void shape_tiles(word rows) {
  struct {
    uint8_t palette[16];
    uint16_t bytes[16];
    uint8_t rows[16];
  } shape = {{1}, {0}, {0}};
  UNROLL for (int tile = 0; tile < 8; tile++) {
    word own = tile >= 6                             ? TILE_ROWS
               : tile == 2 || tile == 3 || tile == 5 ? rows - TILE_ROWS
                                                     : rows;
    shape.bytes[tile] = 64, shape.rows[tile] = own < 1 ? 1 : smaller(own, TILE_ROWS);
  }
  __asm__ volatile("ldtilecfg %0" ::"m"(shape));
}

// Idle tiles need not be saved when threads switch.
INLINE void release_tiles(void) { __asm__ volatile("tilerelease"); }

INLINE void start_sums(const float* earlier, word stride, int two) {
  if (!earlier) {
    ZERO_TILE(0);
    ZERO_TILE(1);
    if (two) ZERO_TILE(2);
    if (two) ZERO_TILE(3);
    return;
  }
  STREAM_TILE(0, earlier, 4 * stride);
  STREAM_TILE(1, earlier + LANES, 4 * stride);
  if (two) STREAM_TILE(2, earlier + TILE_ROWS * stride, 4 * stride);
  if (two) STREAM_TILE(3, earlier + TILE_ROWS * stride + LANES, 4 * stride);
}

INLINE void store_sums(float* sums, word stride, int two) {
  STORE_TILE(0, sums, 4 * stride);
  STORE_TILE(1, sums + LANES, 4 * stride);
  if (two) STORE_TILE(2, sums + TILE_ROWS * stride, 4 * stride);
  if (two) STORE_TILE(3, sums + TILE_ROWS * stride + LANES, 4 * stride);
}

// Adds 32 terms to each of 32 sums, for one or two tiles of rows. The second operand comes in
// pairs.
INLINE void add_products(const uint8_t* rows, word stride, const uint8_t* pairs, word pair_stride,
                         int two) {
  LOAD_TILE(6, pairs, pair_stride);
  if (two)
    STREAM_TILE(4, rows, stride);
  else
    LOAD_TILE(4, rows, stride);
  MULTIPLY_TILES(0, 4, 6);
  LOAD_TILE(7, pairs + 64, pair_stride);
  MULTIPLY_TILES(1, 4, 7);
  if (!two) return;
  STREAM_TILE(5, rows + TILE_ROWS * stride, stride);
  MULTIPLY_TILES(2, 5, 6);
  MULTIPLY_TILES(3, 5, 7);
}
