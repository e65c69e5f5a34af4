// A tile of a format with a codebook by several rows. Decoding is most of the work, and is cheapest
// where a lane has a whole block: lane 4r + t takes block t of row r. The instruction's columns 2t
// and 2t + 1 hold that block's inputs for two rows, and zeros where the other blocks are.
#pragma once
#include "products.cuh"

INLINE void add_dots(int (&dots)[4], const uint32_t* first, const uint32_t* second, uint32_t low,
                     uint32_t high) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+r"(dots[0]), "+r"(dots[1]), "+r"(dots[2]), "+r"(dots[3])
      : "r"(first[0]), "r"(second[0]), "r"(first[1]), "r"(second[1]), "r"(low), "r"(high));
}

// Lanes that do not load keep their zeros, at no cost.
INLINE void load_if(bool loads, const void* from, uint4& to) {
  asm volatile("{ .reg .pred p; setp.ne.u32 p, %5, 0; @p ld.shared.v4.u32 {%0,%1,%2,%3}, [%4]; }"
               : "+r"(to.x), "+r"(to.y), "+r"(to.z), "+r"(to.w)
               : "r"(shared_address(from)), "r"((uint32_t)loads));
}

template <int F, int COUNT>
INLINE void multiply_codebook_tile(const uint8_t* tile, const uint8_t* input, int row_bytes,
                                   float (&sums)[COUNT]) {
  using T = Format<F>;
  uint32_t lane = lane_id();
  slice block = T::block(tile, lane % 4 * PANEL + lane / 4);
  input += group_offset(AS_INT8, lane % 4 * T::GROUPS);
  int live_rows = launch.live_rows;
  uint4 x[COUNT / 2][2] = {};
  UNROLL for (int g = 0; g < T::GROUPS; g++) {
    auto of_row = [&](int row) { return (const Int8Group*)(input + row * row_bytes) + g; };
    group w;
    decode((format)F, block, g, &w);
    UNROLL for (int pair = 0; pair < COUNT / 2; pair++) {
      // The first eight rows of the instruction take a group's first half, and the others its
      // second.
      int dots[2][4] = {};
      UNROLL for (int half = 0; half < 2; half++) {
        uint4& own = x[pair][half];
        load_if(lane % 4 == lane / 8 && 2 * pair < live_rows,
                of_row(2 * pair + lane / 4 % 2)->codes + half, own);
        add_dots(dots[half], w.codes, w.codes + 4, own.x, own.y);
        add_dots(dots[half], w.codes + 2, w.codes + 6, own.z, own.w);
      }
      UNROLL for (int i = 0; i < 2; i++) {
        int first = dots[0][i], second = dots[1][2 + i];
        float sum = T::HALVES == 1 ? w.scale[0] * (first + second)
                                   : fmaf(w.scale[0], first, w.scale[1] * second);
        sums[2 * pair + i] = fmaf(sum, of_row(2 * pair + i)->scale, sums[2 * pair + i]);
      }
    }
  }
}
