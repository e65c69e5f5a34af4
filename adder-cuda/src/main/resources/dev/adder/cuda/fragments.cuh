// Moving tiles of halves through shared memory into the tensor cores' operands.
#pragma once
#include "common.cuh"

extern __shared__ __align__(1024) uint16_t staged[];

INLINE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int PENDING>
INLINE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
  __syncthreads();
}

// 16 rows by 16 summed columns, as the first operand.
INLINE uint4 load_left(const uint16_t* tile, int stride) {
  return load_matrices(tile + lane_id() % 16 * stride + lane_id() / 16 * 8);
}

// 16 outputs by 16 summed columns, as two second operands: (x, y) and (z, w).
INLINE uint4 load_right(const uint16_t* tile, int stride) {
  return load_matrices(tile + (lane_id() / 16 * 8 + lane_id() % 8) * stride +
                       lane_id() / 8 % 2 * 8);
}

// The same from 16 summed rows by 16 outputs.
INLINE uint4 load_right_transposed(const uint16_t* tile, int stride) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(shared_address(tile + lane_id() % 16 * stride + lane_id() / 16 * 8)));
  return m;
}

// Adds the product of two tiles, each of 64 rows by 32 summed columns.
template <int STRIDE>
INLINE void multiply_tiles(const uint16_t* inputs, const uint16_t* weights,
                           float (&sums)[4][8][4]) {
  UNROLL for (int at = 0; at < 32; at += 16) {
    uint4 left[4];
    UNROLL for (int i = 0; i < 4; i++) left[i] = load_left(inputs + 16 * i * STRIDE + at, STRIDE);
    UNROLL for (int j = 0; j < 4; j++) {
      uint4 right = load_right(weights + 16 * j * STRIDE + at, STRIDE);
      UNROLL for (int i = 0; i < 4; i++) mma(sums[i][2 * j], left[i], right.x, right.y),
          mma(sums[i][2 * j + 1], left[i], right.z, right.w);
    }
  }
}
