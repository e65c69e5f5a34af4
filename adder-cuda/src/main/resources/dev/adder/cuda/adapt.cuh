// The megakernel's phases for low-rank adapters. Shrink comes before a linear step, so its results
// travel while that multiplies. Expand then adds to the step's sums.
#pragma once
#include "linear.cuh"

enum { WORDS_OF_SHRINK, WORDS_OF_TARGET };

// Producers bring each row's adapter into the L2 cache, a share for each block.
template <int FLOATS>
INLINE void prefetch_adapters(const float* all) {
  ROLLED for (int row = 0; row < ROWS; row++) {
    int adapter = launch.rows[row].adapter;
    ROLLED for (int at = 32 * (block_id() * 32 * PRODUCERS + thread_id() - THREADS);
                adapter > 0 && at < FLOATS;
                at +=
                32 * GRID * 32 *
                PRODUCERS) asm volatile("prefetch.global.L2 [%0];" ::"l"(all +
                                                                         (uint64_t)(adapter - 1) *
                                                                             FLOATS +
                                                                         at));
  }
  __syncwarp();
}

// A block takes one output over one part of the columns. A part's results end with its inputs'
// squares.
template <int COLUMNS, int COUNT>
struct Shrink {
  static constexpr int PARTS = ceil_div(COLUMNS, SHRUNK_PART), QUADS = SHRUNK_PART / 4 / THREADS,
                       FLOATS = COUNT * row_stride(COLUMNS);

  static INLINE int place(int row, int part, int index) {
    return row * row_stride(PARTS * (COUNT + 1)) + part * (COUNT + 1) + index;
  }

  static INLINE void load(Producer&, const Phase& phase) {
    prefetch_adapters<FLOATS>(phase.vector(DOWN));
  }

  static INLINE void run(Worker& me, const Phase& phase) {
    ROLLED for (uint32_t item = block_id(); item < PARTS * COUNT; item += GRID) {
      int index = item % COUNT, part = item / COUNT;
      auto column = [&](int i) {
        return part * SHRUNK_PART + 4 * (i % QUADS * THREADS + thread_id());
      };
      float4 w[ROWS * QUADS];
      UNROLL for (int i = 0; i < ROWS * QUADS; i++) {
        int adapter = launch.rows[i / QUADS].adapter;
        const float* own =
            phase.vector(DOWN) + (uint64_t)(adapter - 1) * FLOATS + index * row_stride(COLUMNS);
        w[i] =
            adapter > 0 && column(i) < COLUMNS ? __ldg((const float4*)(own + column(i))) : float4{};
      }
      uint4 bits[ROWS * QUADS];
      me.receive(phase.channel(INPUT), bits, [&](int i) {
        return column(i) < COLUMNS ? i / QUADS * row_stride(COLUMNS) + column(i) : -1;
      });
      float2* partials = (float2*)me.scratch();
      me.sync();
      UNROLL for (int row = 0; row < ROWS; row++) {
        float sum = 0, squares = 0;
        UNROLL for (int i = row * QUADS; i < (row + 1) * QUADS; i++) {
          float4 x = value_of(bits[i]);
          sum += x.x * w[i].x + x.y * w[i].y + x.z * w[i].z + x.w * w[i].w;
          squares += x.x * x.x + x.y * x.y + x.z * x.z + x.w * x.w;
        }
        partials[row * WARPS + me.warp] = {lane_sum(sum), lane_sum(squares)};
      }
      me.sync();
      if (thread_id() < ROWS) {
        float2 total = {};
        UNROLL for (int i = 0; i < WARPS; i++) total.x += partials[thread_id() * WARPS + i].x,
            total.y += partials[thread_id() * WARPS + i].y;
        phase.channel(OUTPUT).publish(place(thread_id(), part, index), total.x);
        if (index == 0) phase.channel(OUTPUT).publish(place(thread_id(), part, COUNT), total.y);
      }
      me.sync();
    }
  }
};

// A thread takes one output of one row, with its factor if there is a gate. Absent targets have no
// width.
template <int COLUMNS, int RANK, bool NORMED, int ACTIVATION, bool GATED, int FIRST, int SECOND,
          int THIRD>
struct Expand {
  static constexpr int COUNT = RANK * (1 + (SECOND > 0) + (THIRD > 0)), EARLY = least(RANK, 16),
                       SIDES = 1 + GATED;
  static constexpr int SECOND_AT = round_up(FIRST, PANEL),
                       THIRD_AT = SECOND_AT + !GATED * round_up(SECOND, PANEL),
                       OUTPUTS = THIRD_AT + round_up(THIRD, PANEL);
  using Shrunk = Shrink<COLUMNS, COUNT>;
  static_assert(4 * ROWS * COUNT <= SCRATCH_BYTES, "the plan leaves room");

  static INLINE void load(Producer&, const Phase& phase) {
    prefetch_adapters<RANK * row_stride(FIRST)>(phase.vector(PRODUCT_WORDS + UP));
    if (SECOND > 0)
      prefetch_adapters<RANK * row_stride(SECOND)>(phase.vector(2 * PRODUCT_WORDS + UP));
    if (THIRD > 0)
      prefetch_adapters<RANK * row_stride(THIRD)>(phase.vector(3 * PRODUCT_WORDS + UP));
  }

  static INLINE void receive_shrunk(Worker& me, const Phase& phase, float* shrunk) {
    constexpr int PARTS = Shrunk::PARTS;
    me.sync();
    ROLLED for (uint32_t first = 32 * me.warp; first < ROWS * COUNT; first += THREADS) {
      uint32_t item = min(first + lane_id(), ROWS * COUNT - 1), bits[(1 + NORMED) * PARTS];
      me.receive(phase.channel(INPUT), bits, [&](int i) {
        return Shrunk::place(item / COUNT, i % PARTS, i < PARTS ? item % COUNT : COUNT);
      });
      float sum = 0, squares = 0;
      UNROLL for (int i = 0; i < PARTS; i++) sum += value_of(bits[i]),
          squares += value_of(bits[NORMED * PARTS + i]);
      shrunk[item] = NORMED ? sum * rsqrtf(squares / COLUMNS + phase.number(EPSILON)) : sum;
    }
    me.sync();
  }

  static INLINE void run(Worker& me, const Phase& phase) {
    float* shrunk = (float*)me.scratch();
    int first = PANEL * share_start(block_id(), ROWS * OUTPUTS / PANEL),
        end = PANEL * share_start(block_id() + 1, ROWS * OUTPUTS / PANEL);
    ROLLED for (int from = first; from < end; from += THREADS) {
      uint32_t item = min(from + thread_id(), end - 1), row = item / OUTPUTS, at = item % OUTPUTS;
      int target = (at >= SECOND_AT) + (at >= THIRD_AT), words = PRODUCT_WORDS * (target + 1),
          adapter = launch.rows[row].adapter;
      int column = at - (target == 0   ? 0
                         : target == 1 ? SECOND_AT
                                       : THIRD_AT),
          stride = row_stride(target == 0   ? FIRST
                              : target == 1 ? SECOND
                                            : THIRD);
      auto place = [&](int) { return from + thread_id() < end ? (int)row * stride + column : -1; };
      auto weight = [&](int side, int r) {
        return adapter > 0 ? __ldg(phase.vector(words + PRODUCT_WORDS * side + UP) +
                                   ((uint64_t)(adapter - 1) * RANK + r) * stride + column)
                           : 0;
      };
      float early[SIDES][EARLY], sums[SIDES];
      uint32_t bits[SIDES][1];
      UNROLL for (int side = 0; side < SIDES; side++) {
        UNROLL for (int r = 0; r < EARLY; r++) early[side][r] = weight(side, r);
        me.request(phase.channel(words + PRODUCT_WORDS * side + SUMS), bits[side], place);
      }
      if (from == first) receive_shrunk(me, phase, shrunk);
      UNROLL for (int side = 0; side < SIDES; side++) {
        const float* own = shrunk + row * COUNT + (target + side) * RANK;
        float added = 0;
        UNROLL for (int r = 0; r < EARLY; r++) added += early[side][r] * own[r];
        _Pragma("unroll 8") for (int r = EARLY; r < RANK; r++) added += weight(side, r) * own[r];
        me.await(phase.channel(words + PRODUCT_WORDS * side + SUMS), bits[side], place);
        sums[side] = value_of(bits[side][0]) + added;
      }
      float y = activate(ACTIVATION, sums[0]) * phase.number(PRODUCT_WORDS + RESULT_SCALE) *
                (GATED ? sums[SIDES - 1] : 1);
      if (place(0) >= 0) phase.channel(words + RESULT).publish(place(0), y);
    }
    me.sync();
  }
};
