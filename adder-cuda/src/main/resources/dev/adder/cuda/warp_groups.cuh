// Hopper's products, which four warps start together and which then run by themselves.
#pragma once
#include "common.cuh"

#define HAS_WARP_GROUPS (__CUDA_ARCH__ == 900 && !PLAIN_COPIES)

// Rows of 128 swizzled bytes, eight of them in every 1,024.
INLINE uint64_t describe_rows(uint32_t address) {
  return 1ull << 62 | 64ull << 32 | 64 << 16 | (address & 0x3ffff) >> 4;
}

// The instruction names its width and each of its sums, so every width has a text of its own.
template <int EIGHTS>
INLINE void start_product(uint4& weights, uint64_t inputs, float (*sums)[4]);

#if FP8_INPUTS
#define OPERANDS "k32.f32.e4m3.e4m3"
#define UNTRANSPOSED ""
#else
#define OPERANDS "k16.f32." HALF_NAME "." HALF_NAME
#define UNTRANSPOSED ", 0"
#endif
#include "widths.cuh"

// What one warp does in their place on other cards.
INLINE void add_product(float (&c)[4], const uint4& a, uint32_t b0, uint32_t b1) {
#if FP8_INPUTS
  asm("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
#else
  mma(c, a, b0, b1);
#endif
}

template <int LOW, int HIGH>
INLINE void start_products(uint4 (&weights)[4], uint32_t inputs, float (*sums)[4], int eights) {
  if constexpr (LOW == HIGH) {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
    UNROLL for (int k = 0; k < 4; k++)
        start_product<LOW>(weights[k], describe_rows(0) >> 32 << 32 | inputs + 2 * k, sums);
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  } else if (eights <= (LOW + HIGH) / 2) {
    start_products<LOW, (LOW + HIGH) / 2>(weights, inputs, sums, eights);
  } else {
    start_products<(LOW + HIGH) / 2 + 1, HIGH>(weights, inputs, sums, eights);
  }
}

// Multiplies 64 columns of the group's 64 rows by some eights of tokens, given the lower half of
// their description.
template <int FEWEST, int MOST>
INLINE void start_chunk(uint4 (&weights)[4], uint32_t inputs, float (&sums)[MOST][4], int eights) {
  UNROLL for (uint4& w : weights) asm volatile("" : "+r"(w.x), "+r"(w.y), "+r"(w.z), "+r"(w.w));
  start_products<FEWEST, MOST>(weights, inputs, sums, eights);
}

// Until now, neither the operands nor the sums may be touched.
template <int MOST>
INLINE void await_products(uint4 (&weights)[4], float (&sums)[MOST][4]) {
#if HAS_WARP_GROUPS
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  UNROLL for (uint4& w : weights) asm volatile("" : "+r"(w.x), "+r"(w.y), "+r"(w.z), "+r"(w.w));
  UNROLL for (auto& s : sums) asm volatile("" : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3]));
#endif
}
