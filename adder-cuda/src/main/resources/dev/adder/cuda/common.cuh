// What all kernels share. NVRTC has no headers of its own, so 16-bit floats are handled as bits.
// A "half" is BF16 for a BF16 checkpoint, and F16 for any other.
#pragma once

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef unsigned long long uint64_t;

#define INLINE __device__ __forceinline__
#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")

#include "abi.cuh"

constexpr int GROUP = 32;
constexpr uint32_t ALL_LANES = ~0u;
constexpr uint64_t EVICT_FIRST = 0x12f0000000000000;  // a policy for the L2 cache
constexpr float LOWEST = -1e30f, LOG2_E = 1.44269504f;

enum NormKind { NO_NORM, RMS_NORM, LAYER_NORM };

constexpr int ceil_div(int a, int b) { return (a + b - 1) / b; }
constexpr int round_up(int a, int b) { return ceil_div(a, b) * b; }
constexpr int least(int a, int b) { return a < b ? a : b; }
constexpr int most(int a) { return a; }
template <class... Rest>
constexpr int most(int a, int b, Rest... rest) {
  return most(a > b ? a : b, rest...);
}

// These are volatile so that the addresses of every kind of phase are not hoisted out of the
// megakernel's loop, where they would spill.
INLINE int thread_id() {
  uint32_t id;
  asm volatile("mov.u32 %0, %%tid.x;" : "=r"(id));
  return id % 1024;
}

INLINE int block_id() {
  uint32_t id;
  asm volatile("mov.u32 %0, %%ctaid.x;" : "=r"(id));
  return id % 65536;
}

#ifdef WARPS
INLINE int lane_id() { return thread_id() % 32; }
#else
INLINE int lane_id() { return threadIdx.x % 32; }
#endif
INLINE int warp_id() { return __shfl_sync(ALL_LANES, threadIdx.x / 32, 0); }
INLINE uint32_t shared_address(const void* at) { return __cvta_generic_to_shared(at); }

// Combines the lanes whose numbers differ in the bits from FIRST up to END.
template <int FIRST = 1, int END = 32, class T>
INLINE T lane_sum(T value) {
  UNROLL for (int bit = FIRST; bit < END; bit *= 2) value += __shfl_xor_sync(ALL_LANES, value, bit);
  return value;
}

template <int END = 32>
INLINE float lane_max(float value) {
  UNROLL for (int bit = 1; bit < END; bit *= 2) value =
      fmaxf(value, __shfl_xor_sync(ALL_LANES, value, bit));
  return value;
}

INLINE float power_of_two(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

INLINE float from_f16(uint16_t bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

INLINE uint32_t pack_bf16(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}

INLINE uint32_t pack_f16(float low, float high) {
  uint32_t pair;
  asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;
}

INLINE float2 unpack_bf16(uint32_t pair) {
  return {__uint_as_float(pair << 16), __uint_as_float(pair & 0xffff0000u)};
}
INLINE float2 unpack_f16(uint32_t pair) { return {from_f16(pair), from_f16(pair >> 16)}; }

INLINE float2 unpack_fp8(uint16_t codes) {
#if __CUDA_ARCH__ >= 890
  uint32_t pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(codes));
  return unpack_f16(pair);
#else
  // The same bits, one place lower, are an F16 that is 256 times smaller.
  uint32_t raised = __byte_perm(codes, 0, 0x1404);
  float2 pair = unpack_f16(raised >> 1 & 0x3f803f80 | raised & 0x80008000);
  return {256 * pair.x, 256 * pair.y};
#endif
}

#if HALF_IS_BF16
#define HALF_NAME "bf16"
INLINE uint32_t pack_small(float low, float high) { return pack_bf16(low, high); }
INLINE float2 unpack_half(uint32_t pair) { return unpack_bf16(pair); }
INLINE float saturate_half(float x) { return x; }
#else
#define HALF_NAME "f16"
INLINE uint32_t pack_small(float low, float high) { return pack_f16(low, high); }
INLINE float2 unpack_half(uint32_t pair) { return unpack_f16(pair); }
INLINE float saturate_half(float x) { return fabsf(x) > 65504 ? copysignf(65504, x) : x; }
#endif

// pack_small is for values known to fit.
INLINE uint32_t pack_half(float low, float high) {
  return pack_small(saturate_half(low), saturate_half(high));
}
INLINE uint16_t to_half(float x) { return pack_half(x, 0); }
INLINE float from_half(uint16_t bits) { return unpack_half(bits).x; }

INLINE uint4 pack_eight(const float* x) {
  return {pack_half(x[0], x[1]), pack_half(x[2], x[3]), pack_half(x[4], x[5]),
          pack_half(x[6], x[7])};
}

INLINE uint32_t part(const uint4& v, int i) {
  return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w;
}

INLINE void unpack_eight(const uint4& halves, float* x) {
  UNROLL for (int i = 0; i < 4; i++) {
    float2 pair = unpack_half(part(halves, i));
    x[2 * i] = pair.x, x[2 * i + 1] = pair.y;
  }
}

// c[16 x 8] += a[16 x 16] * b[16 x 8] on the tensor cores.
INLINE void mma(float (&c)[4], const uint4& a, uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32." HALF_NAME "." HALF_NAME
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

INLINE void copy_async(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from)
               : "memory");
}

INLINE void copy_or_clear(uint32_t to, const void* from, bool copies) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
               "r"(copies ? 16 : 0)
               : "memory");
}

// Hopper may start a kernel before the last has ended. Such a kernel first lets the next start too,
// and may load weights; it must wait before it touches anything else.
INLINE void let_next_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

INLINE void await_previous() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

INLINE float sigmoid(float x) { return __fdividef(1, 1 + __expf(fminf(-x, 80))); }

// Abramowitz and Stegun's formula 26.2.17, which is within 1e-7 at a third of the library's cost.
INLINE float normal_share_below(float x) {
  float t = __fdividef(1, fmaf(0.2316419f, fabsf(x), 1)),
        tail = power_of_two(x * x * (-LOG2_E / 2)) * t *
               (0.127414796f +
                t * (-0.142248368f + t * (0.710706871f + t * (-0.726576014f + t * 0.530702715f))));
  return x < 0 ? tail : 1 - tail;
}

INLINE float activate(int kind, float x) {
  if (kind == IDENTITY) return x;
  if (kind == RELU) return x < 0 ? 0 : x;
  if (kind == SQUARED_RELU) return x < 0 ? 0 : x * x;
  if (kind == GELU) return x * normal_share_below(x);
  if (kind == LIMITED_PLUS_ONE) return fminf(fmaxf(x, -7), 7) + 1;
  if (kind == TANH) return 2 * sigmoid(2 * x) - 1;
  if (kind == SIGMOID) return sigmoid(x);
  if (kind == LIMITED_SILU) x = fminf(x, 7);
  return x * sigmoid(kind == SILU           ? x
                     : kind == LIMITED_SILU ? 1.702f * x
                                            : x * (0.0713548163f * x * x + 1.59576912f));
}

// Four matrices of eight rows of 16 bytes, from shared memory. Each lane names one row.
INLINE uint4 load_matrices(const void* row) {
  uint4 m;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(m.x), "=r"(m.y), "=r"(m.z), "=r"(m.w)
               : "r"(shared_address(row)));
  return m;
}
