// Flash attention for one sequence's part of a chunk. A block of 4 warps takes one query head of
// FLASH_ROWS rows through the pages that they see, loading values while it scores keys, and the
// next keys while it sums values.
#pragma once
#include "fragments.cuh"
#include "heads.cuh"

constexpr int FLASH_TILES = DIMENSIONS <= 128 ? 2 : 1, FLASH_ROWS = 64 * FLASH_TILES,
              FLASH_STRIDE = DIMENSIONS + 8;

INLINE void fetch_page(uint16_t* to, const uint8_t* rows) {
  UNROLL for (int pass = 0; pass < PAGE * DIMENSIONS / 8 / 128; pass++) {
    int i = pass * 128 + threadIdx.x, position = i / (DIMENSIONS / 8),
        dimension = i % (DIMENSIONS / 8) * 8;
    uint16_t* at = to + position * FLASH_STRIDE + dimension;
    if (CACHE_BITS < 16)
      *(uint4*)at = load_cached(rows + position * CACHE_ROW, 0, dimension / 8);
    else
      copy_async(at, rows + position * CACHE_ROW + 2 * dimension);
  }
  commit_copies();
}

// One warp's rows. Index r counts eight rows at a time; lane 4g + t holds row 8r + g.
struct Flash {
  float output[FLASH_TILES][DIMENSIONS / 8][4] = {}, scores[FLASH_TILES][PAGE / 8][4];
  float peak[2 * FLASH_TILES], total[2 * FLASH_TILES] = {};

  INLINE Flash() { UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) peak[r] = LOWEST; }

  INLINE float& score(int r, int i) { return scores[r / 2][i / 2][r % 2 * 2 + i % 2]; }
  INLINE float& sum(int r, int i) { return output[r / 2][i / 2][r % 2 * 2 + i % 2]; }

  INLINE void score_keys(const uint16_t* queries, const uint16_t* keys) {
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) UNROLL for (int i = 0; i < PAGE / 4; i++)
        score(r, i) = 0;
    UNROLL for (int d = 0; d < DIMENSIONS; d += 16) {
      uint4 q[FLASH_TILES];
      UNROLL for (int t = 0; t < FLASH_TILES; t++) q[t] =
          load_left(queries + 16 * t * FLASH_STRIDE + d, FLASH_STRIDE);
      UNROLL for (int j = 0; j < PAGE / 16; j++) {
        uint4 k = load_right(keys + 16 * j * FLASH_STRIDE + d, FLASH_STRIDE);
        UNROLL for (int t = 0; t < FLASH_TILES; t++) mma(scores[t][2 * j], q[t], k.x, k.y),
            mma(scores[t][2 * j + 1], q[t], k.z, k.w);
      }
    }
  }

  // The warp's first row is `ahead` positions past the page's first.
  INLINE void mask(int ahead, int window) {
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
      UNROLL for (int i = 0; i < PAGE / 4; i++) {
        int distance = ahead + 8 * r + lane_id() / 4 - (i / 2 * 8 + lane_id() % 4 * 2 + i % 2);
        if ((uint32_t)distance >= (uint32_t)window) score(r, i) = 2 * LOWEST;
      }
    }
  }

  INLINE void weigh(float scale) {
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
      float best = peak[r];
      UNROLL for (int i = 0; i < PAGE / 4; i++) best = fmaxf(best, score(r, i));
      best = lane_max<4>(best);
      float shrink = power_of_two((peak[r] - best) * scale), shift = -best * scale;
      peak[r] = best, total[r] *= shrink;
      UNROLL for (int i = 0; i < DIMENSIONS / 4; i++) sum(r, i) *= shrink;
      UNROLL for (int i = 0; i < PAGE / 4; i++) total[r] += score(r, i) =
          power_of_two(fmaf(score(r, i), scale, shift));
    }
  }

  INLINE void sum_values(const uint16_t* values) {
    UNROLL for (int j = 0; j < PAGE / 16; j++) {
      uint4 p[FLASH_TILES];
      UNROLL for (int t = 0; t < FLASH_TILES; t++) {
        const float *a = scores[t][2 * j], *b = scores[t][2 * j + 1];
        p[t] = {pack_small(a[0], a[1]), pack_small(a[2], a[3]), pack_small(b[0], b[1]),
                pack_small(b[2], b[3])};
      }
      UNROLL for (int d = 0; d < DIMENSIONS / 16; d++) {
        uint4 v = load_right_transposed(values + 16 * j * FLASH_STRIDE + 16 * d, FLASH_STRIDE);
        UNROLL for (int t = 0; t < FLASH_TILES; t++) mma(output[t][2 * d], p[t], v.x, v.y),
            mma(output[t][2 * d + 1], p[t], v.z, v.w);
      }
    }
  }
};

extern "C" __global__ void __launch_bounds__(128)
    flash(const uint16_t* queries, uint16_t* outputs, uint8_t* const* pages, int rows,
          int first_position, int slot, int window, float scale) {
  constexpr int WIDTH = QUERY_HEADS * HEAD_SIZE, STRIDE = round_up(WIDTH, 32);
  uint16_t *keys = staged + FLASH_ROWS * FLASH_STRIDE, *values = keys + PAGE * FLASH_STRIDE;
  // The last rows see the most, so they start first.
  int head = blockIdx.x, first_row = (gridDim.y - 1 - blockIdx.y) * FLASH_ROWS,
      own = threadIdx.x / 32 * 16 * FLASH_TILES;
  int position = first_position + first_row,
      end = first_position + min(rows, first_row + FLASH_ROWS);
  for (int i = threadIdx.x; i < FLASH_ROWS * DIMENSIONS / 8; i += 128) {
    int row = i / (DIMENSIONS / 8), dimension = i % (DIMENSIONS / 8) * 8;
    const uint16_t* from =
        queries + (uint64_t)min(first_row + row, rows - 1) * STRIDE + head * HEAD_SIZE + dimension;
    uint16_t* to = staged + row * FLASH_STRIDE + dimension;
    if (HEAD_SIZE == DIMENSIONS)
      copy_async(to, from);
    else
      for (int k = 0; k < 8; k++) to[k] = dimension + k < HEAD_SIZE ? from[k] : 0;
  }
  int start = max(0, position + 1 - window) / PAGE * PAGE;
  const uint8_t* page = cached_key(pages, slot, head / HEAD_GROUP, start);
  fetch_page(keys, page);
  Flash warp;
  for (; start < end; start += PAGE) {
    await_copies<0>();
    fetch_page(values, page + CACHE_VALUES);
    if (start + PAGE < end) page = cached_key(pages, slot, head / HEAD_GROUP, start + PAGE);
    warp.score_keys(staged + own * FLASH_STRIDE, keys);
    int ahead = position + own - start;
    if (ahead < PAGE || ahead + 16 * FLASH_TILES > window) warp.mask(ahead, window);
    await_copies<0>();
    if (start + PAGE < end) fetch_page(keys, page);
    warp.weigh(scale * LOG2_E);
    warp.sum_values(values);
  }
  UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
    float inverse = 1 / lane_sum<1, 4>(warp.total[r]);
    int row = first_row + own + 8 * r + lane_id() / 4;
    if (row >= rows) continue;
    uint32_t* to = (uint32_t*)(outputs + (uint64_t)row * STRIDE + head * HEAD_SIZE);
    UNROLL for (int i = 0; i < DIMENSIONS / 8; i++) if (8 * i + lane_id() % 4 * 2 < HEAD_SIZE)
        to[4 * i + lane_id() % 4] =
            pack_small(warp.sum(r, 2 * i) * inverse, warp.sum(r, 2 * i + 1) * inverse);
    for (int i = WIDTH / 2 + lane_id() % 4; head == 0 && i < STRIDE / 2; i += 4) to[i] = 0;
  }
}
