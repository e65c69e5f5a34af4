// Flash attention on one warp, for FLASH_TILES tiles of 16 rows, FLASH_SPAN positions at a time,
// and heads of DIMENSIONS.
#pragma once
#include "fragments.cuh"

constexpr int FLASH_ROWS = 64 * FLASH_TILES, FLASH_STRIDE = DIMENSIONS + 8;
// As many as registers hold.
constexpr int FLASH_OUTPUTS = DIMENSIONS % 192 == 0 ? 192 : least(DIMENSIONS, 256);

// One warp's rows. Index r counts eight rows at a time; lane 4g + t holds row 8r + g.
struct Flash {
  float output[FLASH_TILES][FLASH_OUTPUTS / 8][4] = {}, scores[FLASH_TILES][FLASH_SPAN / 8][4];
  float peak[2 * FLASH_TILES], total[2 * FLASH_TILES] = {};

  INLINE Flash() { UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) peak[r] = LOWEST; }

  INLINE float& score(int r, int i) { return scores[r / 2][i / 2][r % 2 * 2 + i % 2]; }
  INLINE float& sum(int r, int i) { return output[r / 2][i / 2][r % 2 * 2 + i % 2]; }

  INLINE void score_keys(const uint16_t* queries, const uint16_t* keys) {
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) UNROLL for (int i = 0; i < FLASH_SPAN / 4; i++)
        score(r, i) = 0;
    UNROLL for (int d = 0; d < DIMENSIONS; d += 16) {
      uint4 q[FLASH_TILES];
      UNROLL for (int t = 0; t < FLASH_TILES; t++) q[t] =
          load_left(queries + 16 * t * FLASH_STRIDE + d, FLASH_STRIDE);
      UNROLL for (int j = 0; j < FLASH_SPAN / 16; j++) {
        uint4 k = load_right(keys + 16 * j * FLASH_STRIDE + d, FLASH_STRIDE);
        UNROLL for (int t = 0; t < FLASH_TILES; t++) mma(scores[t][2 * j], q[t], k.x, k.y),
            mma(scores[t][2 * j + 1], q[t], k.z, k.w);
      }
    }
  }

  // The warp's first row is `ahead` positions past the span's first. Each of a lane's rows also
  // sees its lead of later positions.
  INLINE void mask(int ahead, int window, const int* leads) {
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
      UNROLL for (int i = 0; i < FLASH_SPAN / 4; i++) {
        int distance = ahead + 8 * r + lane_id() / 4 - (i / 2 * 8 + lane_id() % 4 * 2 + i % 2);
        if ((uint32_t)(distance + leads[r]) >= (uint32_t)window + leads[r])
          score(r, i) = 2 * LOWEST;
      }
    }
  }

  INLINE void weigh(float scale) {
    UNROLL for (int r = 0; r < 2 * FLASH_TILES; r++) {
      float best = peak[r];
      UNROLL for (int i = 0; i < FLASH_SPAN / 4; i++) best = fmaxf(best, score(r, i));
      best = lane_max<4>(best);
      float shrink = power_of_two((peak[r] - best) * scale), shift = -best * scale;
      peak[r] = best, total[r] *= shrink;
      UNROLL for (int i = 0; i < FLASH_OUTPUTS / 4; i++) sum(r, i) *= shrink;
      UNROLL for (int i = 0; i < FLASH_SPAN / 4; i++) total[r] += score(r, i) =
          power_of_two(fmaf(score(r, i), scale, shift));
    }
  }

  INLINE void sum_values(const uint16_t* values, int stride = FLASH_STRIDE) {
    UNROLL for (int j = 0; j < FLASH_SPAN / 16; j++) {
      uint4 p[FLASH_TILES];
      UNROLL for (int t = 0; t < FLASH_TILES; t++) {
        const float *a = scores[t][2 * j], *b = scores[t][2 * j + 1];
        p[t] = {pack_small(a[0], a[1]), pack_small(a[2], a[3]), pack_small(b[0], b[1]),
                pack_small(b[2], b[3])};
      }
      UNROLL for (int d = 0; d < FLASH_OUTPUTS / 16; d++) {
        uint4 v = load_right_transposed(values + 16 * j * stride + 16 * d, stride);
        UNROLL for (int t = 0; t < FLASH_TILES; t++) mma(output[t][2 * d], p[t], v.x, v.y),
            mma(output[t][2 * d + 1], p[t], v.z, v.w);
      }
    }
  }
};
