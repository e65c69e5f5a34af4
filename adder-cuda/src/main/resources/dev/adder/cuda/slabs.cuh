// How a warp turns two panels of stored weights into the tensor cores' first operand. They pass
// through shared memory a slab of columns at a time. A slab is a tile, or some of its blocks.
#pragma once
#include "fragments.cuh"
#include "tiles.cuh"
#include "warp_groups.cuh"

INLINE uint32_t fma_halves(uint32_t a, uint32_t b, uint32_t c) {
  asm("fma.rn." HALF_NAME "x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

INLINE uint32_t repeat_half(uint32_t pair, int which) {
  uint16_t halves[2];
  asm("mov.b32 {%0, %1}, %2;" : "=h"(halves[0]), "=h"(halves[1]) : "r"(pair));
  asm("mov.b32 %0, {%1, %1};" : "=r"(pair) : "h"(halves[which]));
  return pair;
}

// Weights are read once, and should not push activations and code out of the L2 cache. With that
// hint, CUDA 13.0 makes an illegal instruction of an address that it can split; the mask stops it.
INLINE void copy_once(uint32_t to, int offset, const void* from) {
#if HAS_WARP_GROUPS
  asm volatile(
      "cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2;" ::"r"((to & 0x3fff0) + offset),
      "l"(from), "l"(EVICT_FIRST)
      : "memory");
#else
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + offset), "l"(from)
               : "memory");
#endif
}

// One group's scales and biases, which one of a row's four lanes decodes for all of them.
template <int F>
struct Scales {
  using T = Format<F>;
  // BF16 would round most formats' scales, so those are multiplied in FP32.
  static constexpr bool IN_HALVES =
      !HALF_IS_BF16 && T::INTEGER || F == Q4_G64 || F == Q5_G64 || F == Q6_G64;
  static constexpr bool SIGNED = T::INTEGER && traits_of(F).range == WIDE;
  static constexpr int COUNT = T::HALVES * (1 + T::BIASED), OFFSET = SIGNED ? 128 : T::OFFSET;
  static constexpr int WORDS = IN_HALVES ? ceil_div(COUNT, 2) : COUNT;
  static constexpr uint32_t POWER = HALF_IS_BF16 ? 0x4300 : 0x6400,
                            ONE = HALF_IS_BF16 ? 0x3f80 : 0x3c00;
  uint32_t words[WORDS];

  INLINE void decode(slice block, int g) {
    group w;
    decode_scales((format)F, block, g, &w);
    auto nth = [&](int i) {
      return i < T::HALVES ? w.scale[i] : i < COUNT ? w.bias[i - T::HALVES] : 0;
    };
    UNROLL for (int i = 0; i < WORDS; i++) words[i] =
        IN_HALVES ? pack_small(nth(2 * i), nth(2 * i + 1)) : __float_as_uint(nth(i));
  }

  INLINE Scales of_lane(int lane) const {
    Scales theirs;
    UNROLL for (int i = 0; i < WORDS; i++) theirs.words[i] =
        __shfl_sync(ALL_LANES, words[i], lane, 4);
    return theirs;
  }

  INLINE uint32_t nth(int i) const { return repeat_half(words[i / 2], i % 2); }

  // Takes codes that stand in the mantissas of two POWERs, as they are or sixteenfold.
  INLINE uint32_t weigh_raised(uint32_t raised, bool sixteenfold, int half) const {
    uint32_t levels = sixteenfold
                          ? fma_halves(raised, 0x2c002c00, 0x10001 * (0xd400 + 16 * OFFSET))
                          : fma_halves(raised, 0x10001 * ONE, 0x10001 * (0x8000 + POWER + OFFSET));
    return fma_halves(levels, nth(half), T::BIASED ? nth(T::HALVES + half) : 0x80008000);
  }

  // The low or high nibbles of a pair of bytes. F16 has room for high ones where they lie.
  INLINE uint32_t weigh_nibbles(uint32_t bytes, int pair, bool high) const {
    bool in_place = high && !HALF_IS_BF16;
    asm("" : "+r"(bytes));  // or the compiler takes the nibbles apart again
    uint32_t raised = bytes >> 8 * pair + (high && !in_place ? 4 : 0);
    asm("lop3.b32 %0, %0, %1, %2, 0xea;"
        : "+r"(raised)
        : "r"(in_place ? 0xf000f0 : 0xf000f), "r"(0x10001 * POWER));
    return weigh_raised(raised, in_place, 0);
  }

  // The codes in bytes 0 and 2, or 1 and 3, as weights. A byte that is put into the mantissa of
  // a power of two needs no conversion.
  INLINE uint32_t weigh(uint32_t codes, int pair, int half) const {
    if (SIGNED) codes ^= EACH_BYTE(128);
    if constexpr (F == FP8) {
      float2 values = unpack_fp8(__byte_perm(codes, 0, 0x20 + 0x11 * pair));
      return pack_small(values.x * __uint_as_float(words[0]), values.y * __uint_as_float(words[0]));
    } else if constexpr (IN_HALVES) {
      return weigh_raised(__byte_perm(codes, POWER, 0x5250 + 0x101 * pair), false, half);
    } else {
      float scale = __uint_as_float(words[half]),
            rest = fmaf(-32768 - OFFSET, scale,
                        T::BIASED ? __uint_as_float(words[T::BIASED * T::HALVES + half]) : 0);
      auto weight = [&](int at) {
        return fmaf(__uint_as_float(__byte_perm(codes, 0x47000000, 0x7404 + 16 * at)), scale, rest);
      };
      return pack_small(weight(pair), weight(pair + 2));
    }
  }
};

// Lanes up to 15 copy the first panel and the others the second. In the operand, lane 4r + t holds
// columns 2t, 2t + 1, 2t + 8 and 2t + 9 of row r of both.
template <int F, int DENSE_COLUMNS>
struct Slab {
  using T = Format<F>;
  static constexpr int BLOCKS = !T::QUANTISED   ? DENSE_COLUMNS / GROUP
                                : T::GROUPS > 2 ? 1
                                : F == FP8      ? 2
                                                : TILE_BLOCKS;
  static constexpr int COLUMNS = BLOCKS * T::GROUPS * GROUP, IN_TILE = TILE_BLOCKS / BLOCKS;
  static constexpr int LANES = BLOCKS * PANEL, PANEL_BYTES = round_up(LANES * T::BYTES, 64),
                       BYTES = 2 * PANEL_BYTES;
  static constexpr int WIDE_BYTES = T::BYTES - T::NARROW_BYTES, ALL = LANES * T::BYTES,
                       QUADS_END = IN_TILE == 1 ? ALL : WIDE_BYTES / 16 * 16 * LANES;
  // Whether each bit of a code comes from the same byte of a word as the code's own place.
  static constexpr bool BYTEWISE =
      F != Q5_0 && F != Q5_1 && F != Q5_G64 && F != Q6_G64 && !HAS_CODEBOOK(F);
  Scales<F> scales[2];

  // A lane's first quad in the panel and in shared memory, and its share of the words and scales.
  const uint8_t* from;
  uint32_t to, rest, rest_run;

  // A tile has a run of bytes for each of its slabs in turn.
  static INLINE uint32_t spread(uint32_t at, int run) {
    return at / run * run * IN_TILE + at % run;
  }

  INLINE void aim(const uint8_t* panel, uint32_t first_slot, uint32_t lane) {
    uint32_t own = lane % 16 * 16, at = QUADS_END + own, narrow = LANES * WIDE_BYTES;
    from = panel + spread(own, 16 * LANES), to = first_slot + lane / 16 * PANEL_BYTES + own;
    // The compiler would otherwise work these out again for each slab.
    asm("" : "+l"(from), "+r"(to));
    if constexpr (QUADS_END < ALL) {
      rest_run = at < narrow ? 4 * LANES : T::NARROW_BYTES * LANES;
      rest = (at < narrow ? spread(at, 4 * LANES)
                          : narrow * IN_TILE + spread(at - narrow, T::NARROW_BYTES * LANES)) -
             spread(own, 16 * LANES);
      asm("" : "+r"(rest), "+r"(rest_run));
    }
  }

  // Copies are only fast where neighbouring bytes stay neighbours.
  INLINE void fetch(uint32_t slot, uint32_t index, uint32_t lane) const {
    uint32_t tile = index / IN_TILE * T::TILE_BYTES, part = index % IN_TILE, own = lane % 16 * 16;
    const uint8_t* quads = from + (tile + part * 16 * LANES);
    UNROLL for (int at = 0; at < QUADS_END; at += 256) if (at + own < QUADS_END)
        copy_once(to + slot, at, quads + at * IN_TILE);
    if (QUADS_END < ALL && QUADS_END + own < ALL)
      copy_once(to + slot, QUADS_END, from + (tile + part * rest_run + rest));
  }

  // A lane's four codes of each half of a group. Words from a codebook are dear, so two lanes that
  // need the same two make one each, and exchange what the other lacks.
  static INLINE uint2 shared_codes(slice block, int g, uint32_t lane) {
    uint32_t odd = lane % 2, j = 2 * odd | lane / 2 % 2;
    uint32_t first = code_word((format)F, block, g, j),
             second = code_word((format)F, block, g, 4 | j);
    uint32_t kept = __byte_perm(first, second, 0x5410 + 0x2222 * odd),
             got = __shfl_xor_sync(ALL_LANES, __byte_perm(first, second, 0x7632 - 0x2222 * odd), 1);
    uint32_t order = odd ? 0x1504 : 0x5140;
    return {__byte_perm(kept, got, order), __byte_perm(kept, got, order + 0x2222)};
  }

  // Makes the two operands of group u, a constant. A slab's groups must be asked for in order.
  INLINE void unpack(const uint8_t* slab, int u, uint32_t lane, uint4* operands) {
    if constexpr (T::QUANTISED) {
      uint32_t pairs[2][4];
      UNROLL for (int panel = 0; panel < 2; panel++) {
        uint32_t own = u | lane % 4;
        auto block = [&](uint32_t row, int first) {
          return T::copied_block(slab + panel * PANEL_BYTES, LANES, row, first, BYTEWISE, lane % 2);
        };
        if (u % 4 == 0)
          scales[panel].decode(block(lane / 4 + own / T::GROUPS * PANEL, 0), own % T::GROUPS);
        Scales<F> scale = scales[panel].of_lane(u % 4);
        // A lane's four codes of one half of a group.
        auto codes = [&](int g, int half) {
          auto word = [&](int j) {
            return code_word((format)F, block(lane / 4, u / T::GROUPS * PANEL), g,
                             j | lane / 2 % 2);
          };
          return BYTEWISE
                     ? word(4 * half)
                     : __byte_perm(word(4 * half), word(4 * half + 2), 0x5140 + lane % 2 * 0x2222);
        };
        uint2 looked_up = {};
        if constexpr (HAS_CODEBOOK(F))
          looked_up = shared_codes(block(lane / 4, u / T::GROUPS * PANEL), u % T::GROUPS, lane);
        UNROLL for (int i = 0, g = u % T::GROUPS; i < 4; i++) {
          // Putting nibbles back together only undoes the decoder, and then two share a step.
          if constexpr (F == Q4_K && Scales<F>::IN_HALVES)
            pairs[panel][i] =
                scale.weigh_nibbles(codes(g & 6, i / 2) | codes(g | 1, i / 2) << 4, i % 2, g % 2);
          else if constexpr ((F == Q4_G64 || F == Q4_0 || F == Q4_1) && Scales<F>::IN_HALVES)
            pairs[panel][i] = scale.weigh_nibbles(codes(g, 0) | codes(g, 1) << 4, i % 2, i / 2);
          else if constexpr (HAS_CODEBOOK(F))
            pairs[panel][i] =
                scale.weigh(i / 2 ? looked_up.y : looked_up.x, i % 2, i / 2 % T::HALVES);
          else
            pairs[panel][i] = scale.weigh(codes(g, i / 2), i % 2, i / 2 % T::HALVES);
        }
      }
      UNROLL for (int i = 0; i < 2; i++) operands[i] = {pairs[0][2 * i], pairs[1][2 * i],
                                                        pairs[0][2 * i + 1], pairs[1][2 * i + 1]};
    } else {
      const uint8_t* row =
          slab + lane / PANEL % 2 * PANEL_BYTES + (lane / 16 * LANES + lane % PANEL) * 16;
      UNROLL for (int i = 0; i < 2; i++) operands[i] =
          load_matrices((const uint16_t*)(row + (2 * i * LANES + u * PANEL) * 16));
    }
  }
};
