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
      // Every row's state and inputs share one trip to the L2 cache.
      float carried[ROWS][TAPS - 1];
      UNROLL for (int row = 0; row < ROWS; row++) {
        const float* state = launch.rows[row].state_before;
        UNROLL for (int i = 0; i < TAPS - 1; i++) carried[row][i] =
            state ? __ldcg(state + own + i * WIDTH) : 0;
      }
      auto place = [&](int row) { return row * row_stride(WIDTH) + channel; };
      auto gate = [&](int row) { return GATED ? place(row) : -1; };
      uint32_t inputs[ROWS], before[ROWS], after[ROWS];
      me.request(phase.channel(BEFORE), before, gate),
          me.request(phase.channel(AFTER), after, gate);
      me.receive(phase.channel(INPUT), inputs, place);
      me.await(phase.channel(BEFORE), before, gate), me.await(phase.channel(AFTER), after, gate);
      Channel output = phase.channel(OUTPUT);
      UNROLL for (int row = 0; row < ROWS; row++) {
        bool starts = row == 0 || launch.rows[row].first_row == row;
        UNROLL for (int i = 0; i < TAPS - 1; i++) seen[i] = starts ? carried[row][i] : seen[i + 1];
        seen[TAPS - 1] = value_of(inputs[row]) * (GATED ? value_of(before[row]) : 1);
        float sum = bias, *kept = launch.rows[row].state_after;
        UNROLL for (int i = 0; i < TAPS; i++) sum += taps[i] * seen[i];
        if (present)
          output.publish(place(row),
                         activate(ACTIVATION, sum) * (GATED ? value_of(after[row]) : 1));
        UNROLL for (int i = 1; i < TAPS; i++) if (present && kept)
            __stcg(kept + own + (i - 1) * WIDTH, seen[i]);
      }
    }
  }
};

// One block takes a head of a sequence, and has its state before the inputs come. Writing a state
// takes longer than a position does, so each that is kept gets a block, which starts from the
// first.
template <int KEYS, int VALUES, int SIZE, int VALUE_SIZE, bool TILED, bool MAMBA, bool ROUNDS>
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
      int last = item / VALUES, head = item % VALUES, first = launch.rows[last].first_row;
      const float* before = launch.rows[first].state_before;
      // A row that keeps no state is left to the next. So are all, where one overwrites `before`.
      int from = last, end = last;
      while (end + 1 < ROWS && launch.rows[end + 1].first_row == first) end++;
      auto ends_share = [&](int row) {
        return row == end || launch.rows[row].state_after && launch.rows[end].state_after != before;
      };
      if (!ends_share(last)) continue;
      while (from > first && !ends_share(from - 1)) from--;
      Head own;
      own.load(before ? before + offset(phase, head) : nullptr);
      me.sync();
      if (me.warp >= first && me.warp <= last)
        prepare(me, phase, me.warp, head, shared.positions[me.warp]);
      me.sync();
      me.mark(0);
      ROLLED for (int row = first; row <= last; row++) {
        own.advance(shared.positions[row], shared.sums[row % 2], phase.number(EPSILON),
                    row < from ? -1 : 0, Worker::sync, [&](float4 y) {
                      int at = row * row_stride(Head::WIDTH) + head * VALUE_SIZE + 4 * lane_id();
                      if constexpr (ROUNDS)
                        Relay<Head::WIDTH, Head::WIDTH / GROUP>::publish(phase.channel(OUTPUT),
                                                                         at / 4, y);
                      else
                        phase.channel(OUTPUT).publish(at, y);
                    });
        float* after = launch.rows[row].state_after;
        if (after && row >= from) own.store(after + offset(phase, head));
      }
      me.sync();
    }
  }
};
