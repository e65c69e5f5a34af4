// A tile of Q4_K or Q5_K by several rows. Decoded a group at a time, their packed scales would take
// longer than memory does, and these are the formats that most files have.
#pragma once
#include "products.cuh"

template <int F>
constexpr bool HAS_K_SCALES = F == Q4_K || F == Q5_K;

// Returns the sum over a block's groups of its row's minimum times the total of input lane % 4.
// Each lane brings two groups. TF32 is short, so odd columns take what it drops from even ones.
INLINE float weigh_minimums(const uint32_t (&minimums)[2], const uint8_t* input, int row_bytes,
                            uint32_t lane) {
  float own[2], totals[2], sums[4];
  UNROLL for (int i = 0; i < 2; i++) {
    const Int8Group& x =
        ((const Int8Group*)(input + lane / 8 % ROWS * row_bytes))[4 * i + lane % 4];
    float total = -x.scale * x.minus_sum;
    totals[i] = total - __uint_as_float(__float_as_uint(total) & lane / 4 % 2 * 0xffffe000);
    own[i] = (int)__byte_perm(minimums[i], 0, 0x4440 + lane % 4);
  }
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%8,%5,%8}, {%6,%7}, "
      "{%9,%9,%9,%9};"
      : "=f"(sums[0]), "=f"(sums[1]), "=f"(sums[2]), "=f"(sums[3])
      : "r"(__float_as_uint(own[0])), "r"(__float_as_uint(own[1])), "r"(__float_as_uint(totals[0])),
        "r"(__float_as_uint(totals[1])), "r"(0), "f"(0.f));
  return sums[0] + sums[1];
}

// The operands lie as several.cuh says.
template <int F>
INLINE void multiply_k_tile(const uint8_t* tile, const uint8_t* input, int row_bytes, uint32_t lane,
                            float (&sums)[2]) {
  constexpr int FIRST_NIBBLES = F == Q4_K ? 1 : 3;
  UNROLL for (int block = 0; block < TILE_BLOCKS; block++) {
    const uint4* quads = (const uint4*)tile + block * PANEL;
    const uint8_t* groups = input + group_offset(AS_INT8, 8 * block);
    uint4 head = quads[lane / 4], fifth_bits = {};
    uint32_t scales[2] = {fields(head.y, 0, 6, 0),
                          fields(head.w, 0, 4, 0) | fields(head.y, 6, 2, 4)},
             minimums[2] = {fields(head.z, 0, 6, 0),
                            fields(head.w, 4, 4, 0) | fields(head.z, 6, 2, 4)};
    if (F == Q5_K) fifth_bits = load_matrices(quads + 32 + lane / 8 % 2 * 32 + lane % 8);
    float products[2] = {};
    UNROLL for (int four = 0; four < 2; four++) {
      uint4 w = load_matrices(quads + (FIRST_NIBBLES + 4 * four) * 32 + lane / 8 * 32 + lane % 8),
            x = load_matrices(groups + 4 * four * sizeof(Int8Group) + lane / 2 % ROWS * row_bytes +
                              (lane / 16 * 2 + lane % 2) * sizeof(Int8Group) + lane / 8 % 2 * 16);
      UNROLL for (int pair = 0; pair < 2; pair++) {
        int first = 4 * four + 2 * pair, dots[4];
        // Q4_K's high nibbles are multiplied where they lie.
        auto codes = [&](int i, int half) {
          uint32_t bytes = part(w, 2 * pair + half);
          return F == Q4_K
                     ? fields(bytes, 4 * i, 4, 4 * i)
                     : fields(bytes, 4 * i, 4, 0) | fields(part(fifth_bits, half), first + i, 1, 4);
        };
        asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
            "{%8,%9}, {0,0,0,0};"
            : "=r"(dots[0]), "=r"(dots[1]), "=r"(dots[2]), "=r"(dots[3])
            : "r"(codes(0, 0)), "r"(codes(1, 0)), "r"(codes(0, 1)), "r"(codes(1, 1)),
              "r"(part(x, 2 * pair)), "r"(part(x, 2 * pair + 1)));
        UNROLL for (int i = 0; i < 2; i++) products[i] = fmaf(
            dots[3 * i] * (int)__byte_perm(scales[four], 0, 0x4440 + 2 * pair + i),
            ((const Int8Group*)(groups + lane % ROWS * row_bytes))[first + i].scale, products[i]);
      }
    }
    float2 units = unpack_f16(head.x);
    sums[0] = fmaf(units.x, fmaf(products[1], F == Q4_K ? 1.f / 16 : 1, products[0]), sums[0]);
    sums[1] = fmaf(-units.y, weigh_minimums(minimums, groups, row_bytes, lane), sums[1]);
  }
}
