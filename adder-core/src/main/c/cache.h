// One KV head's part of a page: keys as [dimension][position], then values as
// [position][dimension], so that both of attention's products run along lanes.
//
// With BF16 dot products, a BF16 cache has pairs of dimensions in the keys and pairs of positions
// in the values.
//
// A rounded cache (Q8_0 or Q4_0) has a byte of codes in place of each value; in Q4_0 a byte holds
// dimensions i and i + 16 of a group. F16 scales follow, one for each group of 32: the keys' as
// [group][position], then the values' as [position][group]. CacheRounding.java defines the codes.
#pragma once
#include "panel.h"

INLINE int is_rounded(format type) { return type == Q8_0 || type == Q4_0; }
INLINE word padded_head(format type, word size) {
  return is_rounded(type) ? (size + 31) / 32 * 32 : (size + 15) / 16 * 16;
}
#ifdef __AVX512BF16__
INLINE int is_paired(format type, word width) { return type == BF16 && width % GROUP == 0; }
#else
INLINE int is_paired(format type, word width) { return (void)type, (void)width, 0; }
#endif
INLINE word element_bytes(format type) { return type == F32 ? 4 : 2; }
INLINE word code_bytes(format type, word width) { return type == Q4_0 ? width / 2 : width; }

// The Hadamard rotation, which is its own inverse, over the largest power of two that divides the
// head.
static void mix_head(float* head, word size) {
  word span = size & -size, stride = 1;
  for (; stride < span && (span < LANES || stride < LANES); stride *= 2) {
    for (word pair = 0; pair < size / 2; pair++) {
      float *a = head + pair + (pair & -stride), sum = *a + a[stride];
      a[stride] = *a - a[stride];
      *a = sum;
    }
  }
  for (; stride < span; stride *= 2) {
    for (word pair = 0; pair < size / 2; pair += LANES) {
      float* at = head + pair + (pair & -stride);
      vfloat a = load(at), b = load(at + stride);
      store(at, a + b);
      store(at + stride, a - b);
    }
  }
  float factor = 1 / __builtin_sqrtf((float)span);
  for (word i = 0; i < size; i++) head[i] *= factor;
}

// Writes a head's codes and scales, `step` apart.
static void round_head(format type, const float* head, word size, uint8_t* codes, uint16_t* scales,
                       word step) {
  float padded[MAX_HEAD], offset = type == Q4_0 ? 8 : 128;
  word width = padded_head(type, size);
  memset(padded + width - GROUP, 0, GROUP * sizeof(float));
  memcpy(padded, head, size * sizeof(float));
  if (type == Q4_0) mix_head(padded, size);
  for (const float* x = padded; x < padded + width; x += GROUP, scales += step) {
    vfloat highs = {0}, lows = {0};
    for (int i = 0; i < GROUP; i += LANES)
      highs = maximum(highs, load(x + i)), lows = maximum(lows, -load(x + i));
    float high = max_lanes(highs), low = max_lanes(lows);
    uint16_t halves[LANES], levels[GROUP];
    store_f16(halves, minimum(splat(65504),
                              maximum(splat(-65504), splat((high > low ? -high : low) / offset))));
    float scale = load_f16(halves)[0], inverse = scale == 0 ? 0 : 1 / scale;
    *scales = halves[0];
    for (int i = 0; i < GROUP; i += LANES) {
      vfloat level = minimum(splat(offset - 1), maximum(splat(-offset), load(x + i) * inverse));
      store_u16(levels + i, (vuint)(round_to_int(level) + (int32_t)offset));
    }
    for (int i = 0; i < code_bytes(type, GROUP); i++, codes += step)
      *codes = (uint8_t)(type == Q4_0 ? levels[i] | levels[i + 16] << 4 : levels[i]);
  }
}

static void convert_head(format type, const float* head, word size, void* out) {
  float padded[MAX_HEAD];
  if (size % 16 != 0) {
    memset(padded + padded_head(type, size) - 16, 0, 16 * sizeof(float));
    head = memcpy(padded, head, size * sizeof(float));
  }
  for (word i = 0; i < padded_head(type, size); i += LANES) {
    vfloat x = load(head + i);
    if (type == F32)
      store((float*)out + i, x);
    else if (type == BF16)
      store_u16((uint16_t*)out + i, round_to_bf16(x));
    else
      store_f16((uint16_t*)out + i, minimum(splat(65504), maximum(splat(-65504), x)));
  }
}

static void append_kv(format type, word size, const float* key, const float* value, uint8_t* page,
                      word position) {
  word width = padded_head(type, size);
  if (is_rounded(type)) {
    word bytes = code_bytes(type, width);
    uint16_t* scales = (uint16_t*)(page + 2 * PAGE * bytes);
    round_head(type, key, size, page + position, scales + position, PAGE);
    round_head(type, value, size, page + (PAGE + position) * bytes,
               scales + (PAGE + position) * (width / GROUP), 1);
    return;
  }
  uint32_t converted[MAX_HEAD];
  convert_head(type, key, size, converted);
  if (is_paired(type, width)) {
    for (word i = 0; i < width / 2; i++) ((uint32_t*)page)[i * PAGE + position] = converted[i];
    convert_head(type, value, size, converted);
    uint16_t* values = (uint16_t*)page + (PAGE + position / 2 * 2) * width + position % 2;
    for (word i = 0; i < width; i++) values[2 * i] = ((uint16_t*)converted)[i];
    return;
  }
  convert_head(type, value, size, page + (PAGE + position) * width * element_bytes(type));
  if (type == F32)
    for (word i = 0; i < size; i++) ((uint32_t*)page)[i * PAGE + position] = converted[i];
  else
    for (word i = 0; i < size; i++)
      ((uint16_t*)page)[i * PAGE + position] = ((uint16_t*)converted)[i];
}

// Widens LANES bytes of codes; the high nibbles of Q4_0 go `far` floats on.
INLINE void widen_codes(format type, const uint8_t* codes, vfloat scale, float* out, word far) {
  __builtin_prefetch(codes + 2048);
  vint bytes = (vint)load_u8(codes);
  store(out, to_float(type == Q4_0 ? (bytes & 15) - 8 : bytes - 128) * scale);
  if (type == Q4_0) store(out + far, to_float((bytes >> 4) - 8) * scale);
}

// Turns a rounded page into an F32 one.
INLINE void widen_page(format type, const uint8_t* page, word width, float* out) {
  word bytes = code_bytes(type, GROUP), groups = width / GROUP;
  const uint16_t* scales = (const uint16_t*)(page + 2 * PAGE * groups * bytes);
  for (word g = 0; g < groups; g++, scales += PAGE, out += GROUP * PAGE) {
    vfloat scale[PAGE / LANES];
    UNROLL for (int v = 0; v < PAGE / LANES; v++) scale[v] = load_f16(scales + v * LANES);
    for (word d = 0; d < bytes; d++, page += PAGE) {
      UNROLL for (int v = 0; v < PAGE / LANES; v++)
          widen_codes(type, page + v * LANES, scale[v], out + d * PAGE + v * LANES, 16 * PAGE);
    }
  }
  for (word first = 0; first < PAGE * groups; first += LANES) {
    float scale[LANES];
    store(scale, load_f16(scales + first));
    for (int g = 0; g < LANES; g++, page += bytes, out += GROUP) {
      UNROLL for (int d = 0; d < bytes; d += LANES)
          widen_codes(type, page + d, splat(scale[g]), out + d, 16);
    }
  }
}
