// Rounds rows of halves to 8-bit floats, a block and a scale for each row.
#pragma once
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(256)
    round_rows(const uint4* halves, uint2* codes, float* scales, int eights) {
  constexpr int KEPT = 8;
  __shared__ float peaks[8];
  halves += (uint64_t)blockIdx.x * eights, codes += (uint64_t)blockIdx.x * eights;
  let_next_start(), await_previous();
  uint4 kept[KEPT];
  UNROLL for (int k = 0, i = threadIdx.x; k < KEPT; k++, i += 256) kept[k] =
      i < eights ? halves[i] : uint4{};
  auto each_eight = [&](auto visit) {
    float x[8];
    UNROLL for (int k = 0, i = threadIdx.x; k < KEPT; k++, i += 256) if (i < eights)
        unpack_eight(kept[k], x),
        visit(i, x);
    for (int i = threadIdx.x + 256 * KEPT; i < eights; i += 256)
      unpack_eight(halves[i], x), visit(i, x);
  };
  float peak = 1e-30f;
  each_eight([&](int, const float* x) {
    UNROLL for (int i = 0; i < 8; i++) peak = fmaxf(peak, fabsf(x[i]));
  });
  peaks[threadIdx.x / 32] = lane_max(peak);
  __syncthreads();
  peak = lane_max<8>(peaks[threadIdx.x % 8]);
  if (threadIdx.x == 0) scales[blockIdx.x] = peak / 448;
  float inverse = 448 / peak;
  each_eight([&](int at, const float* x) {
    uint16_t pairs[4];
    UNROLL for (int i = 0; i < 4; i++) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" :
                                           "=h"(pairs[i]) : "f"(x[2 * i] * inverse),
                                           "f"(x[2 * i + 1] * inverse));
    codes[at] = {pairs[0] | (uint32_t)pairs[1] << 16, pairs[2] | (uint32_t)pairs[3] << 16};
  });
}
