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
    me.sync();
    // After a barrier, one thread's fences stand for the block's.
    if (thread_id() == 0) {
      __threadfence();
      list.later_blocks = GRID - 1 - atomicInc(launch.tally, GRID - 1);
      if (list.later_blocks > 0 && list.later_blocks < ROWS)
        while (*(volatile uint32_t*)launch.tally != 0) continue;
      if (list.later_blocks < ROWS) __threadfence();
    }
    me.sync();
    if (list.later_blocks >= ROWS) return;
    for (int index = list.later_blocks; index < ROWS; index += GRID) {
      const Row& row = launch.rows[index];
      if (row.output < 0 || row.choice.top_k == 0) continue;
      gather(me, list, peaks + index * GRID, launch.logits + row.output * row_stride(VOCABULARY),
             row.choice.top_k);
      if (list.count > 0 && list.count <= MOST) {
        rank(list, row.choice.temperature);
        me.sync();
        if (thread_id() == 0)
          launch.host[1 + row.output] = list.ranked[draw(list.weights, list.count, row.choice)];
      }
      me.sync();
    }
  }

  static INLINE void gather(Worker& me, Candidates& list, const float* peaks, const float* logits,
                            int k) {
    for (int i = thread_id(); i < GRID; i += THREADS) list.peaks[i] = __ldcg(peaks + i);
    if (thread_id() == 0) list.floor = LOWEST, list.count = list.block_count = 0;
    me.sync();
    ROLLED for (int i = thread_id(); i < GRID; i += THREADS) {
      float own = list.peaks[i];
      int place = 0;
      _Pragma("unroll 12") for (int j = 0; j < GRID; j++) place +=
          (list.peaks[j] > own) | ((list.peaks[j] == own) & (j < i));
      if (place == k - 1) list.floor = own;
      if (place == 0) list.best = own;
    }
    me.sync();
    for (int i = thread_id(); i < GRID; i += THREADS)
      if (list.peaks[i] >= list.floor) list.blocks[atomicAdd(&list.block_count, 1)] = i;
    me.sync();
    // This code is cold, so it is kept short: a warp searches a piece of a block's logits at a
    // time.
    constexpr int OWN = ceil_div(PANELS, GRID) * PANEL, QUADS = least(8, ceil_div(OWN, 128)),
                  PIECES = ceil_div(OWN, 128 * QUADS);
    float floor = list.floor;
    ROLLED for (int i = me.warp; i < list.block_count * PIECES; i += WARPS) {
      int block = list.blocks[i / PIECES],
          first = share_start(block, PANELS) * PANEL + i % PIECES * 128 * QUADS + 4 * lane_id(),
          end = min(VOCABULARY, share_start(block + 1, PANELS) * PANEL);
      uint4 quads[QUADS];
      UNROLL for (int q = 0; q < QUADS; q++) quads[q] =
          __ldcg((const uint4*)(logits + (first + 128 * q < end ? first + 128 * q : 0)));
      uint32_t passed = 0;
      UNROLL for (int e = 0; e < 4 * QUADS; e++) passed |=
          (uint32_t)(__uint_as_float(part(quads[e / 4], e % 4)) >= floor) << e;
      ROLLED for (; passed; passed &= passed - 1) {
        int found = __ffs(passed) - 1, token = first + found / 4 * 128 + found % 4;
        if (token >= end) break;
        uint32_t logit = 0;
        UNROLL for (int e = 0; e < 4 * QUADS; e++) logit =
            e == found ? part(quads[e / 4], e % 4) : logit;
        int at = atomicAdd(&list.count, 1);
        if (at < MOST) list.logits[at] = __uint_as_float(logit), list.tokens[at] = token;
      }
    }
    me.sync();
  }

  static INLINE void rank(Candidates& list, float temperature) {
    static_assert(MOST <= THREADS, "a thread for each");
    if (thread_id() >= list.count) return;
    float own = list.logits[thread_id()];
    int token = list.tokens[thread_id()], place = 0;
    _Pragma("unroll 4") for (int i = 0; i < list.count; i++) place +=
        (list.logits[i] > own) | ((list.logits[i] == own) & (list.tokens[i] < token));
    list.ranked[place] = token;
    list.weights[place] = place == 0 ? 1 : expf((own - list.best) / temperature);
  }
};
