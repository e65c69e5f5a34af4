// One attention head at a time, by one warp, and the cache that keys and values go to. For each KV
// slot and head, a page holds 64 rows of keys and then 64 of values. A row is padded to a multiple
// of 64 dimensions, and holds halves; or by CACHE_BITS, signed bytes and then an FP32 scale for
// each 32, or offset nibbles and F16 scales. Nibbles are of a mixed head, as in CacheRounding.java.
#pragma once
#include "common.cuh"

constexpr int DIMENSIONS = round_up(HEAD_SIZE, 64), HEAD_GROUP = QUERY_HEADS / KEY_HEADS;
constexpr int CACHE_ROW = CACHE_BITS == 16 ? 2 * DIMENSIONS : DIMENSIONS / 8 * 9 * CACHE_BITS / 8;
constexpr int CACHE_VALUES = PAGE * CACHE_ROW, CACHE_HEAD = 2 * CACHE_VALUES;

// A table has PAGE_PARTS addresses for each page: its global part, and then any window part. A slot
// is named by where it starts in its part, in units of 256 bytes, and by which part that is.
INLINE uint8_t* cached_key(uint8_t* const* pages, uint32_t slot, int head, int position) {
  return pages[position / PAGE * PAGE_PARTS + slot % PAGE_PARTS] +
         (uint64_t)(slot / PAGE_PARTS) * 256 + head * CACHE_HEAD + position % PAGE * CACHE_ROW;
}

// Eight neighbouring dimensions as halves: those that are `eights` on from a multiple of 32.
INLINE uint4 load_cached(const uint8_t* row, int from, uint32_t eights) {
  // Only the megakernel reads what other blocks of the same launch wrote, and so must pass L1 by.
#ifdef WARPS
  if (CACHE_BITS == 16) return __ldcg((const uint4*)row + eights + from / 8);
#else
  if (CACHE_BITS == 16) return __ldcs((const uint4*)row + eights + from / 8);
#endif
  if (CACHE_BITS == 4) {
    uint32_t nibbles = __ldcg((const uint32_t*)row + eights + from / 8);
    float scale =
              from_f16(__ldcg((const uint16_t*)(row + DIMENSIONS / 2) + eights / 4 + from / 32)),
          x[8];
    UNROLL for (int i = 0; i < 8; i++) x[i] =
        (__uint_as_float(nibbles >> 4 * i & 15 | 0x4b000000) - 8388616.f) * scale;
    return pack_eight(x);
  }
  uint2 bytes = __ldcg((const uint2*)row + eights + from / 8);
  float scale = __ldcg((const float*)(row + DIMENSIONS) + eights / 4 + from / 32), x[8];
  UNROLL for (int i = 0; i < 8; i++) x[i] =
      (int8_t)((i < 4 ? bytes.x : bytes.y) >> i % 4 * 8) * scale;
  return pack_eight(x);
}

// Stores a head that is in shared memory.
INLINE void store_cached(uint8_t* row, const float* head) {
  UNROLL for (int i = lane_id(); i < DIMENSIONS; i += 32) {
    if (CACHE_BITS == 4) {
      float high = lane_max(head[i]), low = lane_max(-head[i]);
      uint16_t bits = pack_f16(fminf(fmaxf((high > low ? -high : low) / 8, -65504), 65504), 0);
      int code = 8 + __float2int_rn(
                         fminf(fmaxf(from_f16(bits) == 0 ? 0 : head[i] / from_f16(bits), -8), 7));
      code |= __shfl_down_sync(ALL_LANES, code, 1) << 4;
      if (i % 2 == 0) row[i / 2] = code;
      if (lane_id() == 0) ((uint16_t*)(row + DIMENSIONS / 2))[i / 32] = bits;
    } else if (CACHE_BITS == 8) {
      float peak = lane_max(fabsf(head[i]));
      ((int8_t*)row)[i] = __float2int_rn(peak > 1e-30f ? head[i] * (127 / peak) : 0);
      if (lane_id() == 0) ((float*)(row + DIMENSIONS))[i / 32] = peak / 127;
    } else {
      ((uint16_t*)row)[i] = to_half(head[i]);
    }
  }
}

// A head as the pairs of dimensions that a rotary embedding turns together.
struct Head {
  static constexpr int PAIRS = DIMENSIONS / 64;
  float x[2 * PAIRS];

  static INLINE int pair(int i) { return lane_id() + i / 2 * 32; }
  static INLINE bool present(int i) { return pair(i) < HEAD_SIZE / 2; }

  static INLINE int dimension(int i) {
    return ROTARY_INTERLEAVED || pair(i) >= ROTARY_PAIRS ? 2 * pair(i) + i % 2
                                                         : pair(i) + i % 2 * ROTARY_PAIRS;
  }

  INLINE void normalise(const float* weight, float epsilon) {
    float squares = 0;
    UNROLL for (int i = 0; i < 2 * PAIRS; i++) squares += x[i] * x[i];
    float factor = rsqrtf(lane_sum(squares) / HEAD_SIZE + epsilon);
    UNROLL for (int i = 0; i < 2 * PAIRS; i++) x[i] =
        present(i) ? x[i] * factor * weight[dimension(i)] : 0;
  }

  INLINE void rotate(const float2* turns) {
    UNROLL for (int i = 0; i < 2 * PAIRS; i += 2) {
      if (pair(i) >= ROTARY_PAIRS) continue;
      float2 turn = turns[pair(i)];
      float first = x[i];
      x[i] = first * turn.x - x[i + 1] * turn.y;
      x[i + 1] = x[i + 1] * turn.x + first * turn.y;
    }
  }

  // For a query, as Scoring.java says.
  INLINE void sharpen(int position) {
    if (SCORE_GROWTH == 0) return;
    float factor = 1 + SCORE_GROWTH * log1pf(position / SCORE_PERIOD);
    UNROLL for (int i = 0; i < 2 * PAIRS; i++) x[i] *= factor;
  }

  // Before and after a 4-bit cache: the Hadamard rotation, which is its own inverse.
  INLINE void mix() {
    constexpr int SPAN = HEAD_SIZE & -HEAD_SIZE;
    if (CACHE_BITS != 4) return;
    auto butterfly = [](float& a, float& b) {
      float sum = a + b;
      b = a - b, a = sum;
    };
    UNROLL for (int i = 0; i < 2 * PAIRS; i += 2) butterfly(x[i], x[i + 1]);
    UNROLL for (int bit = 1; bit < SPAN / 2; bit *= 2) {
      UNROLL for (int i = 0; i < 2 * PAIRS; i++) {
        if (bit < 32)
          x[i] = __shfl_xor_sync(ALL_LANES, x[i], bit) + (lane_id() & bit ? -x[i] : x[i]);
        else if (!(i & bit / 16))
          butterfly(x[i], x[(i + bit / 16) % (2 * PAIRS)]);
      }
    }
    UNROLL for (int i = 0; i < 2 * PAIRS; i++) x[i] *= rsqrtf(SPAN);
  }

  INLINE void store(float* to) const {
    UNROLL for (int i = 0; i < 2 * PAIRS; i++) to[dimension(i)] = x[i];
    __syncwarp();
  }
};

// Takes and gives a score as an exponent of two.
INLINE float capped(float score) {
  if constexpr (SCORE_CAP > 0) return SCORE_CAP * LOG2_E * tanhf(score / (SCORE_CAP * LOG2_E));
  return score;
}

// What a head's sink adds to the total of a softmax whose largest exponent of two is `peak`.
INLINE float sunk(const float* sinks, int head, float peak) {
  return SINKS ? power_of_two(sinks[head] * LOG2_E - peak) : 0;
}

// The cosine and sine of one pair at one position. The magnitude follows the frequencies.
INLINE float2 turn_of(const float* frequencies, int pair, int position) {
  float sine, cosine;
  sincosf(position * frequencies[pair], &sine, &cosine);
  return {cosine * frequencies[ROTARY_PAIRS], sine * frequencies[ROTARY_PAIRS]};
}

// What a row's pair turns by. Each pair's axis follows the magnitude.
INLINE int coordinate_of(const float* frequencies, int pair, const int2* rows, const int4* places,
                         int row) {
  if (!ROTARY_AXES) return rows[row].y;
  float axis = frequencies[ROTARY_PAIRS + 1 + pair];
  return axis == 0 ? places[row].x : axis == 1 ? places[row].y : places[row].z;
}
