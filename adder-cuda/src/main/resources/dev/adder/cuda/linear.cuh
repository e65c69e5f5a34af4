// A linear step. Each block takes an even share of the panels of all its products. Warps leave each
// packet's sums in shared memory, and one thread for each output adds them up in a fixed order.
#pragma once
#include "sections.cuh"

enum { WORDS_OF_PRODUCT };
enum Destination { STORE, ACCUMULATE, LOGITS };

// FIRST is its first panel among the step's.
template <int COLUMNS, int INDEX, int FIRST, int WIDTH, int FORMAT, int FACTOR_FORMAT,
          int ACTIVATION, bool BIASED, int TO>
struct Product {
  using Weight = Matrix<FORMAT, COLUMNS>;
  using Factor = Matrix<FACTOR_FORMAT, COLUMNS>;
  static constexpr int END = FIRST + ceil_div(WIDTH, PANEL),
                       PACKETS = Weight::PACKETS + Factor::PACKETS;
  static constexpr int WORDS = PRODUCT_WORDS * (INDEX + 1), START = FIRST,
                       FORMATS = 256 * FORMAT + FACTOR_FORMAT;

  static constexpr int groups_as(int encoding) {
    return most(Weight::groups_as(encoding), Factor::groups_as(encoding));
  }
  static INLINE int packets(int from, int to) {
    return max(0, min(to, END) - max(from, FIRST)) * PACKETS;
  }

  static INLINE void load(Producer& producer, const Phase& phase, int from, int to) {
    const uint8_t *weight = phase.weights(WORDS + WEIGHT), *factor = phase.weights(WORDS + FACTOR);
    producer.share(packets(from, to), [&](uint32_t i) {
      int panel = max(from, FIRST) - FIRST + i / PACKETS, packet = i % PACKETS;
      if (Factor::PACKETS == 0 || packet < Weight::PACKETS)
        Weight::load(producer, weight, panel, packet);
      else
        Factor::load(producer, factor, panel, packet - Weight::PACKETS);
    });
  }

  // Multiplies `count` packets, starting with the round's panel `first`.
  template <class Step>
  static INLINE void multiply(Worker& me, int first, int count) {
    me.packets.share(count, [&](uint32_t i) {
      int panel = first + i / PACKETS, packet = i % PACKETS;
      float* out = Step::partials(panel, 0) + packet * PANEL;
      if (FACTOR_FORMAT == NO_FORMAT || FACTOR_FORMAT == FORMAT || packet < Weight::PACKETS)
        multiply_packet<FORMAT, COLUMNS>(me.packets, packet % Weight::PACKETS,
                                         Step::input(Weight::ENCODING), Step::ROW_BYTES, out,
                                         Step::PACKETS * PANEL);
      else if constexpr (FACTOR_FORMAT != NO_FORMAT)
        multiply_packet<FACTOR_FORMAT, COLUMNS>(me.packets, packet - Weight::PACKETS,
                                                Step::input(Factor::ENCODING), Step::ROW_BYTES, out,
                                                Step::PACKETS * PANEL);
    });
  }

  static INLINE int column(int panel) { return (panel - FIRST) * PANEL + thread_id() % PANEL; }

  // Starts the reads that finish needs, so that they arrive during the products.
  static INLINE void prepare(const Phase& phase, int panel, int row, float& bias,
                             uint32_t& residual) {
    const float* biases = phase.vector(WORDS + BIAS);
    Channel output = phase.channel(WORDS + DESTINATION);
    if (panel < FIRST || panel >= END) return;
    if (BIASED) bias = __ldg(biases + column(panel));
    if (TO == ACCUMULATE) output.peek(row * row_stride(WIDTH) + column(panel), residual);
  }

  static INLINE void finish(const Phase& phase, int panel, int row, const float* partials,
                            float norm, float bias, uint32_t residual, float& peak) {
    float scale = phase.number(WORDS + SCALE);
    Channel output = phase.channel(WORDS + DESTINATION);
    if (panel < FIRST || panel >= END) return;
    float sum = 0, factor = 0;
    UNROLL for (int i = 0; i < Weight::PACKETS; i++) sum += partials[i * PANEL];
    UNROLL for (int i = Weight::PACKETS; i < PACKETS; i++) factor += partials[i * PANEL];
    write(output, panel, row, sum, factor, norm, bias, scale, residual, peak);
  }

  static INLINE void write(const Channel& output, int panel, int row, float sum, float factor,
                           float norm, float bias, float scale, uint32_t residual, float& peak) {
    float y = activate(ACTIVATION, sum * norm + bias) * scale;
    if (FACTOR_FORMAT != NO_FORMAT) y *= factor * norm;
    if (TO != LOGITS)
      return output.publish(row * row_stride(WIDTH) + column(panel), y + value_of(residual));
    int logits = launch.rows[row].output;
    if (logits < 0 || column(panel) >= WIDTH) return;
    launch.logits[logits * row_stride(WIDTH) + column(panel)] = y;
    peak = fmaxf(peak, y);
  }
};

// Each thread's largest logit, which the choice of token starts from.
__shared__ float thread_peaks[THREADS];

// RELAYED is the groups in a row that comes rounded from a Relay, or zero. With LEFT_BEHIND, the
// last linear step has received the same input.
template <int COLUMNS, int NORM, int RELAYED, bool LEFT_BEHIND, class... Products>
struct Linear {
  using Relayed = Relay<COLUMNS, RELAYED, NORM != NO_NORM>;
  static constexpr int PANELS = most(Products::END...), PACKETS = most(Products::PACKETS...);
  static constexpr int ROUND = least(THREADS / PANEL / ROWS, PARTIAL_PACKETS / PACKETS);  // panels

  static constexpr int groups_as(int encoding) { return most(Products::groups_as(encoding)...); }
  static constexpr int start_of(int encoding) {
    return encoding == 0
               ? 0
               : start_of(encoding - 1) + group_offset(encoding - 1, groups_as(encoding - 1));
  }
  // Rows start 32 bytes apart in the banks, since the tensor cores' operands mix them.
  static constexpr int ROW_BYTES = ROWS == 1 ? start_of(AS_INT8 + 1)
                                             : round_up(start_of(AS_INT8 + 1), 128) + 32,
                       PARTIAL_BYTES = PARTIAL_PACKETS * ROWS * PANEL * 4;
  static constexpr int BF16_START = start_of(AS_BF16), INT8_START = start_of(AS_INT8);
  static_assert(ROUND > 0 && PARTIAL_BYTES + ROWS * ROW_BYTES <= SCRATCH_BYTES,
                "the plan leaves room");
  using Input =
      InputRow<COLUMNS, GROUP * most(groups_as(AS_F32), groups_as(AS_BF16), groups_as(AS_INT8)),
               NORM>;

  static INLINE uint8_t* input(int encoding) {
    return Worker::scratch() + PARTIAL_BYTES +
           (encoding == AS_F32    ? 0
            : encoding == AS_BF16 ? BF16_START
                                  : INT8_START);
  }

  static INLINE float* partials(int panel, int row) {
    return (float*)Worker::scratch() + (panel * ROWS + row) * PACKETS * PANEL;
  }

  static INLINE void load(Producer& producer, const Phase& phase) {
    (Products::load(producer, phase, share_start(block_id(), PANELS),
                    share_start(block_id() + 1, PANELS)),
     ...);
  }

  template <int ENCODING>
  static INLINE void encode_row(const Input& in, int row) {
    constexpr int columns = GROUP * groups_as(ENCODING);
    UNROLL for (int i = 0; i < ceil_div(columns / 4, THREADS); i++) encode<ENCODING>(
        in.x[i], input(ENCODING) + row * ROW_BYTES, Input::quad(i), Input::within(i, columns));
  }

  // Products of the same formats share their code.
  template <class First, class... Others>
  static INLINE void multiply(Worker& me, int from, int to) {
    if constexpr (((Others::FORMATS == First::FORMATS) && ...))
      First::template multiply<Linear>(me, 0, (to - from) * PACKETS);
    else
      (Products::template multiply<Linear>(me, max(0, Products::START - from),
                                           Products::packets(from, to)),
       ...);
  }

  static INLINE void run(Worker& me, const Phase& phase) {
    if (PANELS < GRID && share_start(block_id(), PANELS) == share_start(block_id() + 1, PANELS)) {
      thread_peaks[thread_id()] = LOWEST;
      return;
    }
    if constexpr (!LEFT_BEHIND && RELAYED > 0)
      Relayed::receive(me, phase.channel(INPUT), input(AS_INT8), ROW_BYTES, 0, groups_as(AS_INT8));
    else if constexpr (!LEFT_BEHIND)
      Input::receive_all(me, phase, [](const Input& in, int row) {
        encode_row<AS_F32>(in, row), encode_row<AS_BF16>(in, row), encode_row<AS_INT8>(in, row);
      });
    me.sync();
    me.mark(1);
    int place = thread_id() / PANEL / ROWS, row = thread_id() / PANEL % ROWS;
    float epsilon = phase.number(EPSILON),
          norm = RELAYED > 0 ? Relayed::rms_factor(row, epsilon) : Input::rms_factor(row, epsilon),
          peak = LOWEST;
    int first = share_start(block_id(), PANELS), end = share_start(block_id() + 1, PANELS);
    ROLLED for (int from = first; from < end; from += ROUND) {
      int to = min(end, from + ROUND), panel = from + place < to ? from + place : -1;
      float bias = 0;
      uint32_t residual = 0;
      (Products::prepare(phase, panel, row, bias, residual), ...);
      if (from > first) me.sync();
      multiply<Products...>(me, from, to);
      me.sync();
      me.mark(2);
      (Products::finish(phase, panel, row, partials(place, row) + thread_id() % PANEL, norm, bias,
                        residual, peak),
       ...);
    }
    thread_peaks[thread_id()] = peak;
  }
};

// A step of one matrix and no norm, whose input comes in sections.
template <int COLUMNS, int SECTION_PACKETS, int RELAYED, class Only>
struct WideLinear {
  using Work =
      Sections<Only::Weight::FORMAT, COLUMNS, Only::END, 1, ROWS, SECTION_PACKETS, RELAYED>;

  static INLINE void load(Producer& producer, const Phase& phase) {
    Work::load(producer, phase.weights(Only::WORDS + WEIGHT), [](int, int panel) { return panel; });
  }

  static INLINE void run(Worker& me, const Phase& phase) {
    Work::run(me, phase.channel(INPUT), 0, row_stride(COLUMNS), true,
              [&](int panel, int row, float sum) {
                float bias = 0, peak = LOWEST;
                uint32_t residual = 0;
                Only::prepare(phase, panel, row, bias, residual);
                Only::write(phase.channel(Only::WORDS + DESTINATION), panel, row, sum, 0, 1, bias,
                            phase.number(Only::WORDS + SCALE), residual, peak);
              });
  }
};

template <int WIDTH, int TOKENS, int POSITIONS>
struct Embed : NoWeights {
  enum { WORDS_OF_EMBED };

  static INLINE void run(Worker& me, const Phase& phase) {
    const uint8_t *tokens = phase.weights(TOKEN_TABLE), *positions = phase.weights(POSITION_TABLE);
    float scale = phase.number(TABLE_SCALE);
    Channel output = phase.channel(OUTPUT);
    for (int i = (me.warp * GRID + block_id()) * 32 + lane_id(); i < ROWS * row_stride(WIDTH);
         i += GRID * THREADS) {
      const Row& row = launch.rows[i / row_stride(WIDTH)];
      int column = i % row_stride(WIDTH);
      output.publish(i, column < WIDTH
                            ? embedding<TOKENS, POSITIONS>(tokens, positions, WIDTH, scale,
                                                           row.token, row.position, column)
                            : 0);
    }
  }
};

template <int WIDTH, int NORM>
struct Normalise : NoWeights {
  static INLINE void run(Worker& me, const Phase& phase) {
    constexpr int PANELS = ceil_div(WIDTH, PANEL);
    Channel output = phase.channel(OUTPUT);
    for (int row = 0; row < ROWS; row++) {
      InputRow<WIDTH, PANELS * PANEL, NORM> in;
      in.receive(me, phase, row);
      me.sync();
      float factor = in.rms_factor(row, phase.number(EPSILON));
      UNROLL for (int i = 0; i < in.QUADS; i++) {
        int panel = in.quad(i) * 4 / PANEL, at = row * row_stride(WIDTH) + 4 * in.quad(i);
        if (panel < share_start(block_id(), PANELS) || panel >= share_start(block_id() + 1, PANELS))
          continue;
        output.publish(at, float4{in.x[i].x * factor, in.x[i].y * factor, in.x[i].z * factor,
                                  in.x[i].w * factor});
      }
    }
    me.sync();
  }
};
