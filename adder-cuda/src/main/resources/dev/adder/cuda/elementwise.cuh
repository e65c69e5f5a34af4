// The megakernel's phases that change a buffer in place, by another.
#pragma once
#include "linear.cuh"

enum { WORDS_OF_ELEMENTWISE };

// One block takes each run of a row.
template <int WIDTH, int RUN, bool ONLY_NORMALISES>
struct AddNormed : NoWeights {
  static INLINE void run(Worker& me, const Phase& phase) {
    using Input = InputRow<RUN, RUN, RMS_NORM>;
    for (int item = GRID - 1 - block_id(); item < ROWS * (WIDTH / RUN); item += GRID) {
      int start = item / (WIDTH / RUN) * row_stride(WIDTH) + item % (WIDTH / RUN) * RUN;
      auto place = [&](int i) { return Input::within(i, RUN) ? start + 4 * Input::quad(i) : -1; };
      uint4 bits[Input::QUADS] = {};
      Input in;
      if (!ONLY_NORMALISES) me.receive(phase.channel(PREVIOUS), bits, place);
      in.receive(me, phase, 0, start, ONLY_NORMALISES ? item % (WIDTH / RUN) * RUN : 0);
      me.sync();
      float factor = in.rms_factor(0, phase.number(EPSILON)), scale = phase.number(SUM_SCALE);
      UNROLL for (int i = 0; i < Input::QUADS; i++) {
        float4 x = value_of(bits[i]), y = in.x[i];
        if (place(i) >= 0)
          phase.channel(OUTPUT).publish(
              place(i), float4{(x.x + y.x * factor) * scale, (x.y + y.y * factor) * scale,
                               (x.z + y.z * factor) * scale, (x.w + y.w * factor) * scale});
      }
      me.sync();
    }
  }
};

enum { WORDS_OF_CLAMP };

template <int WIDTH, int ACTIVATION>
struct Clamp : NoWeights {
  static INLINE void run(Worker& me, const Phase& phase) {
    for (int first = (me.warp * GRID + block_id()) * 32; first < ROWS * row_stride(WIDTH);
         first += GRID * THREADS) {
      int column = first % row_stride(WIDTH) + lane_id(),
          own = column < round_up(WIDTH, PANEL) ? first + lane_id() : -1;
      float x =
          fminf(fmaxf(me.take(phase.channel(INPUT), own), phase.number(LOW)), phase.number(HIGH));
      if (own >= 0)
        phase.channel(OUTPUT).publish(own, column < WIDTH ? activate(ACTIVATION, x) : 0.f);
    }
  }
};

template <int WIDTH, int FACTORS>
struct Multiply : NoWeights {
  static INLINE void run(Worker& me, const Phase& phase) {
    for (int first = (me.warp * GRID + block_id()) * 32; first < ROWS * row_stride(WIDTH);
         first += GRID * THREADS) {
      int row = first / row_stride(WIDTH), column = first % row_stride(WIDTH) + lane_id();
      bool present = column < WIDTH;
      float factor = me.take(phase.channel(INPUT),
                             present ? row * row_stride(FACTORS) +
                                           (FACTORS == 1 ? 0 : phase.word(FACTORS_FROM) + column)
                                     : -1);
      // The padding is awaited too, or its writer could come after this one.
      int own = column < round_up(WIDTH, PANEL) ? first + lane_id() : -1;
      float x = me.take(phase.channel(PREVIOUS), own);
      if (own >= 0) phase.channel(OUTPUT).publish(own, x * factor);
    }
  }
};
