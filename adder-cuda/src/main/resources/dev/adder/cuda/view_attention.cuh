// Attention without a mask, for heads of 64. Each head of a sequence (one view, or all) has a run
// of tiles. A tile is 128 rows of keys and then 128 of values, in which the 16-byte piece p of row
// r is at place p ^ r % 8: Hopper's tensor cores read that straight from shared memory.
#pragma once
#include "values.cuh"

constexpr int DIMENSIONS = 64, TILE = 128,
              TILE_HALVES = 2 * TILE * DIMENSIONS;  // as in ViewAttention.java
constexpr float SCORE_SCALE = LOG2_E / 8;

INLINE int tile_place(int row, int piece) { return row * DIMENSIONS + 8 * (piece ^ row % 8); }

// Eight lanes take a head of queries, keys or values, and a block a row. `length` rows make a
// sequence, of which `before` lie in earlier chunks.
extern "C" __global__ void prepare_heads(Values grid, uint16_t* tiles, const float* query_weight,
                                         const float* query_bias, const float* key_weight,
                                         const float* key_bias, float epsilon, const float* turns,
                                         int leading, int columns, int view_rows, int before,
                                         int length) {
  int heads = grid.stride / 3 / DIMENSIONS, row = blockIdx.x, piece = threadIdx.x % 8,
      cell = row % view_rows - leading;
  int kind = threadIdx.x / 8 / heads, head = threadIdx.x / 8 % heads;
  uint32_t team = 0xffu << lane_id() / 8 * 8;
  auto team_sum = [&](float value) {
    UNROLL for (int bit = 1; bit < 8; bit *= 2) value += __shfl_xor_sync(team, value, bit);
    return value;
  };
  if (kind == 0 && !query_weight && !turns) return;
  float x[8], a[8], b[8];
  grid.load(row, 8 * threadIdx.x, x);
  if (kind < 2 && query_weight) {
    float sum = 0, squares = 0;
    UNROLL for (float value : x) sum += value;
    float mean = team_sum(sum) / DIMENSIONS;
    UNROLL for (float value : x) squares += (value - mean) * (value - mean);
    float factor = rsqrtf(team_sum(squares) / DIMENSIONS + epsilon);
    load_vector(kind ? key_weight : query_weight, 8 * piece, a),
        load_vector(kind ? key_bias : query_bias, 8 * piece, b);
    UNROLL for (int i = 0; i < 8; i++) x[i] = (x[i] - mean) * factor * a[i] + b[i];
  }
  if (kind < 2 && turns && cell >= 0) {
    int at = 32 * (1 + (piece < 4 ? cell / columns : cell % columns)) + piece % 2 * 8;
    load_vector(turns, at, a), load_vector(turns, at + 16, b);
    UNROLL for (int i = 0; i < 8; i++) x[i] =
        x[i] * a[i] + __shfl_xor_sync(team, x[i], 2) * (piece & 2 ? b[i] : -b[i]);
  }
  if (kind == 0) return grid.store(row, 8 * threadIdx.x, x);
  int sequence = (before + row) / length, position = (before + row) % length;
  uint64_t tile = (uint64_t)(sequence * heads + head) * ceil_div(length, TILE) + position / TILE;
  *(uint4*)(tiles + tile * TILE_HALVES + tile_place((kind - 1) * TILE + position % TILE, piece)) =
      pack_eight(x);
}

// A block's work: blockIdx.x counts its queries, and blockIdx.y sequences and their heads.
struct Queries {
  uint16_t* first;
  const uint16_t* tiles;
  int stride, count, length;

  INLINE Queries(Values grid, const uint16_t* all_tiles, int rows, int keys, int block_rows)
      : stride(grid.stride), length(keys) {
    int heads = stride / 3 / DIMENSIONS;
    first = (uint16_t*)grid.at +
            ((uint64_t)(blockIdx.y / heads) * rows + blockIdx.x * block_rows) * stride +
            blockIdx.y % heads * DIMENSIONS;
    tiles = all_tiles + (uint64_t)blockIdx.y * ceil_div(length, TILE) * TILE_HALVES;
    count = rows - blockIdx.x * block_rows;
  }

  // A lane's pair of dimensions, among the first eight of a row.
  INLINE uint32_t* pairs(int row) const {
    return (uint32_t*)(first + min(row, count - 1) * stride) + lane_id() % 4;
  }
};

#if __CUDA_ARCH__ == 900 && !PLAIN_COPIES
#include "warpgroup_attention.cuh"
#else
constexpr int FLASH_SPAN = PAGE, FLASH_TILES = 2;
#include "flash_warp.cuh"

// 4 warps take FLASH_ROWS queries through the keys, a page at a time.
extern "C" __global__ void __launch_bounds__(128)
    attend_views(Values grid, const uint16_t* tiles, int rows, int length) {
  Queries own(grid, tiles, rows, length, FLASH_ROWS);
  uint16_t *keys = staged + FLASH_ROWS * FLASH_STRIDE, *values = keys + PAGE * FLASH_STRIDE;
  int first = threadIdx.x / 32 * 16 * FLASH_TILES, piece = threadIdx.x % 8;
  auto fetch = [&](uint16_t* to, int start, int kind) {
    UNROLL for (int row = threadIdx.x / 8; row < PAGE; row += 16)
        copy_async(to + row * FLASH_STRIDE + 8 * piece,
                   own.tiles + (uint64_t)(start / TILE) * TILE_HALVES +
                       tile_place(kind * TILE + start % TILE + row, piece));
    commit_copies();
  };
  for (int row = threadIdx.x / 8; row < FLASH_ROWS; row += 16)
    copy_async(staged + row * FLASH_STRIDE + 8 * piece,
               own.first + min(row, own.count - 1) * own.stride + 8 * piece);
  fetch(keys, 0, 0);
  Flash warp;
  for (int start = 0; start < length; start += PAGE) {
    await_copies<0>();
    fetch(values, start, 1);
    warp.score_keys(staged + first * FLASH_STRIDE, keys);
    if (start + PAGE > length)
      UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++)
          UNROLL for (int i = 0; i < PAGE / 4;
                      i++) if (start + i / 2 * 8 + lane_id() % 4 * 2 + i % 2 >= length)
              warp.score(r, i) = 2 * LOWEST;
    await_copies<0>();
    if (start + PAGE < length) fetch(keys, start + PAGE, 0);
    warp.weigh(SCORE_SCALE);
    warp.sum_values(values);
  }
  UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
    float inverse = 1 / lane_sum<1, 4>(warp.total[r]);
    int row = first + 8 * r + lane_id() / 4;
    if (row < own.count)
      UNROLL for (int i = 0; i < DIMENSIONS / 8; i++) own.pairs(row)[4 * i] =
          pack_small(warp.sum(r, 2 * i) * inverse, warp.sum(r, 2 * i + 1) * inverse);
  }
}
#endif
