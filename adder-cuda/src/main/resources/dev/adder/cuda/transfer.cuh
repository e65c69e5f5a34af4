// The megakernel's phases that take a program's input rows, and give its output rows. Both lie in
// launch.transfers as padded FP32, for the whole batch.
#pragma once
#include "linear.cuh"

template <int WIDTH>
struct Transfer : NoWeights {
  enum { WORDS_OF_TRANSFER };
  static constexpr int STRIDE = row_stride(WIDTH);

  static INLINE float* rows(const Phase& phase) {
    return launch.transfers + (uint64_t)phase.word(ROWS_AT) * 64 + launch.first_batch_row * STRIDE;
  }
  static INLINE int first(const Worker& me) {
    return (me.warp * GRID + block_id()) * 32 + lane_id();
  }
};

template <int WIDTH>
struct Receive : Transfer<WIDTH> {
  using Base = Transfer<WIDTH>;

  static INLINE void run(Worker& me, const Phase& phase) {
    Channel output = phase.channel(OUTPUT);
    for (int i = Base::first(me); i < ROWS * Base::STRIDE; i += GRID * THREADS)
      output.publish(i, i < launch.live_rows * Base::STRIDE ? Base::rows(phase)[i] : 0);
  }
};

template <int WIDTH>
struct Send : Transfer<WIDTH> {
  using Base = Transfer<WIDTH>;

  static INLINE void run(Worker& me, const Phase& phase) {
    Channel input = phase.channel(INPUT);
    for (int i = Base::first(me); i < launch.live_rows * Base::STRIDE; i += GRID * THREADS)
      Base::rows(phase)[i] = me.take(input, i % Base::STRIDE < WIDTH ? i : -1);
  }
};
