// Draws from all the tokens in their own order, with no sort. Each of THREADS runs of them is
// weighed by a warp.
#pragma once
#include "draw.cuh"
#include "ranking.cuh"

struct Unranked {
  Logits row;
  float scale, lowest_logit, lowest_weight;
  int run = ceil_div(row.count, 128 * THREADS), bar = 0;  // only tokens that beat `bar` take part
  float bar_weight = 0, total, mass;

  INLINE float weight(float logit) const {
    return logit >= lowest_logit ? power_of_two((logit - best) * scale) : 0;
  }

  INLINE float share(int token, float weight) const {
    return weight >= lowest_weight && (weight > bar_weight || weight == bar_weight && token < bar)
               ? weight
               : 0;
  }

  INLINE void weigh(float* sums) {
    float all = 0;
    __syncthreads();
    for (int first = threadIdx.x / 32; first < THREADS; first += 8 * 32) {
      float parts[8] = {};
      for (int at = lane_id(); at < 32 * run; at += 32) {
        float4 quads[8];
        UNROLL for (int i = 0; i < 8; i++) quads[i] = row.quad((first + 32 * i) * 32 * run + at);
        UNROLL for (int i = 0; i < 8; i++)
            row.each_of((first + 32 * i) * 32 * run + at, quads[i], [&](int token, float logit) {
              all += weight(logit), parts[i] += share(token, weight(logit));
            });
      }
      UNROLL for (int i = 0; i < 8; i++) sums[first + 32 * i] = lane_sum(parts[i]);
    }
    running_sum(all, total);
  }

  // A warp finds the token at a fraction of the mass. Rounding may leave it past the last that
  // counts, so it seeks the last one that starts before that point.
  INLINE int find(const float* sums, const float* starts, float fraction) const {
    float point = fraction * mass;
    int chosen = -1, token = -1;
    for (int i = lane_id(); i < THREADS; i += 32)
      chosen = sums[i] > 0 && starts[i] <= point ? i : chosen;
    chosen = __reduce_max_sync(ALL_LANES, chosen);
    if (chosen < 0) return -1;
    float left = point - starts[chosen];
    for (int at = chosen * 32 * run + lane_id(), i = 0; i < run; i++, at += 32) {
      float own = 0;
      row.each_of(at, row.quad(at), [&](int id, float logit) { own += share(id, weight(logit)); });
      float upto = running_sum(own), before = __shfl_up_sync(ALL_LANES, upto, 1);
      if (lane_id() == 0) before = 0;
      row.each_of(at, row.quad(at), [&](int id, float logit) {
        float part = share(id, weight(logit));
        if (part > 0 && before <= left) token = id;
        before += part;
      });
      left -= __shfl_sync(ALL_LANES, upto, 31);
    }
    return __reduce_max_sync(ALL_LANES, token);
  }

  // Warp n makes the n-th attempt. Under top-p there is one: a token stands if those that beat it
  // weigh too little, and else the next is drawn from them.
  INLINE void draw(const Choice& choice, uint32_t key, int attempts, int* drawn) {
    __shared__ float sums[THREADS], starts[THREADS + 1];
    int attempt = threadIdx.x / 32;
    if (choice.top_p < 1) attempts = 1;
    for (int round = 0;; round++) {
      weigh(sums);
      starts[threadIdx.x + 1] = running_sum(sums[threadIdx.x], mass), starts[0] = 0;
      if (round > 0 && (mass == 0 || mass < choice.top_p * total)) return;
      __syncthreads();
      if (attempt < attempts)
        drawn[attempt] = find(sums, starts, random_number(choice, key, attempt, round));
      __syncthreads();
      if (choice.top_p >= 1 || drawn[0] < 0) return;
      bar = drawn[0], bar_weight = weight(row.values[bar]);
    }
  }
};
