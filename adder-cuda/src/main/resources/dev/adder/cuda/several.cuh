// One warp multiplies packets by all the launch's rows. Quantised weights go to the tensor cores
// where there are several: an instruction takes two groups of a panel as its 16 rows, and both
// groups of four inputs as its 8 columns. Lane 4r + t keeps what row r makes with input t.
#pragma once
#include "codebook_blocks.cuh"
#include "k_blocks.cuh"

// A lane's part of two neighbouring groups of the inputs.
template <int F>
struct InputPair {
  using T = Format<F>;
  uint32_t codes[2];
  float scale[2], total[2][T::HALVES];

  INLINE InputPair(const uint8_t* groups, int row_bytes, int lane) {
    const uint32_t* words =
        (const uint32_t*)(groups + lane / 8 % ROWS * row_bytes + lane / 4 % 2 * sizeof(Int8Group));
    codes[0] = words[lane % 4], codes[1] = words[lane % 4 | 4];
    UNROLL for (int i = 0; i < 2; i++) {
      const Int8Group& x = ((const Int8Group*)(groups + lane % ROWS * row_bytes))[i];
      scale[i] = x.scale;
      UNROLL for (int half = 0; half < T::HALVES * T::BIASED; half++) total[i][half] =
          -x.scale * x.minus_sum_of(half, T::HALVES);
    }
  }
};

// Moving codes to the top of their bytes takes the format's offset away, and scales them by this.
template <int F>
constexpr uint32_t CODE_GAIN = Format<F>::OFFSET ? 128 / most(4, Format<F>::OFFSET) : 1;

// Ternary codes do not centre on their offset.
template <int F>
constexpr uint32_t CODE_LIFT =
    Format<F>::OFFSET ? EACH_BYTE(128 - Format<F>::OFFSET * CODE_GAIN<F>) : 0;

// Keeps the compiler from reasoning about a value's bits, which here only adds instructions.
INLINE int opaque(int value) {
  asm("" : "+r"(value));
  return value;
}

// Adds the products of groups u and u + 1 of a tile.
template <int F>
INLINE void multiply_pair(const uint8_t* tile, int u, const InputPair<F>& x, uint32_t lane,
                          float (&sums)[2]) {
  using T = Format<F>;
  group w[2];
  uint32_t a[2][2];
  UNROLL for (int i = 0; i < 2; i++) {
    int first = (u + i) / T::GROUPS * PANEL, g = (u + i) % T::GROUPS;
    decode_scales((format)F, T::block(tile, lane / 4, first), g, w + i);
    UNROLL for (int half = 0; half < 2; half++) a[half][i] =
        (code_word((format)F, T::block(tile, lane / 4, first, true), g, lane % 4 | 4 * half) *
             CODE_GAIN<F> +
         CODE_LIFT<F>)^(T::OFFSET ? EACH_BYTE(128) + opaque(lane) / 32 : 0);
  }
  UNROLL for (int half = 0; half < T::HALVES; half++) {
    int dots[4];
    if (T::HALVES == 1)
      asm("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
          "{0,0,0,0};"
          : "=r"(dots[0]), "=r"(dots[1]), "=r"(dots[2]), "=r"(dots[3])
          : "r"(a[0][0]), "r"(a[0][1]), "r"(a[1][0]), "r"(a[1][1]), "r"(x.codes[0]),
            "r"(x.codes[1]));
    else
      asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {0,0,0,0};"
          : "=r"(dots[0]), "=r"(dots[1]), "=r"(dots[2]), "=r"(dots[3])
          : "r"(a[half][0]), "r"(a[half][1]), "r"(x.codes[half]));
    UNROLL for (int i = 0; i < 2; i++) {
      sums[i] = fmaf(w[i].scale[half] * x.scale[i], dots[3 * i], sums[i]);
      if (T::BIASED) sums[i] = fmaf(w[i].bias[half], x.total[i][half], sums[i]);
    }
  }
}

// Takes the warp's next packet, and writes PANEL sums for one row or all, `stride` floats apart.
template <int F, int COLUMNS, int COUNT = ROWS>
INLINE void multiply_packet(const Consumer& packets, int packet, const uint8_t* input,
                            int row_bytes, float* out, int stride) {
  using M = Matrix<F, COLUMNS>;
  using T = Format<F>;
  const uint8_t* tiles = packets.acquire();
  if constexpr (COUNT > 1 && HAS_CODEBOOK(F)) {
    float sums[COUNT] = {};
    ROLLED for (int tile = 0; tile < M::tiles_in(packet); tile++) multiply_codebook_tile<F>(
        tiles + tile * T::TILE_BYTES, M::tile_input(input, packet, tile), row_bytes, sums);
    packets.release();
    UNROLL for (int row = 0; row < COUNT; row++) {
      float sum = lane_sum<1, 4>(sums[row]);
      if (lane_id() % 4 == 0) out[row * stride + lane_id() / 4] = sum;
    }
  } else if constexpr (COUNT > 1 && T::INTEGER) {
    uint32_t lane = lane_id();
    float sums[2] = {};
    UNROLL for (int tile = 0; tile < M::PACKET_TILES; tile++) {
      if (tile >= M::tiles_in(packet)) break;
      const uint8_t *weights = tiles + tile * T::TILE_BYTES,
                    *x = M::tile_input(input, packet, tile);
      if constexpr (HAS_K_SCALES<F>)
        multiply_k_tile<F>(weights, x, row_bytes, lane, sums);
      else
        UNROLL for (int u = 0; u < T::TILE_GROUPS; u += 2) multiply_pair<F>(
            weights, u, InputPair<F>(x + group_offset(AS_INT8, u), row_bytes, lane), lane, sums);
    }
    packets.release();
    if (lane % 4 < ROWS)
      out[lane % 4 * stride + lane / 4] = (sums[0] + sums[1]) * (1.f / CODE_GAIN<F>);
  } else {
    float sums[COUNT] = {};
    M::multiply(tiles, packet, input, row_bytes, sums);
    packets.release();
    UNROLL for (int row = 0; row < COUNT; row++) {
      float sum = lane_sum<PANEL>(sums[row]);
      if (lane_id() < PANEL) out[row * stride + lane_id()] = sum;
    }
  }
}
