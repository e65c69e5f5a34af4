// Attention of one row over cached positions, a strip at a time on the tensor cores, for up to 8
// query heads that share a KV head.
#pragma once
#include "heads.cuh"

// A partial result is unnormalised outputs, then the largest score and the total weight.
constexpr int PARTIAL = DIMENSIONS + 4, ITEM_HEADS = least(HEAD_GROUP, SET_HEADS),
              HEAD_SETS = ceil_div(HEAD_GROUP, SET_HEADS);
constexpr int STRIP = 16;  // positions that a warp takes at a time

// Four dimensions of up to MOST partial results, which are `stride` apart, merged into one.
template <int MOST>
struct Merged {
  float4 output = {};
  float peak = LOWEST, total = 0;

  INLINE Merged(const float* partials, int count, int stride, int dimension) {
    float2 tails[MOST];
    UNROLL for (int i = 0; i < MOST; i++) {
      tails[i] =
          i < count ? *(const float2*)(partials + i * stride + DIMENSIONS) : float2{LOWEST, 0};
      peak = fmaxf(peak, tails[i].x);
    }
    UNROLL for (int i = 0; i < MOST; i++) {
      float4 x = i < count ? *(const float4*)(partials + i * stride + dimension) : float4{};
      float weight = power_of_two(tails[i].x - peak);
      output = {output.x + weight * x.x, output.y + weight * x.y, output.z + weight * x.z,
                output.w + weight * x.w};
      total += weight * tails[i].y;
    }
  }
};

// One warp's pass over strips of cached positions. Lane 4g + t works for query head g; sums do not
// care about the order of dimensions, so each lane loads 16 neighbouring bytes at a time.
struct Strips {
  // A strip of wide heads does not fit in registers, so it waits in the L2 cache.
  static constexpr bool HELD = DIMENSIONS <= 128;
  uint4 keys[2][HELD ? DIMENSIONS / 32 : 1] = {}, values[4][HELD ? DIMENSIONS / 64 : 1] = {};
  const uint8_t *key_row, *value_row;
  float output[DIMENSIONS / 16][4] = {}, peak = LOWEST, total = 0;

  static INLINE void prefetch(const uint8_t* rows) {
    for (int at = 128 * lane_id(); at < STRIP * CACHE_ROW; at += 128 * 32)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(rows + at));
  }

  INLINE uint4 key(int half, int c, int lane) const {
    return load_cached(key_row + 8 * half * CACHE_ROW, 32 * c, lane % 4);
  }
  INLINE uint4 value(int i, int c, int lane) const {
    return load_cached(value_row + (i / 2 * 8 + i % 2) * CACHE_ROW, 64 * c, lane / 4);
  }

  INLINE void load_keys(const uint8_t* strip) {
    int lane = lane_id();
    key_row = strip + lane / 4 * CACHE_ROW;
    if (!HELD) return prefetch(strip);
    UNROLL for (int half = 0; half < 2; half++)
        UNROLL for (int c = 0; c < HELD * DIMENSIONS / 32; c++) keys[half][c] = key(half, c, lane);
  }

  INLINE void load_values(const uint8_t* strip) {
    int lane = lane_id();
    value_row = strip + CACHE_VALUES + lane % 4 * 2 * CACHE_ROW;
    if (!HELD) return prefetch(strip + CACHE_VALUES);
    UNROLL for (int i = 0; i < 4; i++) UNROLL for (int c = 0; c < HELD * DIMENSIONS / 64; c++)
        values[i][c] = value(i, c, lane);
  }

  // Returns the weights of the strip's positions from `first` up to `end`, as an operand.
  INLINE uint2 weigh(const uint16_t* queries, float scale, int first, int end) {
    float scores[2][4] = {}, best = peak;
    int lane = lane_id();
    const uint4* own =
        (const uint4*)(queries + min(lane / 4, ITEM_HEADS - 1) * (DIMENSIONS + 32)) + lane % 4;
    UNROLL for (int c = 0; c < DIMENSIONS / 32; c++) {
      uint4 q = own[4 * c];
      UNROLL for (int half = 0; half < 2; half++) {
        uint4 k = HELD ? keys[half][HELD * c] : key(half, c, lane);
        mma(scores[half], {q.x, 0, q.y, 0}, k.x, k.y);
        mma(scores[half], {q.z, 0, q.w, 0}, k.z, k.w);
      }
    }
    float weights[4];
    UNROLL for (int i = 0; i < 4; i++) {
      int position = i / 2 * 8 + lane % 4 * 2 + i % 2;
      weights[i] =
          position >= first && position < end ? capped(scores[i / 2][i % 2] * scale) : 2 * LOWEST;
      best = fmaxf(best, weights[i]);
    }
    best = lane_max<4>(best);
    float shrink = power_of_two(peak - best);
    peak = best, total *= shrink;
    UNROLL for (int k = 0; k < 2; k++) {
      float factor = __shfl_sync(ALL_LANES, shrink, 4 * (lane % 4 * 2 + k));
      UNROLL for (int i = 0; i < DIMENSIONS / 16; i++) output[i][k] *= factor,
          output[i][2 + k] *= factor;
    }
    UNROLL for (int i = 0; i < 4; i++) total += weights[i] = power_of_two(weights[i] - best);
    return {pack_small(weights[0], weights[1]), pack_small(weights[2], weights[3])};
  }

  // The outputs come out transposed: lane 4g + t holds dimensions from 8g, of heads 2t and 2t + 1.
  INLINE void accumulate(uint2 weights) {
    int lane = HELD ? 0 : lane_id();
    UNROLL for (int c = 0; c < DIMENSIONS / 64; c++) {
      uint4 v[4];
      UNROLL for (int k = 0; k < 4; k++) v[k] = HELD ? values[k][HELD * c] : value(k, c, lane);
      UNROLL for (int i = 0; i < 4; i++) {
        auto paired = [&](int k, int selector) {
          return __byte_perm(part(v[k], i), part(v[k + 1], i), selector);
        };
        mma(output[4 * c + i],
            {paired(0, 0x5410), paired(0, 0x7632), paired(2, 0x5410), paired(2, 0x7632)}, weights.x,
            weights.y);
      }
    }
  }

  // Stores the partial results of HEADS heads, from `first`.
  template <int HEADS = ITEM_HEADS>
  INLINE void store(float* partials, int first = 0) const {
    int lane = lane_id();
    float all = lane_sum<1, 4>(total);
    if ((uint32_t)(lane / 4 - first) < HEADS && lane % 4 == 0)
      *(float2*)(partials + (lane / 4 - first) * PARTIAL + DIMENSIONS) = {peak, all};
    UNROLL for (int k = 0; k < 2; k++) {
      uint32_t head = lane % 4 * 2 + k - first;
      float* to = partials + head * PARTIAL + lane / 4 * 8;
      UNROLL for (int i = 0; i < DIMENSIONS / 16; i += 2) if (head < HEADS) *
          (float4*)(to + i / 4 * 64 + i % 4 * 2) = {output[i][k], output[i][2 + k],
                                                    output[i + 1][k], output[i + 1][2 + k]};
    }
  }
};
