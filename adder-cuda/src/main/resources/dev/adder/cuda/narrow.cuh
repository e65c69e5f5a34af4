// The matrix product for a few dozen rows, which reads weights once, as they are stored. A block
// takes NARROW_ROWS outputs of 64 tokens over a split of the columns, and leaves partial sums as
// [split][token][output]; gather.cuh adds the splits in order. Sums do not care about the order of
// columns, so lane 4g + t simply holds block t of row g of each panel.
#pragma once
#include "gather.cuh"
#include "tiles.cuh"

// One block's work: 4 warps, each with 4 panels.
template <int F>
struct Narrow {
  using T = Format<F>;
  // A stage is 64 columns, 16 for each t: inputs as [eight of those][token][t], then any dense
  // weights as [panel][eight][t][row]. Dense columns are neighbours; quantised ones are half of a
  // group of each of a tile's blocks.
  static constexpr int INPUT_ROW = 4 * NARROW_TOKENS + 4,
                       STAGE = 2 * INPUT_ROW + 2 * 4 * NARROW_ROWS;
  const uint8_t* panels[4];
  const uint16_t* input;
  int lane = lane_id(), warp = threadIdx.x / 32, stride, first_token, count, first, end;
  float sums[2][NARROW_TOKENS / 8][4] = {};

  INLINE uint4* stage(int step) const { return (uint4*)staged + step % NARROW_STAGES * STAGE; }
  INLINE uint4* weights_in(int step) const { return stage(step) + 2 * INPUT_ROW + warp * 4 * 64; }
  // Keeps both the copies and the reads free of bank conflicts.
  static INLINE int swizzled(int block, int row) { return PANEL * block + (row ^ 2 * block); }

  INLINE void fetch_weights(int step) const {
    if (T::QUANTISED || step >= end) return;
    UNROLL for (int i = 0; i < 8; i++) {
      int quarter = i % 2 * 2 + lane / 16, block = lane / PANEL % 2;
      copy_once(weights_in(step) + 32 * (i / 2 * 2 + quarter % 2) +
                    swizzled(2 * block + quarter / 2, lane % PANEL),
                panels[i / 2] + step / 2 * T::TILE_BYTES +
                    16 * (32 * quarter + 16 * (step % 2) + lane % 16));
    }
  }

  INLINE void fetch_inputs(int step) const {
    int block = lane / 2 % 4,
        group = (step / 2 / T::GROUPS * TILE_BLOCKS + block) * T::GROUPS + step / 2 % T::GROUPS;
    int column =
        T::QUANTISED ? group * GROUP + (step % 2 * 2 + lane % 2) * 8 : 64 * step + 8 * (lane % 8);
    UNROLL for (int pass = 0; pass < NARROW_TOKENS / 16; pass++) {
      int token = 16 * pass + threadIdx.x / 8;
      uint4* to = stage(step) + lane % 2 * INPUT_ROW + 4 * token + block;
      if (step >= end || token >= count) break;

      if (column < stride)
        copy_async(to, input + token * stride + column);
      else
        *to = {};
    }
    commit_copies();
  }

  // Multiplies a step, given each panel's weights as pairs of halves. Tokens past the count get
  // nonsense.
  template <class Weights>
  INLINE void multiply(int step, Weights weights) {
    await_copies<NARROW_STAGES - 2>();
    fetch_weights(step + NARROW_STAGES - 1), fetch_inputs(step + NARROW_STAGES - 1);
    UNROLL for (int i = 0; i < 2; i++) {
      uint4 w[] = {weights(0, i), weights(1, i), weights(2, i), weights(3, i)};
      UNROLL for (int j = 0; j < NARROW_TOKENS / 8; j++) {
        if (j == 4 && count <= 32) break;
        uint4 x = stage(step)[i * INPUT_ROW + 32 * j + lane];
        UNROLL for (int p = 0; p < 2; p++)
            mma(sums[p][j], {w[2 * p].x, w[2 * p + 1].x, w[2 * p].y, w[2 * p + 1].y}, x.x, x.y);
        UNROLL for (int p = 0; p < 2; p++)
            mma(sums[p][j], {w[2 * p].z, w[2 * p + 1].z, w[2 * p].w, w[2 * p + 1].w}, x.z, x.w);
      }
    }
  }

  INLINE void multiply_quantised(int tile) {
    UNROLL for (int g = 0; g < T::GROUPS; g++) {
      uint4 w[4][4];
      UNROLL for (int p = 0; p < 4; p++) {
        float x[GROUP];
        T::values(T::block(panels[p] + tile * T::TILE_BYTES, lane % 4 * PANEL + lane / 4), g, x);
        UNROLL for (int i = 0; i < GROUP; i += 8)
            w[p][i / 8] = {pack_small(x[i], x[i + 1]), pack_small(x[i + 2], x[i + 3]),
                           pack_small(x[i + 4], x[i + 5]), pack_small(x[i + 6], x[i + 7])};
        if (g == 0 && 2 * T::GROUPS * (tile + 2) < end)
          for (int at = 64 * lane; at < T::TILE_BYTES; at += 64 * 32)
            asm volatile(
                "prefetch.global.L2 [%0];" ::"l"(panels[p] + (tile + 2) * T::TILE_BYTES + at));
      }
      UNROLL for (int half = 0; half < 2; half++) multiply(
          2 * (tile * T::GROUPS + g) + half, [&](int p, int i) { return w[p][2 * half + i]; });
    }
  }

  // Takes one split of the columns, for the tokens from one up to an end.
  INLINE void run(const uint16_t* inputs, int columns, int from, int until, uint32_t split,
                  uint32_t splits) {
    int tiles = T::tiles(columns);
    first_token = from;
    first = tiles * split / splits * 2 * T::GROUPS,
    end = tiles * (split + 1) / splits * 2 * T::GROUPS;
    stride = round_up(columns, 32), count = min(NARROW_TOKENS, until - from),
    input = inputs + (uint64_t)first_token * stride;
    let_next_start();
    for (int step = first; step < first + NARROW_STAGES - 1; step++) fetch_weights(step);
    await_previous();
    for (int step = first; step < first + NARROW_STAGES - 1; step++) fetch_inputs(step);
    if constexpr (T::QUANTISED)
      for (int tile = first / 2 / T::GROUPS; tile < end / 2 / T::GROUPS; tile++)
        multiply_quantised(tile);
    else
      for (int step = first; step < end; step++)
        multiply(step, [&](int p, int i) {
          return weights_in(step)[32 * (2 * p + i) + swizzled(lane % 4, lane / 4)];
        });
  }

  // Calls back with each token that a lane has sums for, and its sum for each panel.
  template <class Store>
  INLINE void each_token(Store store) {
    UNROLL for (int j = 0; j < NARROW_TOKENS / 4; j++) {
      int token = j / 2 * 8 + lane % 4 * 2 + j % 2;
      if (token < count)
        store((uint64_t)first_token + token,
              [&](int p) { return sums[p / 2][j / 2][p % 2 * 2 + j % 2]; });
    }
  }

  INLINE void aim(int p, const uint8_t* matrix, int rows, int row, int columns) {
    panels[p] = matrix + (uint64_t)(min(row, rows - 1) / PANEL) * T::tiles(columns) * T::TILE_BYTES;
  }

  INLINE void leave_sums(float* partials, int rows_left, int tokens, int width) {
    each_token([&](uint64_t token, auto sum) {
      float* to = partials + ((uint64_t)blockIdx.y * tokens + token) * width + lane / 4;
      UNROLL for (int p = 0; p < 4; p++) to[p * PANEL] = p * PANEL < rows_left ? sum(p) : 0;
    });
  }

  // Odd panels are the factors of the even ones.
  INLINE void finish_gated(uint16_t* out, int own, int rows, int activation) {
    int width = round_up(rows, 32);
    each_token([&](uint64_t token, auto sum) {
      UNROLL for (int p = 0; p < 4; p += 2) {
        int row = own + p / 2 * PANEL + lane / 4;
        if (row < width)
          out[token * width + row] =
              to_half(row < rows ? activate(activation, sum(p)) * sum(p + 1) : 0);
      }
    });
  }

  // Up to three matrices of one input, whose sums lie side by side in whole blocks. With no width
  // there is one split and nothing to gather: the first matrix is gated by the second.
  INLINE void project(const uint8_t* a, const uint8_t* b, const uint8_t* c, int a_rows, int b_rows,
                      int c_rows, const uint16_t* inputs, void* out, int columns, int tokens,
                      int width, int activation) {
    int at = blockIdx.x / ceil_div(tokens, NARROW_TOKENS) * NARROW_ROWS + 4 * warp * PANEL,
        second = round_up(a_rows, NARROW_ROWS), third = second + round_up(b_rows, NARROW_ROWS);
    auto of = [&](auto x, auto y, auto z) { return at < second ? x : at < third ? y : z; };
    int rows = of(a_rows, b_rows, c_rows), own = at - of(0, second, third);
    UNROLL for (int p = 0; p < 4; p++) {
      if (width)
        aim(p, of(a, b, c), rows, own + p * PANEL, columns);
      else
        aim(p, p % 2 ? b : a, a_rows, at / 2 + p / 2 * PANEL, columns);
    }
    run(inputs, columns, blockIdx.x % ceil_div(tokens, NARROW_TOKENS) * NARROW_TOKENS, tokens,
        blockIdx.y, gridDim.y);
    if (width)
      leave_sums((float*)out + at, rows - own, tokens, width);
    else
      finish_gated((uint16_t*)out, at / 2, a_rows, activation);
  }
};

#define NARROW(F)                                                                               \
  extern "C" __global__ void __launch_bounds__(128, 2) narrow_##F(                              \
      const uint8_t* a, const uint8_t* b, const uint8_t* c, int a_rows, int b_rows, int c_rows, \
      const uint16_t* input, void* out, int columns, int tokens, int width, int activation) {   \
    Narrow<F>().project(a, b, c, a_rows, b_rows, c_rows, input, out, columns, tokens, width,    \
                        activation);                                                            \
  }
