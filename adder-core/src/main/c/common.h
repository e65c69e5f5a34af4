// What every kernel file shares. Java calls each exported function with 64-bit integers only, so
// that one call shape serves them all; a float travels as its bits. Java checks all bounds.
#pragma once
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

typedef int64_t word;

// A PANEL is the rows of a matrix that are interleaved, so that a SIMD lane is an output, and a
// GROUP the columns that share one activation scale.
#include "abi.h"

INLINE float float_from_bits(word bits) {
  uint32_t low = (uint32_t)bits;
  float value;
  memcpy(&value, &low, sizeof value);
  return value;
}

INLINE word smaller(word a, word b) { return a < b ? a : b; }
