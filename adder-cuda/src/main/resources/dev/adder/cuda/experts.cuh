// The megakernel's mixture of experts. Every block routes for itself, and only then can its
// producers load. The picked gates and ups are shared out as one matrix; after an exchange, so are
// the downs. Rows have different experts, so they go one after another. ExpertStacks.java lays the
// weights out.
#pragma once
#include "linear.cuh"
#include "route.cuh"

__shared__ Pick picks[ROWS][32];

// With SECTION_PACKETS, the downs' inputs do not fit together, and come in sections of that many.
template <int WIDTH, int INNER, int COUNT, int USED, bool SIGMOIDS, bool RENORMALISED, int RUNS,
          int USED_RUNS, int INWARD, int OUTWARD, int ACTIVATION, int UP_ACTIVATION, bool BIASED,
          bool ACCUMULATES, int SECTION_PACKETS>
struct Experts {
  enum { WORDS_OF_EXPERTS };
  using In = Matrix<INWARD, WIDTH>;
  using Out = Matrix<OUTWARD, INNER>;
  using Input = InputRow<WIDTH, GROUP * In::GROUPS, RMS_NORM>;
  using Choice = Router<COUNT, USED, SIGMOIDS, RENORMALISED, RUNS, USED_RUNS>;
  static constexpr int INNER_PANELS = ceil_div(INNER, PANEL), IN_PANELS = USED * INNER_PANELS,
                       OUT_PANELS = ceil_div(WIDTH, PANEL);
  static constexpr int IN_PACKETS = 2 * In::PACKETS, OUT_PACKETS = USED * Out::PACKETS,
                       INNERS_STRIDE = row_stride(IN_PANELS * PANEL);
  static constexpr int PARTIAL_BYTES = PARTIAL_PACKETS * ROWS * PANEL * 4,
                       EXPERT_BYTES = group_offset(Out::ENCODING, Out::GROUPS);
  static constexpr bool WHOLE = SECTION_PACKETS == 0;
  using Downs = Sections<OUTWARD, INNER, OUT_PANELS, USED, 1, SECTION_PACKETS, 0>;
  static_assert(PARTIAL_BYTES + most(WHOLE * USED * EXPERT_BYTES,
                                     group_offset(In::ENCODING, In::GROUPS)) <=
                        SCRATCH_BYTES &&
                    most(IN_PACKETS, OUT_PACKETS) <= PARTIAL_PACKETS,
                "the plan leaves room");

  static INLINE uint8_t* input() { return Worker::scratch() + PARTIAL_BYTES; }
  static INLINE void meet_producers() {
    asm volatile("bar.sync 2, %0;" ::"n"(THREADS + 32 * PRODUCERS) : "memory");
  }

  // Returns where a panel of a row's picks is in the stack of all experts.
  static INLINE int inner_panel(int row, uint32_t panel) {
    return picks[row][panel / INNER_PANELS].expert * (row_stride(INNER) / PANEL) +
           panel % INNER_PANELS;
  }
  static INLINE int outer_panel(int row, int rank, int panel) {
    return picks[row][rank].expert * (row_stride(WIDTH) / PANEL) + panel;
  }

  static INLINE void load(Producer& producer, const Phase& phase) {
    meet_producers();
    int first = share_start(block_id(), IN_PANELS),
        panels = share_start(block_id() + 1, IN_PANELS) - first;
    for (int row = 0; row < least(ROWS, launch.live_rows); row++) {
      producer.share(panels * IN_PACKETS, [&](uint32_t i) {
        In::load(producer, phase.weights(GATES + i / In::PACKETS % 2),
                 inner_panel(row, first + i / IN_PACKETS), i % In::PACKETS);
      });
    }
    first = share_start(block_id(), OUT_PANELS),
    panels = share_start(block_id() + 1, OUT_PANELS) - first;
    for (int row = 0; row < least(ROWS, launch.live_rows); row++) {
      if constexpr (!WHOLE)
        Downs::load(producer, phase.weights(DOWNS),
                    [&](int rank, int panel) { return outer_panel(row, rank, panel); });
      else
        producer.share(panels * OUT_PACKETS, [&](uint32_t i) {
          Out::load(producer, phase.weights(DOWNS),
                    outer_panel(row, i / Out::PACKETS % USED, first + i / OUT_PACKETS),
                    i % Out::PACKETS);
        });
    }
  }

  // Multiplies this block's share of some panels. The thread for each output starts its own reads
  // in `prepare`, and gets the sums of its panel's packets in `finish`. A spare row loads nothing.
  template <class Weights, int COLUMNS, int PANELS, int PACKETS, int INPUT_STEP, class Prepare,
            class Finish>
  static INLINE void multiply(Worker& me, int row, Prepare prepare, Finish finish) {
    constexpr int ROUND = least(THREADS / PANEL, ROWS * PARTIAL_PACKETS / PACKETS);
    float* partials = (float*)me.scratch();
    int first = share_start(block_id(), PANELS), end = share_start(block_id() + 1, PANELS);
    for (int from = first; from < end; from += ROUND) {
      int to = min(end, from + ROUND), place = thread_id() / PANEL;
      float2 prepared = from + place < to ? prepare(from + place) : float2{};
      if (from > first) me.sync();
      me.packets.share(row < launch.live_rows ? (to - from) * PACKETS : 0, [&](uint32_t i) {
        multiply_packet<Weights::FORMAT, COLUMNS, 1>(
            me.packets, i % Weights::PACKETS, input() + i % PACKETS / Weights::PACKETS * INPUT_STEP,
            0, partials + i * PANEL, 0);
      });
      me.sync();
      if (from + place < to)
        finish(from + place, partials + place * PACKETS * PANEL + thread_id() % PANEL, prepared);
    }
  }

  template <int PACKETS>
  static INLINE float total(const float* partials, int row) {
    float sum = 0;
    UNROLL for (int i = 0; i < PACKETS; i++) sum += partials[i * PANEL];
    return ROWS == 1 || row < launch.live_rows ? sum : 0;
  }

  static INLINE void route(Worker& me, const Phase& phase, int row, const Choice& router) {
    uint32_t bits[Choice::OWN];
    me.receive(phase.channel(SCORES), bits, [&](int i) {
      return 32 * i + lane_id() < COUNT ? row * row_stride(COUNT) + 32 * i + lane_id() : -1;
    });
    float scores[Choice::OWN];
    UNROLL for (int i = 0; i < Choice::OWN; i++) scores[i] = value_of(bits[i]);
    picks[row][lane_id()] = router.route(scores, phase.word(GAINS) ? phase.vector(GAINS) : nullptr);
  }

  static INLINE void go_inward(Worker& me, const Phase& phase, int row) {
    Choice router(phase.word(PREFERENCES) ? phase.vector(PREFERENCES) : nullptr);
    Input in;
    in.receive(me, phase, row);
    UNROLL for (int i = 0; i < Input::QUADS; i++) encode<In::ENCODING>(
        in.x[i], input(), Input::quad(i), Input::within(i, GROUP * In::GROUPS));
    if (row == 0 && me.warp < ROWS) route(me, phase, me.warp, router);
    if (row == 0)
      meet_producers(), me.mark(0);
    else
      me.sync();
    float norm = Input::rms_factor(row, phase.number(EPSILON));
    multiply<In, WIDTH, IN_PANELS, IN_PACKETS, 0>(
        me, row,
        [&](int panel) {
          int at = inner_panel(row, panel) * PANEL + thread_id() % PANEL;
          return BIASED ? float2{__ldg(phase.vector(GATE_BIASES) + at),
                                 __ldg(phase.vector(UP_BIASES) + at)}
                        : float2{};
        },
        [&](uint32_t panel, const float* partials, float2 biases) {
          float gate = activate(ACTIVATION, total<In::PACKETS>(partials, row) * norm + biases.x);
          float up =
              activate(UP_ACTIVATION,
                       total<In::PACKETS>(partials + In::PACKETS * PANEL, row) * norm + biases.y);
          phase.channel(INNERS).publish(row * INNERS_STRIDE + panel * PANEL + thread_id() % PANEL,
                                        gate * up * picks[row][panel / INNER_PANELS].weight);
        });
  }

  static INLINE void receive_inners(Worker& me, const Phase& phase, int row) {
    constexpr int EXPERT_QUADS = GROUP / 4 * Out::GROUPS, QUADS = USED * EXPERT_QUADS,
                  TOGETHER = least(8, ceil_div(QUADS, THREADS));
    for (uint32_t first = thread_id(), round = 0; round < ceil_div(QUADS, TOGETHER * THREADS);
         round++, first += TOGETHER * THREADS) {
      uint4 bits[TOGETHER];
      me.receive(phase.channel(INNERS), bits, [&](int i) {
        uint32_t quad = first + i * THREADS, column = quad % EXPERT_QUADS * 4;
        return quad < QUADS && column < INNER
                   ? (int)(row * INNERS_STRIDE + quad / EXPERT_QUADS * INNER_PANELS * PANEL +
                           column)
                   : -1;
      });
      UNROLL for (int i = 0; i < TOGETHER; i++) {
        uint32_t quad = first + i * THREADS;
        encode<Out::ENCODING>(value_of(bits[i]), input() + quad / EXPERT_QUADS * EXPERT_BYTES,
                              quad % EXPERT_QUADS, quad < QUADS);
      }
    }
    me.sync();
    me.mark(2);
  }

  static INLINE void go_outward(Worker& me, const Phase& phase, int row) {
    if constexpr (WHOLE) receive_inners(me, phase, row);
    Channel output = phase.channel(OUTPUT);
    auto place = [&](int panel) {
      return row * row_stride(WIDTH) + panel * PANEL + thread_id() % PANEL;
    };
    auto prepare = [&](int panel) {
      uint32_t residual = 0;
      float bias = 0;
      if (ACCUMULATES) output.peek(place(panel), residual);
      UNROLL for (int rank = 0; rank < BIASED * USED; rank++) bias +=
          picks[row][rank].weight *
          __ldg(phase.vector(DOWN_BIASES) + outer_panel(row, rank, panel) * PANEL +
                thread_id() % PANEL);
      return float2{__uint_as_float(residual), bias};
    };
    auto write = [&](int panel, float sum, float2 before) {
      output.publish(place(panel), value_of(__float_as_uint(before.x)) + before.y + sum);
    };
    if constexpr (WHOLE)
      multiply<Out, INNER, OUT_PANELS, OUT_PACKETS, EXPERT_BYTES>(
          me, row, prepare, [&](int panel, const float* partials, float2 before) {
            write(panel, total<OUT_PACKETS>(partials, row), before);
          });
    else
      Downs::run(me, phase.channel(INNERS), row * INNERS_STRIDE, INNER_PANELS * PANEL,
                 row < launch.live_rows,
                 [&](int panel, int, float sum) { write(panel, sum, prepare(panel)); });
  }

  static INLINE void run(Worker& me, const Phase& phase) {
    ROLLED for (int row = 0; row < ROWS; row++) go_inward(me, phase, row);
    me.mark(1);
    ROLLED for (int row = 0; row < ROWS; row++) go_outward(me, phase, row);
  }
};
