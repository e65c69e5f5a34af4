// AVX2 with FMA and F16C.
#include <immintrin.h>

enum { WIDE_OFFSET = 0, INT_TOKENS = 4, DENSE_TOKENS = 6, ATTENTION_VECTORS = 2 };

INLINE vfloat fused(vfloat a, vfloat b, vfloat c) { return _mm256_fmadd_ps(a, b, c); }
INLINE vfloat maximum(vfloat a, vfloat b) { return _mm256_max_ps(a, b); }
INLINE vfloat minimum(vfloat a, vfloat b) { return _mm256_min_ps(a, b); }
INLINE vint round_to_int(vfloat a) { return (vint)_mm256_cvtps_epi32(a); }
INLINE vint shift_left(vint a, vint by) { return (vint)_mm256_sllv_epi32((__m256i)a, (__m256i)by); }

INLINE float sum_lanes(vfloat a) {
  __m128 four = _mm256_castps256_ps128(a) + _mm256_extractf128_ps(a, 1);
  __m128 two = four + _mm_movehl_ps(four, four);
  return two[0] + two[1];
}

INLINE float max_lanes(vfloat a) {
  __m128 four = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));
  __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
  return _mm_max_ss(two, _mm_movehdup_ps(two))[0];
}

// Exact, since the sums of 8-bit codes that it serves are small.
INLINE int32_t sum_int_lanes(vint a) { return (int32_t)sum_lanes(_mm256_cvtepi32_ps((__m256i)a)); }

INLINE vuint load_u8(const void* from) {
  return (vuint)_mm256_cvtepu8_epi32(_mm_loadl_epi64(from));
}
INLINE vuint load_u16(const void* from) {
  return (vuint)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}
INLINE vfloat load_f16(const void* from) { return _mm256_cvtph_ps(_mm_loadu_si128(from)); }
INLINE void store_f16(void* to, vfloat a) { _mm_storeu_si128(to, _mm256_cvtps_ph(a, 0)); }

INLINE void store_i8(void* to, vint a) {
  __m128i halves =
      _mm_packs_epi32(_mm256_castsi256_si128((__m256i)a), _mm256_extracti128_si256((__m256i)a, 1));
  _mm_storel_epi64(to, _mm_packs_epi16(halves, halves));
}

INLINE void store_u16(void* to, vuint a) {
  _mm_storeu_si128(to, _mm_packus_epi32(_mm256_castsi256_si128((__m256i)a),
                                        _mm256_extracti128_si256((__m256i)a, 1)));
}

INLINE vuint look_up(const void* table, vuint nibbles) {
  return (vuint)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(table)),
                                    (__m256i)nibbles);
}

// Each half of a lane is an index.
INLINE vuint look_up_pair(const uint16_t* table, vuint indices) {
  __m256i low = _mm256_i32gather_epi32((const int*)table, (__m256i)(indices & 0xffff), 2),
          high = _mm256_i32gather_epi32((const int*)table, (__m256i)(indices >> 16), 2);
  return (vuint)_mm256_blend_epi16(low, _mm256_slli_epi32(high, 16), 0xaa);
}

INLINE vint widen_pairs(__m256i pairs) {
  return (vint)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

INLINE __m256i negative(__m256i codes) { return _mm256_cmpgt_epi8(_mm256_setzero_si256(), codes); }

// Flipping an input's bits leaves the multipliers free, but gives one less than negating it. This
// returns what a group's products then lack.
INLINE vint lost_by_flipping(const vuint* codes) {
  __m256i pairs = {0};
  UNROLL for (int j = 0; j < 8; j++) pairs = _mm256_sub_epi16(
      pairs, _mm256_maddubs_epi16(_mm256_abs_epi8((__m256i)codes[j]), negative((__m256i)codes[j])));
  return widen_pairs(pairs);
}

// A group of nibbles sums within 16 bits, so it is widened once. Wide codes are signed, and lend
// their sign to the input, because vpmaddubsw would saturate on them.
INLINE vint dot_begin(code_range range, vint start) { return range == NIBBLE ? (vint){0} : start; }

INLINE vint dot_step(code_range range, vint sum, vuint codes, vint inputs) {
  __m256i w = (__m256i)codes, x = (__m256i)inputs;
  if (range == NIBBLE)
    sum = (vint)_mm256_add_epi16((__m256i)sum, _mm256_maddubs_epi16(w, x));
  else if (range == NARROW)
    sum += widen_pairs(_mm256_maddubs_epi16(w, x));
  else
    sum += widen_pairs(
        _mm256_maddubs_epi16(_mm256_abs_epi8(w), range == WIDE ? _mm256_sign_epi8(x, w)
                                                               : _mm256_xor_si256(x, negative(w))));
  __asm__("" : "+x"(sum));  // or GCC reorders the additions and runs out of registers
  return sum;
}

// Two steps of narrow codes still sum within 16 bits.
INLINE vint dot_two(code_range range, vint sum, const vuint* codes, const int32_t* inputs) {
  __m256i x = _mm256_set1_epi32(inputs[0]), y = _mm256_set1_epi32(inputs[1]);
  if (range != NARROW)
    return dot_step(range, dot_step(range, sum, codes[0], (vint)x), codes[1], (vint)y);
  sum += widen_pairs(_mm256_add_epi16(_mm256_maddubs_epi16((__m256i)codes[0], x),
                                      _mm256_maddubs_epi16((__m256i)codes[1], y)));
  __asm__("" : "+x"(sum));
  return sum;
}

INLINE vint dot_end(code_range range, vint sum, vint start) {
  return range == NIBBLE ? widen_pairs((__m256i)sum) + start : sum;
}
