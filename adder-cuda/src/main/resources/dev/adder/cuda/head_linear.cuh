// The megakernel's phase for Step.HeadLinear. A block takes 32 outputs of one head, for all rows,
// and each of its warps every eighth input.
#pragma once
#include "linear.cuh"

template <int HEADS, int LEADING, int KEPT, int INPUTS, int OUTPUTS>
struct HeadLinear : NoWeights {
  enum { WORDS_OF_HEADLINEAR };
  static constexpr int PARTS = OUTPUTS / 32, IN = LEADING + INPUTS, OUT = KEPT + OUTPUTS,
                       OWN = ceil_div(INPUTS, WARPS);
  static_assert(4 * ROWS * (IN + THREADS) <= SCRATCH_BYTES, "the plan leaves room");

  static INLINE void run(Worker& me, const Phase& phase) {
    float *inputs = (float*)me.scratch(), *sums = inputs + ROWS * IN;
    for (int item = block_id(); item < HEADS * PARTS; item += GRID) {
      int head = item / PARTS, column = item % PARTS * 32 + lane_id();
      const float* weights =
          phase.vector(HEAD_WEIGHTS) + (uint64_t)head * INPUTS * OUTPUTS + column;
      float own[OWN];
      UNROLL for (int i = 0; i < OWN; i++) own[i] =
          i * WARPS + me.warp < INPUTS ? __ldcs(weights + (i * WARPS + me.warp) * OUTPUTS) : 0;
      me.sync();
      for (int first = 32 * me.warp; first < ROWS * IN; first += THREADS) {
        int i = first + lane_id(), row = i / IN;
        float x = me.take(phase.channel(INPUT),
                          row < ROWS ? row * row_stride(HEADS * IN) + head * IN + i % IN : -1);
        if (row < ROWS) inputs[i] = x;
        if (row < ROWS && i % IN < KEPT && item % PARTS == 0)
          phase.channel(OUTPUT).publish(row * row_stride(HEADS * OUT) + head * OUT + i % IN, x);
      }
      me.sync();
      ROLLED for (int row = 0; row < ROWS; row++) {
        float sum = 0;
        UNROLL for (int i = 0; i < OWN; i++) sum +=
            own[i] * inputs[row * IN + LEADING + min(i * WARPS + me.warp, INPUTS - 1)];
        sums[row * THREADS + thread_id()] = sum;
      }
      me.sync();
      if (me.warp < ROWS) {
        float sum = 0;
        UNROLL for (int i = 0; i < WARPS; i++) sum += sums[me.warp * THREADS + 32 * i + lane_id()];
        phase.channel(OUTPUT).publish(
            me.warp * row_stride(HEADS * OUT) + head * OUT + KEPT + column, sum);
      }
      me.sync();
    }
  }
};
