// Products whose input is too wide for the shared memory that the ring leaves. The input comes a
// section at a time, and meets that section's packets of each of the block's panels. Sums wait in
// shared memory between sections, each with the thread that will write it out.
// Scratch.java repeats the sizes.
#pragma once
#include "relay.cuh"
#include "several.cuh"

// Adds up PARTS products, each of COUNT rows by PANELS panels. RELAYED is as in Linear.
template <int F, int COLUMNS, int PANELS, int PARTS, int COUNT, int SECTION_PACKETS, int RELAYED>
struct Sections {
  using M = Matrix<F, COLUMNS>;
  static constexpr int SECTIONS = ceil_div(M::PACKETS, SECTION_PACKETS),
                       GROUPS = SECTION_PACKETS * M::PACKET_TILES * Format<F>::TILE_GROUPS;
  static constexpr int ROUND =
      least(THREADS / PANEL / COUNT, ROWS* PARTIAL_PACKETS / COUNT / SECTION_PACKETS);
  static constexpr int PARTIAL_BYTES = PARTIAL_PACKETS * ROWS * PANEL * 4,
                       SUM_BYTES = ceil_div(PANELS, GRID) * COUNT * PANEL * 4,
                       ROW_BYTES = round_up(group_offset(M::ENCODING, GROUPS) + 16, 128) + 32;
  static_assert(ROUND > 0 && PARTIAL_BYTES + SUM_BYTES + COUNT * ROW_BYTES <= SCRATCH_BYTES,
                "the plan leaves room");

  static INLINE int packets_in(int section) {
    return min(SECTION_PACKETS, M::PACKETS - section * SECTION_PACKETS);
  }

  // `locate` gives the place in the matrix of a part's panel.
  template <class Locate>
  static INLINE void load(Producer& producer, const uint8_t* matrix, Locate locate) {
    int first = share_start(block_id(), PANELS),
        panels = share_start(block_id() + 1, PANELS) - first;
    ROLLED for (int pass = 0; pass < PARTS * SECTIONS; pass++) {
      uint32_t section = pass % SECTIONS, count = packets_in(section);
      producer.share(panels * count, [&](uint32_t i) {
        M::load(producer, matrix, locate(pass / SECTIONS, first + i / count),
                section * SECTION_PACKETS + i % count);
      });
    }
  }

  // Encodes a section of the row that starts at `start`, where a whole row would be at `to`.
  static INLINE void receive(Worker& me, const Channel& from, int start, int section, uint8_t* to) {
    constexpr int QUADS = GROUPS * GROUP / 4, TOGETHER = least(8, ceil_div(QUADS, THREADS));
    int end = (section + 1) * QUADS;
    ROLLED for (int round = 0; round < ceil_div(QUADS, TOGETHER * THREADS); round++) {
      int first = section * QUADS + round * TOGETHER * THREADS + thread_id();
      uint4 bits[TOGETHER];
      me.receive(from, bits, [&](int i) {
        int quad = first + i * THREADS;
        return quad < end && 4 * quad < COLUMNS ? start + 4 * quad : -1;
      });
      UNROLL for (int i = 0; i < TOGETHER; i++) encode<M::ENCODING>(
          value_of(bits[i]), to, first + i * THREADS, first + i * THREADS < end);
    }
  }

  // Part p of row r starts at start + (p + r) * stride, so either PARTS or COUNT is one. The thread
  // of each output gets its panel, row and sum in `finish`. Without `loaded`, the sums are zero.
  template <class Finish>
  static INLINE void run(Worker& me, const Channel& input, int start, int stride, bool loaded,
                         Finish finish) {
    float *partials = (float*)me.scratch(), *sums = (float*)(me.scratch() + PARTIAL_BYTES);
    int first = share_start(block_id(), PANELS), end = share_start(block_id() + 1, PANELS);
    if (first == end) return;
    ROLLED for (int pass = 0; pass < PARTS * SECTIONS; pass++) {
      uint32_t section = pass % SECTIONS, count = loaded ? packets_in(section) : 0;
      uint8_t* rows =
          me.scratch() + PARTIAL_BYTES + SUM_BYTES - group_offset(M::ENCODING, section * GROUPS);
      if constexpr (RELAYED > 0)
        Relay<COLUMNS, RELAYED>::template receive<GROUPS>(me, input, rows, ROW_BYTES,
                                                          section * GROUPS, M::GROUPS);
      else
        ROLLED for (int row = 0; row < COUNT; row++) receive(
            me, input, start + (pass / SECTIONS + row) * stride, section, rows + row * ROW_BYTES);
      ROLLED for (int from = first; from < end; from += ROUND) {
        int to = min(end, from + ROUND);
        me.sync();
        me.packets.share((to - from) * count, [&](uint32_t i) {
          multiply_packet<F, COLUMNS, COUNT>(
              me.packets, section * SECTION_PACKETS + i % count, rows, ROW_BYTES,
              partials + (i / count * COUNT * SECTION_PACKETS + i % count) * PANEL,
              SECTION_PACKETS * PANEL);
        });
        me.sync();
        int panel = from + thread_id() / PANEL / COUNT;
        if (panel >= to) continue;
        float* kept = sums + (from - first) * COUNT * PANEL + thread_id();
        const float* own =
            partials + thread_id() / PANEL * SECTION_PACKETS * PANEL + thread_id() % PANEL;
        float sum = pass == 0 ? 0 : *kept;
        for (int i = 0; i < count; i++) sum += own[i * PANEL];
        if (pass + 1 < PARTS * SECTIONS)
          *kept = sum;
        else
          finish(panel, thread_id() / PANEL % COUNT, sum);
      }
    }
    // The next input may be written over the sums.
    me.sync();
  }
};
