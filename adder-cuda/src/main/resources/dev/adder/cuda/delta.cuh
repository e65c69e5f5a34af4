// One value head of a delta rule, as DeltaRule.java defines it, on a block of 256 threads. The
// state stays in registers: a thread holds four columns of some rows.
#pragma once
#include "common.cuh"

INLINE float dot(const float4& a, const float4& b) {
  return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
}
INLINE float4 times(const float4& a, float b) { return {a.x * b, a.y * b, a.z * b, a.w * b}; }
INLINE float4 plus_times(const float4& a, const float4& b, float c) {
  return {a.x + b.x * c, a.y + b.y * c, a.z + b.z * c, a.w + b.w * c};
}

constexpr int power_of_two_within(int limit) {
  return limit < 2 ? 1 : 2 * power_of_two_within(limit / 2);
}

template <int KEYS, int VALUES, int SIZE, int VALUE_SIZE, bool TILED, bool MAMBA>
struct DeltaHead {
  static constexpr int QUADS = VALUE_SIZE / 4, KEY_QUADS = SIZE / 4,
                       PARTS = least(SIZE, power_of_two_within(256 / QUADS)), OWN = SIZE / PARTS;
  static constexpr int WIDTH = VALUES * VALUE_SIZE, HEADS_WIDTH = 2 * KEYS * SIZE + WIDTH,
                       CELLS = SIZE * VALUE_SIZE;

  // Where a head's query (0), key (1) or value (2) starts in its row.
  static INLINE int start(int head, int which) {
    return which * KEYS * SIZE +
           (which == 2 ? head * VALUE_SIZE : (TILED ? head % KEYS : head / (VALUES / KEYS)) * SIZE);
  }

  static INLINE bool has_lane(int which) { return lane_id() < (which < 2 ? KEY_QUADS : QUADS); }

  struct Position {
    float4 query[KEY_QUADS], key[KEY_QUADS], value[QUADS], gain[QUADS];
    float decay, strength, overlap;

    // One warp calls this. Lanes past the head bring zeros. Mamba's score is its skip.
    INLINE void prepare(float4 q, float4 k, float4 v, float4 gate, float4 weight, float rate,
                        float biased, float score) {
      if (!MAMBA)
        q = times(q, rsqrtf((lane_sum(dot(q, q)) + 1e-6f) * SIZE)),
        k = times(k, rsqrtf(lane_sum(dot(k, k)) + 1e-6f));
      float time = biased > 20 ? biased : log1pf(__expf(biased)), both = lane_sum(dot(q, k));
      overlap = MAMBA ? both * time + score : both;
      decay = __expf(rate * time);
      strength = MAMBA ? time : sigmoid(score);
      int lane = lane_id();
      if (lane < KEY_QUADS) query[lane] = q, key[lane] = k;
      if (lane >= QUADS) return;
      value[lane] = v;
      gain[lane] = {gate.x * weight.x, gate.y * weight.y, gate.z * weight.z, gate.w * weight.w};
    }
  };

  // What the key and the query find in each part of the state. Positions take turns at two.
  struct Sums {
    float4 known[PARTS][QUADS], outputs[PARTS][QUADS];
  };

  int quad = thread_id() % QUADS, part = thread_id() / QUADS;
  float4 cells[OWN];

  INLINE void load(const float* state) {
    UNROLL for (int i = 0; i < OWN; i++) cells[i] =
        state && part < PARTS ? __ldcs((const float4*)state + (part * OWN + i) * QUADS + quad)
                              : float4{};
  }

  INLINE void store(float* state) const {
    UNROLL for (int i = 0; i < OWN; i++) if (part < PARTS)
        __stcs((float4*)state + (part * OWN + i) * QUADS + quad, cells[i]);
  }

  // The first QUADS threads of one warp call back with their four outputs.
  template <class Sync, class Emit>
  INLINE void advance(const Position& at, Sums& sums, float epsilon, int emitter, Sync sync,
                      Emit emit) {
    const float *key = (const float*)at.key + part % PARTS * OWN,
                *query = (const float*)at.query + part % PARTS * OWN;
    float4 known = {}, outputs = {};
    UNROLL for (int i = 0; i < OWN; i++) known = plus_times(known, cells[i], key[i]),
                                         outputs = plus_times(outputs, cells[i], query[i]);
    if (part < PARTS) sums.outputs[part][quad] = outputs;
    if (part < PARTS && !MAMBA) sums.known[part][quad] = known;
    sync();
    float4 change = at.value[quad];
    UNROLL for (int i = 0; i < PARTS * !MAMBA; i++) change =
        plus_times(change, sums.known[i][quad], -at.decay);
    change = times(change, at.strength);
    if (thread_id() / 32 == emitter) {
      int own = lane_id() % QUADS;
      float4 y = times(MAMBA ? at.value[own] : change, at.overlap), gain = at.gain[own];
      UNROLL for (int i = 0; i < PARTS; i++) y = plus_times(y, sums.outputs[i][own], at.decay);
      if constexpr (!MAMBA) y = times(y, rsqrtf(lane_sum<1, QUADS>(dot(y, y)) / SIZE + epsilon));
      if (lane_id() < QUADS) emit(float4{y.x * gain.x, y.y * gain.y, y.z * gain.z, y.w * gain.w});
    }
    UNROLL for (int i = 0; i < OWN; i++) cells[i] =
        plus_times(times(cells[i], at.decay), change, key[i]);
  }
};
