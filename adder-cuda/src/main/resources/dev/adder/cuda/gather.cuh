// Finishes up to three products, or one that is gated by the outputs after its own. Where a product
// was split along its columns, its partial sums are added in order. A kernel with a block for each
// row does that as it starts, which saves a launch.
#pragma once
#include "common.cuh"

struct Gathered {
  GATHERED_FIELDS;
};

// The products' outputs are numbered side by side, each from a multiple of BATCHED_ROWS.
struct Gather {
  GATHER_FIELDS;

  INLINE int start_of(int product) const {
    return (product > 0) * round_up(a.stride, BATCHED_ROWS) +
           (product > 1) * round_up(b.stride, BATCHED_ROWS);
  }

  INLINE float* partial(int split, int row, int at) const {
    return partials + ((uint64_t)split * tokens + row) * width + at;
  }

  INLINE float4 sum_of_splits(int row, int at) const {
    constexpr int TOGETHER = 8;
    float4 sum = {};
    for (int first = 0; first < splits; first += TOGETHER) {
      float4 parts[TOGETHER];
      UNROLL for (int i = 0; i < TOGETHER; i++) parts[i] =
          first + i < splits ? *(const float4*)partial(first + i, row, at) : float4{};
      UNROLL for (float4 part : parts)
          sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    return sum;
  }

  // Stores and returns four outputs, whose sums and factors are asked for if there are any.
  template <class Sums, class Factors>
  INLINE float4 finish_with(int row, int at, Sums sums, Factors factors) const {
    auto of = [&](auto x, auto y, auto z) {
      return at < start_of(1) ? x : at < start_of(2) ? y : z;
    };
    Gathered own = {of(a.out, b.out, c.out), of(a.bias, b.bias, c.bias),
                    of(a.stride, b.stride, c.stride)};
    int i = at - of(0, start_of(1), start_of(2));
    if (i >= own.stride) return {};
    uint64_t quad = ((uint64_t)row * own.stride + i) / 4;
    float4 before = output == ADD_TO_FLOATS ? ((float4*)own.out)[quad] : float4{},
           bias = own.bias ? *(const float4*)(own.bias + i) : float4{}, x = sums(),
           factor = factors();
    x = {x.x + bias.x, x.y + bias.y, x.z + bias.z, x.w + bias.w};
    auto each = [&](int kind) {
      x = {activate(kind, x.x), activate(kind, x.y), activate(kind, x.z), activate(kind, x.w)};
    };
    if (activation == SILU)
      each(SILU);
    else if (activation != IDENTITY)
      each(activation);
    float4 y = {before.x + x.x * scale * factor.x, before.y + x.y * scale * factor.y,
                before.z + x.z * scale * factor.z, before.w + x.w * scale * factor.w};
    if (output == TO_HALVES)
      ((uint2*)own.out)[quad] = {pack_half(y.x, y.y), pack_half(y.z, y.w)};
    else
      ((float4*)own.out)[quad] = y;
    return y;
  }

  INLINE void finish(int row, int at, float4 sums, float4 factors) const {
    finish_with(row, at, [&] { return sums; }, [&] { return factors; });
  }

  INLINE float4 finish_four(int row, int at) const {
    return finish_with(
        row, at, [&] { return sum_of_splits(row, at); },
        [&] { return gated ? sum_of_splits(row, start_of(1) + at) : float4{1, 1, 1, 1}; });
  }

  // A warp finishes one product's outputs from `first` up to `end`.
  INLINE void finish_part(int row, int product, int first, int end) const {
    for (int at = first / 4 * 4 + 4 * lane_id(); splits > 0 && at < end; at += 128)
      finish_four(row, start_of(product) + at);
  }

  INLINE void finish_row(int row) const {
    if (splits == 0) return;
    for (int at = 4 * threadIdx.x; at < width; at += 4 * blockDim.x) finish_four(row, at);
    __syncthreads();
  }
};
