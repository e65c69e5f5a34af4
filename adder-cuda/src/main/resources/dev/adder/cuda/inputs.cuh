// A step's input: received, normalised, and encoded into shared memory by every block for itself.
// Groups of 32 are padded so that the four blocks of a tile read different banks.
#pragma once
#include "exchange.cuh"
#include "tiles.cuh"

enum Encoding { AS_F32, AS_BF16, AS_INT8 };  // Scratch.java repeats their sizes

constexpr int encoding_of(int f) {
  return f == BF16 ? AS_BF16 : f > BF16 && f != FP8 ? AS_INT8 : AS_F32;
}
constexpr int group_offset(int encoding, int g) {
  return encoding == AS_INT8 ? g * 48 + g / 8 * 16 : g * (encoding == AS_BF16 ? 80 : 144);
}

struct __align__(16) Int8Group {
  uint4 codes[2];
  float scale;
  int minus_sum, minus_first_sum, unused;  // of all the codes, and of the first 16

  INLINE int minus_sum_of(int part, int parts) const {
    return parts == 1 ? minus_sum : part == 0 ? minus_first_sum : minus_sum - minus_first_sum;
  }
};

// Four values as signed bytes. Eight neighbouring lanes hold a group, here and in `encode`.
struct Rounded {
  uint32_t codes;
  float scale;

  INLINE explicit Rounded(const float4& x) {
    float peak = lane_max<8>(fmaxf(fmaxf(fabsf(x.x), fabsf(x.y)), fmaxf(fabsf(x.z), fabsf(x.w))));
    float inverse = __fdividef(127, fmaxf(peak, 1e-30f));
    // Adding 1.5 * 2^23 rounds, and leaves the integer in the low bits.
    auto code = [&](float value) { return __float_as_uint(fmaf(value, inverse, 12582912)); };
    codes = __byte_perm(__byte_perm(code(x.x), code(x.y), 0x40),
                        __byte_perm(code(x.z), code(x.w), 0x40), 0x5410);
    scale = peak * (1.f / 127);
  }
};

template <int ENCODING>
INLINE void encode(const float4& x, uint8_t* row, int quad, bool present) {
  uint8_t* to = row + group_offset(ENCODING, quad / 8);
  if (ENCODING == AS_F32 && present) ((float4*)to)[quad % 8] = x;
  if (ENCODING == AS_BF16 && present)
    ((uint2*)to)[quad % 8] = {pack_bf16(x.x, x.y), pack_bf16(x.z, x.w)};
  if (ENCODING != AS_INT8) return;
  Rounded y(x);
  int half = lane_sum<1, 4>(__dp4a((int)y.codes, -1, 0)), all = lane_sum<4, 8>(half);
  if (present) ((uint32_t*)to)[quad % 8] = y.codes;
  if (present && quad % 8 == 0) ((int4*)to)[2] = {__float_as_int(y.scale), all, half, 0};
}

__shared__ float warp_sums[ROWS + 1][WARPS];

INLINE float total_of(const float (&sums)[WARPS]) {
  float total = 0;
  UNROLL for (int warp = 0; warp < WARPS; warp++) total += sums[warp];
  return total;
}

INLINE float block_sum(Worker& me, float value) {
  value = lane_sum(value);
  me.sync();
  if (lane_id() == 0) warp_sums[ROWS][me.warp] = value;
  me.sync();
  return total_of(warp_sums[ROWS]);
}

enum { WORDS_OF_COMMON };

// The floats between the rows of a buffer in the exchange. Writers fill it to a multiple of 8.
constexpr int row_stride(int width) { return round_up(width, 32); }

// One row, four columns at a time across all threads, with zeros up to PADDED columns.
template <int COLUMNS, int PADDED, int NORM>
struct InputRow {
  static constexpr int QUADS = ceil_div(PADDED / 4, THREADS);
  float4 x[QUADS];

  static INLINE int quad(int i) { return i * THREADS + thread_id(); }
  static INLINE bool within(int i, int columns) {
    return 4 * (i + 1) * THREADS <= columns || 4 * quad(i) < columns;
  }

  // An RMS norm's factor is left to rms_factor, so that the products need not wait for it.
  INLINE void receive(Worker& me, const Phase& phase, int row) {
    receive(me, phase, row, row * row_stride(COLUMNS));
  }

  INLINE void receive(Worker& me, const Phase& phase, int row, int start, int first_weight = 0) {
    receive_rows<1>(
        me, phase, row, start, [&](const InputRow& in, int) { *this = in; }, first_weight);
  }

  // Rows that fit in registers together share one trip to the L2 cache.
  template <class Use>
  static INLINE void receive_all(Worker& me, const Phase& phase, Use use) {
    constexpr int TOGETHER = ROWS * QUADS <= 20 ? ROWS : 1;
    ROLLED for (int row = 0; row < ROWS; row += TOGETHER)
        receive_rows<TOGETHER>(me, phase, row, row * row_stride(COLUMNS), use);
  }

  template <int COUNT, class Use>
  static INLINE void receive_rows(Worker& me, const Phase& phase, int first, int start, Use use,
                                  int first_weight = 0) {
    const float4* weights = (const float4*)(phase.vector(NORM_WEIGHT) + first_weight);
    float4 weight[QUADS];
    UNROLL for (int i = 0; i < QUADS; i++) weight[i] =
        NORM != NO_NORM && within(i, COLUMNS) ? __ldg(weights + quad(i)) : float4{};
    uint4 bits[COUNT * QUADS];
    me.receive(phase.channel(INPUT), bits, [&](int i) {
      return within(i % QUADS, COLUMNS)
                 ? start + i / QUADS * row_stride(COLUMNS) + 4 * quad(i % QUADS)
                 : -1;
    });
    me.mark(0);
    _Pragma("unroll 2") for (int row = 0; row < COUNT; row++) {
      InputRow in;
      UNROLL for (int i = 0; i < QUADS; i++) in.x[i] = value_of(bits[i]);
      UNROLL for (int i = QUADS; i < COUNT * QUADS; i++) bits[i - QUADS] = bits[i];
      in.normalise(me, phase, first + row, weight);
      use(in, first + row);
    }
  }

  INLINE void normalise(Worker& me, const Phase& phase, int row, const float4 (&weight)[QUADS]) {
    if (NORM == NO_NORM) return;
    if (NORM == LAYER_NORM) centre(me);
    float squares = 0;
    UNROLL for (int i = 0; i < QUADS; i++) {
      squares += x[i].x * x[i].x + x[i].y * x[i].y + x[i].z * x[i].z + x[i].w * x[i].w;
      x[i] = {x[i].x * weight[i].x, x[i].y * weight[i].y, x[i].z * weight[i].z,
              x[i].w * weight[i].w};
    }
    if (NORM == LAYER_NORM)
      return scale_and_shift(phase,
                             rsqrtf(block_sum(me, squares) / COLUMNS + phase.number(EPSILON)));
    squares = lane_sum(squares);
    if (lane_id() == 0) warp_sums[row][me.warp] = squares;
  }

  // Valid after the block has synchronised.
  static INLINE float rms_factor(int row, float epsilon) {
    return NORM == RMS_NORM ? rsqrtf(total_of(warp_sums[row]) / COLUMNS + epsilon) : 1;
  }

  INLINE void centre(Worker& me) {
    float sum = 0;
    UNROLL for (int i = 0; i < QUADS; i++) sum += x[i].x + x[i].y + x[i].z + x[i].w;
    float mean = block_sum(me, sum) / COLUMNS;
    UNROLL for (int i = 0; i < QUADS; i++) {
      auto centred = [&](float value, int k) {
        return 4 * quad(i) + k < COLUMNS ? value - mean : 0;
      };
      x[i] = {centred(x[i].x, 0), centred(x[i].y, 1), centred(x[i].z, 2), centred(x[i].w, 3)};
    }
  }

  INLINE void scale_and_shift(const Phase& phase, float factor) {
    const float4* biases = (const float4*)phase.vector(NORM_BIAS);
    UNROLL for (int i = 0; i < QUADS; i++) {
      float4 b = within(i, COLUMNS) ? __ldg(biases + quad(i)) : float4{};
      x[i] = {x[i].x * factor + b.x, x[i].y * factor + b.y, x[i].z * factor + b.z,
              x[i].w * factor + b.w};
    }
  }
};
