// Portable vectors. Arithmetic uses the compiler's vector operators; the few operations that
// have none come from one small header for each instruction set.
#pragma once
#include "common.h"

#if defined(__AVX512VNNI__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

typedef float vfloat __attribute__((vector_size(4 * LANES), aligned(1)));
typedef int32_t vint __attribute__((vector_size(4 * LANES), aligned(1)));
typedef uint32_t vuint __attribute__((vector_size(4 * LANES), aligned(1)));

// How large a format's codes get, which decides how AVX2 can multiply them without saturating.
// FLIPPED is a way to multiply WIDE codes that pays when many tokens share them.
typedef enum { NIBBLE, NARROW, WIDE, FLIPPED } code_range;

#if defined(__AVX512VNNI__)
#include "simd_avx512.h"
#elif defined(__AVX2__)
#include "simd_avx2.h"
#else
#include "simd_neon.h"
#endif

INLINE vfloat load(const float* from) { return *(const vfloat*)from; }
INLINE void store(float* to, vfloat value) { *(vfloat*)to = value; }
INLINE vfloat splat(float value) { return value - (vfloat){0}; }
INLINE vint splat_int(int32_t value) { return value + (vint){0}; }
INLINE vfloat to_float(vint value) { return __builtin_convertvector(value, vfloat); }
INLINE vfloat from_bits(vint bits) { return (vfloat)bits; }
INLINE vfloat load_bf16(const void* from) { return (vfloat)(load_u16(from) << 16); }

INLINE vfloat choose(vint mask, vfloat yes, vfloat no) {
  return (vfloat)((mask & (vint)yes) | (~mask & (vint)no));
}

INLINE vint lane_numbers(void) {
  vint numbers;
  UNROLL for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
  return numbers;
}

#if LANES != 16
INLINE void look_up_pairs(const uint16_t* table, int count, vuint* indices, int vectors) {
  (void)count;
  UNROLL for (int v = 0; v < vectors; v++) indices[v] = look_up_pair(table, indices[v]);
}
#endif

#if LANES != 8
INLINE vint dot_two(code_range range, vint sum, const vuint* codes, const int32_t* inputs) {
  return dot_step(range, dot_step(range, sum, codes[0], splat_int(inputs[0])), codes[1],
                  splat_int(inputs[1]));
}
#endif

// Rounds to nearest even; the result is in the low half of each lane.
INLINE vuint round_to_bf16(vfloat value) {
  vuint bits = (vuint)value;
  return (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

// e^x within 2 units in the last place, clamped to the range of normal floats.
INLINE vfloat exponential(vfloat x) {
  x = minimum(splat(88), maximum(splat(-87), x));
  vint power = round_to_int(x * 1.44269504f);
  vfloat n = to_float(power);
  vfloat r = fused(n, splat(2.12194440e-4f), fused(n, splat(-0.693359375f), x));
  static const float taylor[] = {1.f / 720, 1.f / 120, 1.f / 24, 1.f / 6, 1.f / 2, 1, 1};
  vfloat sum = splat(1.f / 5040);
  UNROLL for (int i = 0; i < 7; i++) sum = fused(sum, r, splat(taylor[i]));
  return sum * (vfloat)((power + 127) << 23);
}
