// Chooses each row's token as Sampler.java does. The last blocks to finish the head take a row
// each. The k-th largest of the blocks' peaks is a floor under the k best logits, so few pass it,
// and only blocks that reach it are searched. Where too many pass, the choice is left to the host.
#pragma once
#include "linear.cuh"

template <int VOCABULARY>
struct Choose : NoWeights {
  static constexpr int PANELS = ceil_div(VOCABULARY, PANEL), MOST = 256;

  struct Candidates {
    float peaks[GRID], logits[MOST], weights[MOST], floor, best;
    int blocks[GRID], tokens[MOST], ranked[MOST], count, block_count, later_blocks;
  };
  static_assert(sizeof(Candidates) <= SCRATCH_BYTES, "the plan leaves room");

  static INLINE void run(Worker& me, const Phase&) {
    Candidates& list = *(Candidates*)me.scratch();
    float* peaks = (float*)launch.tally + 1;
    me.sync();
    if (me.warp < ROWS) {
      float peak = LOWEST;
      for (int i = lane_id(); i < THREADS; i += 32)
        peak = i / PANEL % ROWS == me.warp ? fmaxf(peak, thread_peaks[i]) : peak;
      peak = lane_max(peak);
      if (lane_id() == 0) peaks[me.warp * GRID + block_id()] = peak;
    }
    __threadfence();
    me.sync();
    if (thread_id() == 0) {
      list.later_blocks = GRID - 1 - atomicInc(launch.tally, GRID - 1);
      if (list.later_blocks > 0 && list.later_blocks < ROWS)
        while (*(volatile uint32_t*)launch.tally != 0) continue;
    }
    me.sync();
    if (list.later_blocks >= ROWS) return;
    __threadfence();
    for (int index = list.later_blocks; index < ROWS; index += GRID) {
      const Row& row = launch.rows[index];
      if (row.output < 0 || row.choice.top_k == 0) continue;
      gather(me, list, peaks + index * GRID, launch.logits + row.output * row_stride(VOCABULARY),
             row.choice.top_k);
      if (list.count > 0 && list.count <= MOST) {
        rank(me, list, row.choice.temperature);
        me.sync();
        if (thread_id() == 0)
          launch.host[1 + row.output] = list.ranked[draw(list.weights, list.count, row.choice)];
      }
      me.sync();
    }
  }

  // The place of one value among all, counted by a warp. The lower tag wins a tie.
  template <class Tag>
  static INLINE int place_of(const float* values, int count, int own, Tag tag) {
    int above = 0;
    for (int i = lane_id(); i < count; i += 32)
      above += (values[i] > values[own]) | ((values[i] == values[own]) & (tag(i) < tag(own)));
    return __reduce_add_sync(ALL_LANES, above);
  }

  static INLINE void gather(Worker& me, Candidates& list, const float* peaks, const float* logits,
                            int k) {
    for (int i = thread_id(); i < GRID; i += THREADS) list.peaks[i] = __ldcg(peaks + i);
    if (thread_id() == 0) list.floor = LOWEST, list.count = list.block_count = 0;
    me.sync();
    for (int i = me.warp; i < GRID; i += WARPS) {
      int place = place_of(list.peaks, GRID, i, [](int block) { return block; });
      if (lane_id() == 0 && place == k - 1) list.floor = list.peaks[i];
      if (lane_id() == 0 && place == 0) list.best = list.peaks[i];
    }
    me.sync();
    for (int i = thread_id(); i < GRID; i += THREADS)
      if (list.peaks[i] >= list.floor) list.blocks[atomicAdd(&list.block_count, 1)] = i;
    me.sync();
    constexpr int QUADS = ceil_div(ceil_div(PANELS, GRID) * PANEL / 4, 32);
    for (int i = me.warp; i < list.block_count; i += WARPS) {
      int first = share_start(list.blocks[i], PANELS) * PANEL + 4 * lane_id();
      int end = min(VOCABULARY, share_start(list.blocks[i] + 1, PANELS) * PANEL);
      uint4 quads[QUADS] = {};
      float floor = list.floor;
      UNROLL for (int q = 0; q < QUADS; q++) if (first + 128 * q < end) quads[q] =
          __ldcg((const uint4*)(logits + first + 128 * q));
      UNROLL for (int q = 0; q < QUADS; q++) {
        uint32_t passed = 0;
        UNROLL for (int e = 0; e < 4; e++) passed |=
            ((first + 128 * q + e < end) & (__uint_as_float(part(quads[q], e)) >= floor)) << e;
        for (; passed; passed &= passed - 1) {
          int e = __ffs(passed) - 1, at = atomicAdd(&list.count, 1);
          if (at < MOST)
            list.logits[at] = __uint_as_float(part(quads[q], e)),
            list.tokens[at] = first + 128 * q + e;
        }
      }
    }
    me.sync();
  }

  static INLINE void rank(Worker& me, Candidates& list, float temperature) {
    for (int i = me.warp; i < list.count; i += WARPS) {
      int place =
          place_of(list.logits, list.count, i, [&](int other) { return list.tokens[other]; });
      if (lane_id() > 0) continue;
      list.ranked[place] = list.tokens[i];
      list.weights[place] = place == 0 ? 1 : expf((list.logits[i] - list.best) / temperature);
    }
  }
};
