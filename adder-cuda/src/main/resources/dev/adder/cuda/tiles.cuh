// How weights lie on the device. A panel is 8 rows, and is a run of tiles. A tile is 4 neighbouring
// blocks of each row, one for each lane of a warp: lane = 8 * block + row. Within a tile, blocks
// are interleaved 16 bytes at a time, then their leftover words, then their narrow scales.
// Unquantised rows are cut into blocks of 32 weights. Rows and panels are padded with zeros.
#pragma once
#include "common.cuh"

constexpr int TILE_BLOCKS = 4, WIDE_OFFSET = 0;

typedef float vfloat;
typedef int32_t vint;
typedef uint32_t vuint;
enum code_range { NIBBLE, NARROW, WIDE };

struct slice {
  const uint8_t* tile;
  int lane, bytes, narrow_start, narrow_bytes;
  int first_lane;  // a constant part of the lane's number
  bool by_words;   // whether lanes ask for different words of the block
  bool by_pairs;   // whether they do so only for the bytes of an operand: see nth_word
  int pair;
  int lanes;  // how many blocks are interleaved
};

INLINE int wide_offset(slice s, int at) { return at < s.narrow_start ? at : at - s.narrow_bytes; }
INLINE bool in_quad(slice s, int wide) { return wide < (s.bytes - s.narrow_bytes) / 16 * 16; }

// Constant terms are added last, so that they end up in the loads and not in registers.
INLINE const uint8_t* byte_address(slice s, int at) {
  if (at >= s.narrow_start && at < s.narrow_start + s.narrow_bytes)
    return s.tile + s.lane * s.narrow_bytes +
           ((s.bytes - s.narrow_bytes) * s.lanes + s.first_lane * s.narrow_bytes + at -
            s.narrow_start);
  int wide = wide_offset(s, at), unit = in_quad(s, wide) ? 16 : 4;
  return s.tile + (s.lane * unit + (wide & unit - 1)) +
         ((wide & -unit) * s.lanes + s.first_lane * unit);
}

// What formats.h asks for.
INLINE vuint word_at(slice s, int at) {
  int wide = wide_offset(s, at);
  if (s.by_words || !in_quad(s, wide)) return *(const uint32_t*)byte_address(s, at);
  uint4 quad = ((const uint4*)s.tile)[wide / 16 * 32 + s.first_lane + s.lane];
  return part(quad, wide % 16 / 4);
}
// By pairs, the first or second pair of bytes of word j is interleaved with that of word j + 2.
INLINE vuint nth_word(slice s, int at, int j) {
  if (!s.by_pairs) return word_at(s, at + 4 * j);
  // Only the lowest bit of j depends on the lane, which so has few addresses to keep.
  auto word = [&](int even) {
    const uint8_t *first = byte_address(s, at + 4 * even),
                  *second = byte_address(s, at + 4 * even + 4);
    return *(const uint32_t*)(first + (j & 1) * (int)(second - first));
  };
  return __byte_perm(word(j & ~1), word((j & ~1) + 2), 0x5140 + 0x2222 * s.pair);
}

INLINE const void* half_at(slice s, int at) { return byte_address(s, at); }
INLINE const void* byte_at(slice s) { return half_at(s, 0); }
INLINE vuint load_u8(const void* at) { return *(const uint8_t*)at; }
INLINE vuint load_u16(const void* at) { return *(const uint16_t*)at; }
INLINE vfloat load_f16(const void* at) { return from_f16(load_u16(at)); }
INLINE vfloat load_bf16(const void* at) { return __uint_as_float(load_u16(at) << 16); }
INLINE vfloat to_float(vint value) { return value; }
INLINE vfloat from_bits(vint bits) { return __int_as_float(bits); }
INLINE vfloat choose(bool which, vfloat yes, vfloat no) { return which ? yes : no; }

template <class Byte>
INLINE vuint look_up(const Byte (&table)[16], vuint nibbles) {
  uint32_t words[4] = {};
  UNROLL for (int i = 0; i < 16; i++) words[i / 4] |= (uint32_t)(uint8_t)table[i] << i % 4 * 8;
  uint32_t index = __byte_perm(nibbles | nibbles >> 4, 0, 0x20);
  uint32_t low = __byte_perm(words[0], words[1], index & 0x7777),
           high = __byte_perm(words[2], words[3], index & 0x7777);
  return __byte_perm(low, high, 0x3210 | (index & 0x8888) >> 1);
}

INLINE vfloat f16_in(vuint bits) { return from_f16(bits); }

#define EACH_DIGIT(value) ((value) * 0x1111u)

INLINE vuint one_of_pair(const uint16_t* table, int, vuint indices, int which) {
  // Were the 2 or the table a constant, the address would take the logic units, which are busiest.
  table += threadIdx.z;
  asm("mad.wide.u32 %0, %1, %2, %0;"
      : "+l"(table)
      : "r"(__byte_perm(indices, 0, 0x4410 + 0x22 * which)), "r"(2 * blockDim.z));
  return __ldg(table);
}

INLINE vuint levels_of(const uint8_t (&levels)[16], vuint nibbles, vuint signs) {
  uint32_t words[2] = {}, ones = signs * 0x00204081 & 0x01010101;
  UNROLL for (int i = 0; i < 8; i++) words[i / 4] |= (uint32_t)levels[i] << i % 4 * 8;
  uint32_t positive;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(positive) : "r"(words[0]), "r"(words[1]), "r"(nibbles));
  // No level is zero, so negating one carries nothing into the next; an odd one keeps its last bit.
  bool are_odd = (words[0] & words[1] & 0x01010101) == 0x01010101;
  return are_odd ? positive ^ ones * 254 : (positive ^ ones * 255) + ones;
}

#define CODEBOOK static __device__ const
#include "formats.h"

constexpr int NO_FORMAT = -1;
// FP8 with one scale for each row, multiplied by FP8 inputs. It moves as halves do, two at a time.
constexpr int FP8_PAIRS = -2;

constexpr traits traits_of(int f) {
#define TRAITS(name, ...) \
  if (f == name) return {__VA_ARGS__};
  QUANTISED_FORMATS(TRAITS)
#undef TRAITS
  if (f == FP8) return {FP8_TRAITS};
  return {f == F32 ? 128 : 64, 1, 0, WIDE, 1, 0, 0};
}

template <int F>
struct Format {
  static constexpr bool QUANTISED = F > BF16, INTEGER = QUANTISED && F != FP8;
  static constexpr int BYTES = traits_of(F).bytes, GROUPS = traits_of(F).groups,
                       OFFSET = traits_of(F).offset;
  static constexpr int HALVES = traits_of(F).halves, BIASED = traits_of(F).biased;
  static constexpr int TILE_BYTES = 32 * (F == FP8_PAIRS ? traits_of(FP8).bytes : BYTES),
                       TILE_GROUPS = TILE_BLOCKS * GROUPS;
  // The scales, and with them whatever leaves the rest of a block in whole words; but a block of
  // whole quads stays as it is.
  static constexpr int NARROW_BYTES = BYTES % 16 == 0 ? 0 : (BYTES - 1) % 4 + 1;
  static constexpr int NARROW_START = traits_of(F).scale_at;

  static constexpr int tiles(int columns) { return ceil_div(columns, TILE_GROUPS * GROUP); }
  static INLINE slice block(const uint8_t* tile, int lane, int first_lane = 0,
                            bool by_words = false) {
    return {tile, lane, BYTES, NARROW_START, NARROW_BYTES, first_lane, by_words, false, 0, 32};
  }

  // The same in a copy of some of a tile's lanes.
  static INLINE slice copied_block(const uint8_t* copy, int lanes, int lane, int first_lane,
                                   bool by_pairs, int pair) {
    return {copy, lane, BYTES, NARROW_START, NARROW_BYTES, first_lane, true, by_pairs, pair, lanes};
  }

  static INLINE slice block(const uint8_t* matrix, int columns, int row, int index) {
    uint64_t tile = (uint64_t)(row / PANEL) * tiles(columns) + index / TILE_BLOCKS;
    return block(matrix + tile * TILE_BYTES, index % TILE_BLOCKS * PANEL + row % PANEL);
  }

  // The exact weights of group g, a constant, of a block.
  static INLINE void values(slice s, int g, float (&out)[GROUP]) {
    if constexpr (F == FP8) {
      group w;
      decode(FP8, s, g, &w);
      UNROLL for (int i = 0; i < GROUP; i += 2) {
        float2 pair = unpack_fp8(w.codes[i / 4] >> i % 4 * 8);
        out[i] = pair.x * w.scale[0], out[i + 1] = pair.y * w.scale[0];
      }
    } else if constexpr (QUANTISED) {
      group w;
      decode((format)F, s, g, &w);
      UNROLL for (int i = 0; i < GROUP; i++) {
        int half = i / 16 % HALVES;
        out[i] = w.scale[half] * ((int8_t)(w.codes[i / 4] >> i % 4 * 8) - OFFSET) +
                 (BIASED ? w.bias[half] : 0);
      }
    } else {
      UNROLL for (int i = 0; i < BYTES / 4; i++) {
        uint32_t word = word_at(s, 4 * i);
        float2 pair = F == F16 ? unpack_f16(word) : unpack_bf16(word);
        if constexpr (F == F32)
          out[i] = __uint_as_float(word);
        else
          out[2 * i] = pair.x, out[2 * i + 1] = pair.y;
      }
    }
  }

  // One weight, for embeddings.
  static INLINE float value(const uint8_t* matrix, int columns, int row, int column) {
    slice s = block(matrix, columns, row, column / GROUP / GROUPS);
    if constexpr (!QUANTISED) {
      const void* at = byte_address(s, column % GROUP * (BYTES / GROUP));
      return F == F32 ? *(const float*)at : F == F16 ? load_f16(at) : load_bf16(at);
    }
    float found = 0;
    UNROLL for (int g = 0; g < GROUPS; g++) {
      if (g != column / GROUP % GROUPS) continue;
      float all[GROUP];
      values(s, g, all);
      UNROLL for (int i = 0; i < GROUP; i++) found = i == column % GROUP ? all[i] : found;
    }
    return found;
  }
};

template <int TOKENS, int POSITIONS>
INLINE float embedding(const uint8_t* tokens, const uint8_t* positions, int width, float scale,
                       int token, int position, int column) {
  float value = Format<TOKENS>::value(tokens, width, token, column) * scale;
  if constexpr (POSITIONS != NO_FORMAT)
    value += Format<POSITIONS>::value(positions, width, position, column);
  return value;
}
