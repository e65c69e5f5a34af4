// The megakernel's phases that carry a state. Each value of a state belongs to one thread, so the
// state after a row may be the same memory as the one before.
#pragma once
#include "delta.cuh"
#include "linear.cuh"

template <int WIDTH, int TAPS, int ACTIVATION, bool GATED>
struct Convolve : NoWeights {
  enum { WORDS_OF_CONVOLVE };

  static INLINE void run(Worker& me, const Phase& phase) {
    for (int first = (me.warp * GRID + block_id()) * 32; first < WIDTH; first += GRID * THREADS) {
      int channel = min(first + lane_id(), WIDTH - 1), own = phase.word(STATE) + channel;
      bool present = first + lane_id() < WIDTH;
      float taps[TAPS], seen[TAPS];
      UNROLL for (int i = 0; i < TAPS; i++) taps[i] =
          __ldg(phase.vector(WEIGHTS) + i * WIDTH + channel);
      float bias = __ldg(phase.vector(WEIGHTS) + TAPS * WIDTH + channel);
      for (int row = 0; row < ROWS; row++) {
        const Row& about = launch.rows[row];
        UNROLL for (int i = 0; i < TAPS - 1; i++) seen[i] =
            about.first_row != row ? seen[i + 1]
            : about.state_before   ? __ldcg(about.state_before + own + i * WIDTH)
                                   : 0;
        int at = row * row_stride(WIDTH) + channel;
        auto place = [&](int) { return GATED ? at : -1; };
        uint32_t before[1], after[1];
        me.request(phase.channel(BEFORE), before, place),
            me.request(phase.channel(AFTER), after, place);
        float x = me.take(phase.channel(INPUT), at), sum = bias;
        me.await(phase.channel(BEFORE), before, place),
            me.await(phase.channel(AFTER), after, place);
        seen[TAPS - 1] = GATED ? x * value_of(before[0]) : x;
        UNROLL for (int i = 0; i < TAPS; i++) sum += taps[i] * seen[i];
        if (present)
          phase.channel(OUTPUT).publish(
              at, activate(ACTIVATION, sum) * (GATED ? value_of(after[0]) : 1));
        UNROLL for (int i = 1; i < TAPS; i++) if (present && about.state_after)
            about.state_after[own + (i - 1) * WIDTH] = seen[i];
      }
    }
  }
};

// One block takes a head of a sequence, and has its state before the inputs come.
template <int KEYS, int VALUES, int SIZE, int VALUE_SIZE, bool TILED, bool MAMBA>
struct Delta {
  enum { WORDS_OF_DELTA };
  using Head = DeltaHead<KEYS, VALUES, SIZE, VALUE_SIZE, TILED, MAMBA>;
  struct Shared {
    typename Head::Sums sums[2];
    typename Head::Position positions[ROWS];
  };
  static_assert(sizeof(Shared) <= SCRATCH_BYTES && THREADS == 256, "the plan leaves room");

  static INLINE int offset(const Phase& phase, int head) {
    return phase.word(STATE) + head * Head::CELLS;
  }

  static INLINE void load(Producer&, const Phase& phase) {
    for (int item = GRID - 1 - block_id(); item < ROWS * VALUES; item += GRID) {
      const float* state = launch.rows[item / VALUES].state_before;
      for (int at = 32 * (thread_id() - THREADS); state && at < Head::CELLS;
           at += 32 * 32 * PRODUCERS)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(state + offset(phase, item % VALUES) + at));
    }
    __syncwarp();
  }

  static INLINE void prepare(Worker& me, const Phase& phase, int row, int head,
                             typename Head::Position& to) {
    int lane = lane_id();
    bool present = lane < Head::QUADS;
    float4 weight = present ? __ldg((const float4*)phase.vector(NORM_WEIGHT) + lane) : float4{};
    float rate = __ldg(phase.vector(RATES) + head), bias = __ldg(phase.vector(BIASES) + head);
    float score = MAMBA ? __ldg(phase.vector(SKIPS) + head)
                        : me.take(phase.channel(STRENGTHS), row * row_stride(VALUES) + head);
    float decay = me.take(phase.channel(DECAYS), row * row_stride(VALUES) + head);
    uint4 x[3], gate[1];
    me.receive(phase.channel(INPUT), x, [&](int i) {
      return Head::has_lane(i)
                 ? row * row_stride(Head::HEADS_WIDTH) + Head::start(head, i) + 4 * lane
                 : -1;
    });
    me.receive(phase.channel(GATES), gate, [&](int) {
      return present ? row * row_stride(Head::WIDTH) + head * VALUE_SIZE + 4 * lane : -1;
    });
    to.prepare(value_of(x[0]), value_of(x[1]), value_of(x[2]), value_of(gate[0]), weight, rate,
               decay + bias, score);
  }

  static INLINE void run(Worker& me, const Phase& phase) {
    Shared& shared = *(Shared*)me.scratch();
    for (int item = GRID - 1 - block_id(); item < ROWS * VALUES; item += GRID) {
      int first = item / VALUES, head = item % VALUES;
      if (launch.rows[first].first_row != first) continue;
      const float* before = launch.rows[first].state_before;
      Head own;
      own.load(before ? before + offset(phase, head) : nullptr);
      me.sync();
      if (me.warp < ROWS && launch.rows[me.warp].first_row == first)
        prepare(me, phase, me.warp, head, shared.positions[me.warp]);
      me.sync();
      me.mark(0);
      for (int row = first; row < ROWS && launch.rows[row].first_row == first; row++) {
        own.advance(shared.positions[row], shared.sums[row % 2], phase.number(EPSILON), 0,
                    Worker::sync, [&](float4 y) {
                      phase.channel(OUTPUT).publish(
                          row * row_stride(Head::WIDTH) + head * VALUE_SIZE + 4 * lane_id(), y);
                    });
        if (float* after = launch.rows[row].state_after) own.store(after + offset(phase, head));
      }
      me.sync();
    }
  }
};
