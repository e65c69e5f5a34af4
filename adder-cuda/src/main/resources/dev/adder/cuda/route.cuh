// One warp picks a token's experts, as Router.java does.
#pragma once
#include "common.cuh"

struct Pick {
  PICK_FIELDS;
};

// Lane l brings the scores of experts l, l + 32 and so on. The first USED lanes get their picks.
template <int COUNT, int USED, bool SIGMOIDS, bool RENORMALISED, int GROUPS, int USED_GROUPS>
struct Router {
  static constexpr int OWN = ceil_div(COUNT, 32);
  float preferences[OWN];

  INLINE explicit Router(const float* given) {
    UNROLL for (int i = 0; i < OWN; i++) preferences[i] =
        SIGMOIDS && given && 32 * i + lane_id() < COUNT ? __ldg(given + 32 * i + lane_id()) : 0;
  }

  // Lane g finds the merit of group g. Ranks are floats' bits, in their order.
  static INLINE void drop_other_groups(uint32_t (&ranks)[OWN]) {
    int lane = lane_id(), place = 0;
    auto group_of = [&](int i) { return (32 * i + lane) / (COUNT / GROUPS); };
    auto value = [](uint32_t rank) {
      return __uint_as_float(rank ^ (rank >> 31 ? 1u << 31 : ~0u));
    };
    float merit = 0;
    ROLLED for (int group = 0; group < GROUPS; group++) {
      uint32_t best = 0, second = 0;
      UNROLL for (int i = 0; i < OWN; i++) if (group_of(i) == group) second =
          max(second, min(best, ranks[i])),
                                                                     best = max(best, ranks[i]);
      uint32_t top = __reduce_max_sync(ALL_LANES, best);
      bool has_top = lane == __ffs(__ballot_sync(ALL_LANES, best == top)) - 1;
      uint32_t next = __reduce_max_sync(ALL_LANES, has_top ? second : best);
      if (lane == group) merit = value(top) + (SIGMOIDS ? value(next) : 0);
    }
    ROLLED for (int group = 0; group < GROUPS; group++) {
      float other = __shfl_sync(ALL_LANES, merit, group);
      place += other > merit || other == merit && group < lane;
    }
    uint32_t kept = __ballot_sync(ALL_LANES, place < USED_GROUPS);
    UNROLL for (int i = 0; i < OWN; i++) if (!(kept >> group_of(i) % 32 & 1)) ranks[i] =
        min(ranks[i], 1u);
  }

  INLINE Pick route(float (&scores)[OWN], const float* gains) const {
    int lane = lane_id(), expert = 0;
    uint32_t ranks[OWN];
    UNROLL for (int i = 0; i < OWN; i++) {
      if (SIGMOIDS) scores[i] = sigmoid(scores[i]);
      float rank = scores[i] + preferences[i];
      uint32_t bits = __float_as_uint(rank);
      ranks[i] = 32 * i + lane >= COUNT ? 0
                 : rank != rank         ? 1
                                        : bits ^ ((int)bits >> 31 | 1u << 31);
    }
    if constexpr (GROUPS > 1) drop_other_groups(ranks);
    ROLLED for (int place = 0; place < USED; place++) {
      uint32_t best = 0, first = COUNT;
      UNROLL for (int i = 0; i < OWN; i++) best = max(best, ranks[i]);
      best = __reduce_max_sync(ALL_LANES, best);
      UNROLL for (int i = OWN - 1; i >= 0; i--) if (ranks[i] == best) first = 32 * i + lane;
      first = __reduce_min_sync(ALL_LANES, first);
      UNROLL for (int i = 0; i < OWN; i++) if (first == 32 * i + lane) ranks[i] = 0;
      if (lane == place) expert = first;
    }
    float score = 0, all = 0;
    UNROLL for (int i = 0; i < OWN; i++) {
      float other = __shfl_sync(ALL_LANES, scores[i], expert % 32);
      if (i == expert / 32) score = other;
    }
    float peak = __shfl_sync(ALL_LANES, score, 0), share = lane >= USED ? 0
                                                           : SIGMOIDS   ? score
                                                                        : __expf(score - peak);
    UNROLL for (int i = 0; i < OWN; i++) if (32 * i + lane < COUNT) all += __expf(scores[i] - peak);
    float total = RENORMALISED ? lane_sum(share) + (SIGMOIDS ? 1e-6f : 0)
                  : SIGMOIDS   ? 1
                               : lane_sum(all);
    return {expert, __fdividef(share, total) * (gains ? __ldg(gains + expert) : 1)};
  }
};
