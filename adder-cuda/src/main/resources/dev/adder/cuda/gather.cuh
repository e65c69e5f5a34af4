// Adds up the partial sums of narrow.cuh, in order, and finishes up to three products, or one that
// is gated by the outputs after its own. A kernel with a block for each row does this as it starts,
// which saves a launch.
#pragma once
#include "fragments.cuh"

struct Gathered {
  GATHERED_FIELDS;
};

struct Gather {
  GATHER_FIELDS;

  INLINE float4 sum_of_splits(int row, int at) const {
    constexpr int TOGETHER = 6;
    float4 sum = {};
    for (int first = 0; first < splits; first += TOGETHER) {
      float4 parts[TOGETHER];
      UNROLL for (int i = 0; i < TOGETHER; i++) parts[i] =
          first + i < splits
              ? *(const float4*)(partials + ((uint64_t)(first + i) * tokens + row) * width + at)
              : float4{};
      UNROLL for (float4 part : parts)
          sum = {sum.x + part.x, sum.y + part.y, sum.z + part.z, sum.w + part.w};
    }
    return sum;
  }

  INLINE void finish_four(int row, int at) const {
    int second = round_up(a.stride, NARROW_ROWS), third = second + round_up(b.stride, NARROW_ROWS),
        i = at - (at < second  ? 0
                  : at < third ? second
                               : third);
    auto of = [&](auto x, auto y, auto z) { return at < second ? x : at < third ? y : z; };
    Gathered own = {of(a.out, b.out, c.out), of(a.bias, b.bias, c.bias),
                    of(a.stride, b.stride, c.stride)};
    if (i >= own.stride) return;
    uint64_t quad = ((uint64_t)row * own.stride + i) / 4;
    float4 before = output == ADD_TO_FLOATS ? ((float4*)own.out)[quad] : float4{},
           bias = own.bias ? *(const float4*)(own.bias + i) : float4{};
    float4 x = sum_of_splits(row, at),
           factor = gated ? sum_of_splits(row, second + at) : float4{1, 1, 1, 1};
    auto finish = [&](float sum, float by) { return activate(activation, sum) * scale * by; };
    float4 y = {
        before.x + finish(x.x + bias.x, factor.x), before.y + finish(x.y + bias.y, factor.y),
        before.z + finish(x.z + bias.z, factor.z), before.w + finish(x.w + bias.w, factor.w)};
    if (output == TO_HALVES)
      ((uint2*)own.out)[quad] = {pack_half(y.x, y.y), pack_half(y.z, y.w)};
    else
      ((float4*)own.out)[quad] = y;
  }

  INLINE void finish_row(int row) const {
    if (splits == 0) return;
    for (int at = 4 * threadIdx.x; at < width; at += 4 * blockDim.x) finish_four(row, at);
    __syncthreads();
  }
};
