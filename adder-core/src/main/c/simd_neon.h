// NEON with the dot product extension.
#include <arm_neon.h>

enum { WIDE_OFFSET = 0, INT_TOKENS = 4, DENSE_TOKENS = 8, ATTENTION_VECTORS = 4 };

INLINE vfloat fused(vfloat a, vfloat b, vfloat c) { return vfmaq_f32(c, a, b); }
INLINE vfloat maximum(vfloat a, vfloat b) { return vmaxq_f32(a, b); }
INLINE vfloat minimum(vfloat a, vfloat b) { return vminq_f32(a, b); }
INLINE float sum_lanes(vfloat a) { return vaddvq_f32(a); }
INLINE float max_lanes(vfloat a) { return vmaxvq_f32(a); }
INLINE int32_t sum_int_lanes(vint a) { return vaddvq_s32(a); }
INLINE vint round_to_int(vfloat a) { return vcvtnq_s32_f32(a); }
INLINE vint shift_left(vint a, vint by) { return vshlq_s32(a, by); }

INLINE vuint load_u8(const void* from) {
  const uint8_t* bytes = from;
  return (vuint){bytes[0], bytes[1], bytes[2], bytes[3]};
}

INLINE vuint load_u16(const void* from) { return vmovl_u16(vld1_u16(from)); }
INLINE vfloat load_f16(const void* from) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}
INLINE void store_u16(void* to, vuint a) { vst1_u16(to, vmovn_u32(a)); }
INLINE void store_f16(void* to, vfloat a) { vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(a))); }

INLINE void store_i8(void* to, vint a) {
  int16x4_t halves = vmovn_s32(a);
  int8x8_t bytes = vmovn_s16(vcombine_s16(halves, halves));
  memcpy(to, &bytes, LANES);
}

INLINE vuint look_up(const void* table, vuint nibbles) {
  return (vuint)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)nibbles);
}

// Each half of a lane is an index.
INLINE vuint look_up_pair(const uint16_t* table, vuint indices) {
  uint16x8_t own = (uint16x8_t)indices;
  return (vuint)(uint16x8_t){table[own[0]], table[own[1]], table[own[2]], table[own[3]],
                             table[own[4]], table[own[5]], table[own[6]], table[own[7]]};
}

INLINE vint dot_begin(code_range range, vint start) { return (void)range, start; }
INLINE vint dot_end(code_range range, vint sum, vint start) {
  return (void)range, (void)start, sum;
}

INLINE vint dot_step(code_range range, vint sum, vuint codes, vint inputs) {
  return (void)range, vdotq_s32(sum, (int8x16_t)codes, (int8x16_t)inputs);
}

#ifdef __ARM_FEATURE_MATMUL_INT8
#define HAS_PAIR_DOT
// Adds `steps` vectors of codes times two tokens' inputs. smmla multiplies two tokens by two rows
// over eight columns, so rows are zipped into pairs on the way in and unzipped on the way out.
INLINE void dot_pair(vint* first, vint* second, const vuint* codes, int steps, const void* x,
                     const void* y) {
  int32x4_t low = vdupq_n_s32(0), high = low;
  UNROLL for (int j = 0; j < steps; j += 2) {
    int8x16_t inputs =
        vcombine_s8(vld1_s8((const int8_t*)x + 4 * j), vld1_s8((const int8_t*)y + 4 * j));
    low = vmmlaq_s32(low, inputs, (int8x16_t)vzip1q_u32(codes[j], codes[j + 1]));
    high = vmmlaq_s32(high, inputs, (int8x16_t)vzip2q_u32(codes[j], codes[j + 1]));
  }
  *first += (vint)vzip1q_s64((int64x2_t)low, (int64x2_t)high);
  *second += (vint)vzip2q_s64((int64x2_t)low, (int64x2_t)high);
}
#endif
