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

template <int KEYS, int VALUES, int SIZE, bool TILED>
struct DeltaHead {
  static constexpr int QUADS = SIZE / 4, PARTS = least(SIZE, 256 / QUADS), OWN = SIZE / PARTS;
  static constexpr int WIDTH = VALUES * SIZE, HEADS_WIDTH = (2 * KEYS + VALUES) * SIZE;

  // Where a head's query (0), key (1) or value (2) starts in its row.
  static INLINE int start(int head, int which) {
    return (which * KEYS + (which == 2 ? head
                            : TILED    ? head % KEYS
                                       : head / (VALUES / KEYS))) *
           SIZE;
  }

  struct Position {
    float4 query[QUADS], key[QUADS], value[QUADS], gain[QUADS];
    float decay, strength, overlap;

    // One warp calls this. Lanes past the head bring zeros.
    INLINE void prepare(float4 q, float4 k, float4 v, float4 gate, float4 weight, float rate,
                        float biased, float score) {
      q = times(q, rsqrtf((lane_sum(dot(q, q)) + 1e-6f) * SIZE));
      k = times(k, rsqrtf(lane_sum(dot(k, k)) + 1e-6f));
      overlap = lane_sum(dot(q, k));
      decay = __expf(rate * (biased > 20 ? biased : log1pf(__expf(biased))));
      strength = sigmoid(score);
      int lane = lane_id();
      if (lane >= QUADS) return;
      query[lane] = q, key[lane] = k, value[lane] = v;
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
    if (part < PARTS) sums.known[part][quad] = known, sums.outputs[part][quad] = outputs;
    sync();
    float4 change = at.value[quad];
    UNROLL for (int i = 0; i < PARTS; i++) change =
        plus_times(change, sums.known[i][quad], -at.decay);
    change = times(change, at.strength);
    if (thread_id() / 32 == emitter) {
      float4 y = times(change, at.overlap), gain = at.gain[quad];
      UNROLL for (int i = 0; i < PARTS; i++) y = plus_times(y, sums.outputs[i][quad], at.decay);
      y = times(y, rsqrtf(lane_sum<1, QUADS>(dot(y, y)) / SIZE + epsilon));
      if (lane_id() < QUADS) emit(float4{y.x * gain.x, y.y * gain.y, y.z * gain.z, y.w * gain.w});
    }
    UNROLL for (int i = 0; i < OWN; i++) cells[i] =
        plus_times(times(cells[i], at.decay), change, key[i]);
  }
};
