// AVX-512 with VNNI, and with BF16 dot products where the build enables them.
#include <immintrin.h>

enum {
  WIDE_OFFSET = 128,  // vpdpbusd wants unsigned weights
  INT_TOKENS = 6,     // tokens in a register tile, for quantised and for dense weights
  DENSE_TOKENS = 12,
  ATTENTION_VECTORS = 4,
  MOST_LOOKED_UP = 4,
};

INLINE vfloat fused(vfloat a, vfloat b, vfloat c) { return _mm512_fmadd_ps(a, b, c); }
INLINE vfloat maximum(vfloat a, vfloat b) { return _mm512_max_ps(a, b); }
INLINE vfloat minimum(vfloat a, vfloat b) { return _mm512_min_ps(a, b); }
INLINE float sum_lanes(vfloat a) { return _mm512_reduce_add_ps(a); }
INLINE float max_lanes(vfloat a) { return _mm512_reduce_max_ps(a); }
INLINE int32_t sum_int_lanes(vint a) { return _mm512_reduce_add_epi32((__m512i)a); }
INLINE vint round_to_int(vfloat a) { return (vint)_mm512_cvtps_epi32(a); }
INLINE vint shift_left(vint a, vint by) { return (vint)_mm512_sllv_epi32((__m512i)a, (__m512i)by); }

INLINE vuint load_u8(const void* from) {
  return (vuint)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}
INLINE vuint load_u16(const void* from) {
  return (vuint)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}
INLINE vfloat load_f16(const void* from) { return _mm512_cvtph_ps(_mm256_loadu_si256(from)); }
INLINE void store_i8(void* to, vint a) { _mm_storeu_si128(to, _mm512_cvtepi32_epi8((__m512i)a)); }
INLINE void store_u16(void* to, vuint a) {
  _mm256_storeu_si256(to, _mm512_cvtepi32_epi16((__m512i)a));
}
INLINE void store_f16(void* to, vfloat a) { _mm256_storeu_si256(to, _mm512_cvtps_ph(a, 0)); }

INLINE vuint look_up(const void* table, vuint nibbles) {
  return (vuint)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128(table)),
                                    (__m512i)nibbles);
}

// Each half of a lane is an index, and becomes its entry. Permutations take 64 entries at a time,
// and still beat gathers. Loading those costs as much, so several vectors share each load.
INLINE void look_up_pairs(const uint16_t* table, int count, vuint* indices, int vectors) {
  // Each way replaces its indices round by round. One alone would wait for its own results.
  enum { WAYS = 4 };
  __m512i found[MOST_LOOKED_UP][WAYS];
#define EACH_VECTOR UNROLL for (int v = 0; v < vectors; v++)
  UNROLL for (int round = 0; round < count / (64 * WAYS); round++) {
    __mmask32 own[MOST_LOOKED_UP];
    EACH_VECTOR own[v] = count == 64 * WAYS
                             ? ~0u
                             : _mm512_cmpeq_epi16_mask(_mm512_srli_epi16((__m512i)indices[v], 8),
                                                       _mm512_set1_epi16(round));
    UNROLL for (int way = 0; way < WAYS; way++) {
      const uint16_t* entries = table + 64 * (WAYS * round + way);
      __m512i low = _mm512_load_si512(entries), high = _mm512_load_si512(entries + 32);
      __asm__("" : "+v"(low), "+v"(high));  // or each permutation loads them for itself
      EACH_VECTOR found[v][way] = _mm512_mask2_permutex2var_epi16(
          low, round == 0 ? (__m512i)indices[v] : found[v][way], own[v], high);
    }
  }
  EACH_VECTOR {
    UNROLL for (int bit = 0; 1 << bit < WAYS; bit++) {
      __mmask32 upper = _mm512_test_epi16_mask((__m512i)indices[v], _mm512_set1_epi16(64 << bit));
      UNROLL for (int i = 0; i < WAYS >> (bit + 1); i++) found[v][i] =
          _mm512_mask_blend_epi16(upper, found[v][2 * i], found[v][2 * i + 1]);
    }
    indices[v] = (vuint)found[v][0];
  }
#undef EACH_VECTOR
}

#ifdef __AVX512VBMI__
#define HAS_BYTE_PERMUTATIONS
// The same in half as many permutations, for two or four vectors. The table has all low bytes, and
// then all high ones.
INLINE void look_up_in_planes(const uint8_t* planes, int count, vuint* indices, int vectors) {
  const __mmask64 odd = 0xaaaaaaaaaaaaaaaa;
  __m512i low[2], high[2], found[2][4];
#define EACH_TWO UNROLL for (int v = 0; v < vectors / 2; v++)
#define LOW_BYTES(a, b) _mm512_mask_blend_epi8(odd, a, _mm512_slli_epi16(b, 8))
#define HIGH_BYTES(a, b) _mm512_mask_blend_epi8(odd, _mm512_srli_epi16(a, 8), b)
  EACH_TWO {
    low[v] = LOW_BYTES((__m512i)indices[2 * v], (__m512i)indices[2 * v + 1]);
    high[v] = HIGH_BYTES((__m512i)indices[2 * v], (__m512i)indices[2 * v + 1]);
  }
  UNROLL for (int round = 0; round < count / 256; round++) {
    __mmask64 own[2];
    EACH_TWO own[v] = _mm512_cmpeq_epi8_mask(high[v], _mm512_set1_epi8(round));
    UNROLL for (int way = 0; way < 4; way++) {
      const uint8_t* bytes = planes + way % 2 * count + 256 * round + way / 2 * 128;
      __m512i first = _mm512_loadu_si512(bytes), second = _mm512_loadu_si512(bytes + 64);
      __asm__("" : "+v"(first), "+v"(second));
      EACH_TWO found[v][way] = _mm512_mask2_permutex2var_epi8(
          first, round == 0 ? low[v] : found[v][way], own[v], second);
    }
  }
  EACH_TWO {
    __mmask64 upper = _mm512_movepi8_mask(low[v]);
    low[v] = _mm512_mask_blend_epi8(upper, found[v][0], found[v][2]);
    high[v] = _mm512_mask_blend_epi8(upper, found[v][1], found[v][3]);
    indices[2 * v] = (vuint)LOW_BYTES(low[v], high[v]);
    indices[2 * v + 1] = (vuint)HIGH_BYTES(low[v], high[v]);
  }
#undef EACH_TWO
#undef LOW_BYTES
#undef HIGH_BYTES
}
#endif

INLINE vint dot_begin(code_range range, vint start) { return (void)range, start; }
INLINE vint dot_end(code_range range, vint sum, vint start) {
  return (void)range, (void)start, sum;
}

INLINE vint dot_step(code_range range, vint sum, vuint codes, vint inputs) {
  (void)range;
  // With the intrinsic, GCC copies the accumulator before each product and spills the tile.
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(codes), "v"(inputs));
  return sum;
}

#ifdef __AVX512BF16__
#define HAS_BF16_DOT
INLINE vfloat dot_bf16(vfloat sum, vuint weights, vint inputs) {
  __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(weights), "v"(inputs));
  return sum;
}
#endif
