// Every block needs all of a step's input, and for several wide rows, receiving and rounding it
// takes longer than the products. So a phase of its own rounds each group once, and passes it on in
// 40 bytes rather than 128. The bits that tags displace from the codes travel beside the scale.
#pragma once
#include "inputs.cuh"

// The sums of squares of every 16 groups of the last rows that came with any.
constexpr int MOST_NORMED_GROUPS = 256;  // DecodePlan.java repeats it
__shared__ float relayed_squares[ROWS * MOST_NORMED_GROUPS / 16];

// GROUPS is a row's, and a multiple of 16, so that rows leave no word of their place unwritten.
// NORMED applies the weights of an RMS norm, and adds a word for each group's sum of squares.
template <int COLUMNS, int GROUPS, bool NORMED = false>
struct Relay : NoWeights {
  static constexpr int ITEMS = ROWS * GROUPS, TAILS = 8 * ITEMS, SQUARES = 10 * ITEMS;

  static INLINE void run(Worker& me, const Phase& phase) {
    Channel output = phase.channel(OUTPUT);
    ROLLED for (int quad = (me.warp * GRID + block_id()) * 32 + lane_id(); quad < 8 * ITEMS;
                quad += GRID * THREADS) {
      int item = quad / 8, column = 4 * (quad % (8 * GROUPS));
      float4 weight = NORMED && column < COLUMNS
                          ? __ldg((const float4*)(phase.vector(NORM_WEIGHT) + column))
                          : float4{};
      uint4 bits[1];
      me.receive(phase.channel(INPUT), bits, [&](int) {
        return column < COLUMNS ? item / GROUPS * row_stride(COLUMNS) + column : -1;
      });
      float4 x = value_of(bits[0]);
      if (NORMED) {
        float squares = lane_sum<1, 8>(x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w);
        if (quad % 8 == 0) output.publish(SQUARES + item, squares);
        x = {x.x * weight.x, x.y * weight.y, x.z * weight.z, x.w * weight.w};
      }
      publish(output, quad, x);
    }
  }

  // A whole warp publishes neighbouring quads.
  static INLINE void publish(const Channel& output, int quad, const float4& values) {
    int item = quad / 8, word = quad % 8;
    Rounded x(values);
    uint32_t displaced = lane_sum<1, 8>((x.codes & 3) << (2 + 2 * word));
    output.publish(word / 4 * 4 * ITEMS + 4 * item + word % 4, __uint_as_float(x.codes));
    if (word < 2)
      output.publish(TAILS + 2 * item + word, word ? __uint_as_float(displaced) : x.scale);
  }

  struct Item {
    uint4 codes[2];
    uint2 tail;
    uint32_t squares;
  };

  struct Items {
    Channel channel;

    INLINE void peek(int item, Item& bits) const {
      UNROLL for (int i = 0; i < 2; i++) channel.peek(4 * (i * ITEMS + item), bits.codes[i]);
      channel.peek(TAILS + 2 * item, bits.tail);
      if (NORMED) channel.peek(SQUARES + item, bits.squares);
    }
    INLINE bool fresh(const Item& bits) const {
      return channel.fresh(bits.codes[0]) & channel.fresh(bits.codes[1]) &
             channel.fresh(bits.tail.x) & channel.fresh(bits.tail.y) &
             (!NORMED || channel.fresh(bits.squares));
    }
  };

  // Leaves COUNT groups of each row in shared memory: those from `first`, and before `groups`.
  template <int COUNT = GROUPS>
  static INLINE void receive(Worker& me, const Channel& input, uint8_t* rows, int row_bytes,
                             int first, int groups) {
    constexpr int WANTED = ROWS * COUNT, EACH = ceil_div(WANTED, THREADS);
    auto item = [thread = thread_id(), first](int i) {
      int own = i * THREADS + thread;
      if ((i + 1) * THREADS > WANTED && own >= WANTED) return -1;
      if (COUNT == GROUPS) return own;
      return first + own % COUNT < GROUPS ? own / COUNT * GROUPS + first + own % COUNT : -1;
    };
    // Asking for all of it too early would only delay what is still to be written.
    me.take(input, item(0) < 0 ? -1 : TAILS + 2 * item(0));
    Item bits[EACH];
    me.receive(Items{input}, bits, item);
    UNROLL for (int i = 0; i < EACH; i++) {
      float squares = NORMED ? lane_sum<1, 16>(value_of(bits[i].squares)) : 0;
      if (NORMED && item(i) >= 0 && lane_id() % 16 == 0) relayed_squares[item(i) / 16] = squares;
      if (item(i) < 0 || item(i) % GROUPS >= groups) continue;
      uint32_t codes[8];
      int minus_sums[2] = {};
      UNROLL for (int j = 0; j < 8; j++) {
        codes[j] = part(bits[i].codes[j / 4], j % 4) & ~3u | bits[i].tail.y >> (2 + 2 * j) & 3;
        minus_sums[j / 4] = __dp4a((int)codes[j], -1, minus_sums[j / 4]);
      }
      *(Int8Group*)(rows + item(i) / GROUPS * row_bytes +
                    group_offset(AS_INT8, item(i) % GROUPS)) = {
          {{codes[0], codes[1], codes[2], codes[3]}, {codes[4], codes[5], codes[6], codes[7]}},
          value_of(bits[i].tail.x),
          minus_sums[0] + minus_sums[1],
          minus_sums[0],
          0};
    }
  }

  // Valid after the block has synchronised.
  static INLINE float rms_factor(int row, float epsilon) {
    float total = 0;
    UNROLL for (int i = 0; i < GROUPS / 16; i++) total += relayed_squares[row * GROUPS / 16 + i];
    return NORMED ? rsqrtf(total / COLUMNS + epsilon) : 1;
  }
};
