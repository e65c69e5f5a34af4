// The matrix product for machines without cuBLASLt: c[m x n] = alpha * a[m x k] * w[n x k]' (+ c).
// A block of 4 warps computes 128 x 128 outputs, 32 columns at a time; n and k are multiples of 32.
#pragma once
#include "fragments.cuh"

extern "C" __global__ void __launch_bounds__(128)
    gemm(const uint16_t* a, const uint16_t* w, void* c, int m, int n, int k, int c_stride,
         int output, float alpha) {
  constexpr int SIDE = 128, STEP = 32, STRIDE = STEP + 8, STAGES = 4, STAGE = 2 * SIDE * STRIDE;
  int first_row = blockIdx.x * SIDE, first_column = blockIdx.y * SIDE, steps = k / STEP;
  int row = threadIdx.x / 32 % 2 * 64, column = threadIdx.x / 64 * 64;
  auto fetch = [&](int step) {
    UNROLL for (int pass = 0; pass < 4 && step < steps; pass++) {
      int line = 32 * pass + threadIdx.x / 4, from = step * STEP + threadIdx.x % 4 * 8;
      uint16_t* to = staged + step % STAGES * STAGE + line * STRIDE + threadIdx.x % 4 * 8;
      copy_async(to, a + (uint64_t)min(first_row + line, m - 1) * k + from);
      copy_async(to + SIDE * STRIDE, w + (uint64_t)min(first_column + line, n - 1) * k + from);
    }
    commit_copies();
  };
  float sums[4][8][4] = {};
  for (int step = 0; step < STAGES - 1; step++) fetch(step);
  for (int step = 0; step < steps; step++) {
    await_copies<STAGES - 2>();
    fetch(step + STAGES - 1);
    const uint16_t* tile = staged + step % STAGES * STAGE;
    multiply_tiles<STRIDE>(tile + row * STRIDE, tile + (SIDE + column) * STRIDE, sums);
  }
  UNROLL for (int i = 0; i < 8; i++) {
    UNROLL for (int j = 0; j < 8; j++) {
      int y = first_row + row + 8 * i + lane_id() / 4,
          x = first_column + column + 8 * j + lane_id() % 4 * 2;
      if (y >= m || x >= n) continue;
      uint64_t pair = ((uint64_t)y * c_stride + x) / 2;
      float2 sum = output == ADD_TO_FLOATS ? ((float2*)c)[pair] : float2{};
      sum.x += alpha * sums[i / 2][j][i % 2 * 2], sum.y += alpha * sums[i / 2][j][i % 2 * 2 + 1];
      if (output == TO_HALVES)
        ((uint32_t*)c)[pair] = pack_half(sum.x, sum.y);
      else
        ((float2*)c)[pair] = sum;
    }
  }
}
