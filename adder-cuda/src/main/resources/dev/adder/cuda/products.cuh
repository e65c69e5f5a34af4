// One warp multiplies one packet, some tiles of one panel, by every row's encoded input.
#pragma once
#include "inputs.cuh"

template <int F, int COUNT>
INLINE void multiply_quantised(slice block, int g, const uint8_t* input, int row_bytes,
                               float (&sums)[COUNT]) {
  using T = Format<F>;
  group w;
  decode((format)F, block, g, &w);
  UNROLL for (int row = 0; row < COUNT; row++) {
    const Int8Group& x = *(const Int8Group*)(input + row * row_bytes);
    uint4 codes[2] = {x.codes[0], x.codes[1]};
    int2 head = *(const int2*)&x.scale;
    float sum = 0;
    UNROLL for (int half = 0; half < T::HALVES; half++) {
      int minus_sum = T::HALVES == 1 ? head.y : x.minus_sum_of(half, 2);
      int dot = T::OFFSET * minus_sum, sixteenfold = 0;
      UNROLL for (int j = half * 4; j < half * 4 + 8 / T::HALVES; j++) {
        // High nibbles are multiplied where they lie: this shift and the decoder's cancel.
        bool high = F == Q4_K ? g % 2 : (F == Q4_G64 || F == Q4_0 || F == Q4_1) && j >= 4;
        uint32_t inputs = part(codes[j / 4], j % 4);
        if (high)
          asm("dp4a.u32.s32 %0, %1, %2, %0;"
              : "+r"(sixteenfold)
              : "r"(w.codes[j] << 4), "r"(inputs));
        else
          dot = __dp4a((int)w.codes[j], (int)inputs, dot);
      }
      dot += sixteenfold >> 4;
      sum = half == 0 ? w.scale[0] * dot : fmaf(w.scale[1], dot, sum);
      if (T::BIASED) sum = fmaf(-w.bias[half], minus_sum, sum);
    }
    sums[row] = fmaf(sum, __int_as_float(head.x), sums[row]);
  }
}

template <int F, int COUNT>
INLINE void multiply_dense(slice block, int g, const uint8_t* input, int row_bytes,
                           float (&sums)[COUNT]) {
  float w[GROUP];
  Format<F>::values(block, g, w);
  UNROLL for (int row = 0; row < COUNT; row++) {
    const uint4* x = (const uint4*)(input + row * row_bytes);
    float partial[4] = {};
    UNROLL for (int i = 0; i < (F == BF16 ? 4 : 8); i++) {
      uint4 quad = x[i];
      UNROLL for (int k = 0; k < 4; k++) {
        float2 pair = unpack_bf16(part(quad, k));
        if constexpr (F == BF16)
          partial[k] =
              fmaf(w[8 * i + 2 * k + 1], pair.y, fmaf(w[8 * i + 2 * k], pair.x, partial[k]));
        else
          partial[k] = fmaf(w[4 * i + k], __uint_as_float(part(quad, k)), partial[k]);
      }
    }
    sums[row] += (partial[0] + partial[1]) + (partial[2] + partial[3]);
  }
}

// A matrix of one format and width, cut into packets of even size that fit a slot.
template <int F, int COLUMNS>
struct Matrix {
  using T = Format<F>;
  static constexpr int TILES = F == NO_FORMAT ? 0 : T::tiles(COLUMNS), ENCODING = encoding_of(F);
  static constexpr int PACKETS = ceil_div(TILES, most(1, SLOT_BYTES / T::TILE_BYTES));
  static constexpr int PACKET_TILES = most(1, ceil_div(TILES, most(1, PACKETS)));
  static constexpr int GROUPS = TILES * T::TILE_GROUPS, FORMAT = F;

  static constexpr int groups_as(int encoding) { return encoding == ENCODING ? GROUPS : 0; }
  static INLINE int tiles_in(int packet) {
    return TILES % PACKET_TILES == 0 ? PACKET_TILES
                                     : min(PACKET_TILES, TILES - packet * PACKET_TILES);
  }

  static INLINE void load(const Producer& producer, const uint8_t* matrix, int panel, int packet) {
    producer.load(matrix + ((uint64_t)panel * TILES + packet * PACKET_TILES) * T::TILE_BYTES,
                  tiles_in(packet) * T::TILE_BYTES);
  }

  // A tile never straddles the padding after eight groups, unless it starts at one.
  static INLINE const uint8_t* tile_input(const uint8_t* input, int packet, int tile) {
    uint32_t start = (packet * PACKET_TILES + tile) * T::TILE_GROUPS;
    return input + start * group_offset(ENCODING, 1) + (ENCODING == AS_INT8 ? start / 8 * 16 : 0);
  }

  template <int COUNT>
  static INLINE void multiply(const uint8_t* tiles, int packet, const uint8_t* input, int row_bytes,
                              float (&sums)[COUNT]) {
    uint32_t lane = lane_id();
    UNROLL for (int tile = 0; tile < PACKET_TILES; tile++) {
      if (tile >= tiles_in(packet)) break;
      slice block = T::block(tiles + tile * T::TILE_BYTES, lane);
      const uint8_t* x =
          tile_input(input + group_offset(ENCODING, lane / PANEL * T::GROUPS), packet, tile);
      UNROLL for (int g = 0; g < T::GROUPS; g++) {
        if constexpr (T::INTEGER)
          multiply_quantised<F>(block, g, x + g * sizeof(Int8Group), row_bytes, sums);
        else
          multiply_dense<F>(block, g, x + group_offset(ENCODING, g), row_bytes, sums);
      }
    }
  }
};
