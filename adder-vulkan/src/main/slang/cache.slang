// The shape of attention, and one slot's cache. A page holds a sheet for each head's keys and one
// for its values. A sheet is 64 positions of padded() values, and then their F16 scales if they are
// rounded.
#pragma once
#include "common.slang"

CONSTANT(1, HEAD);
CONSTANT(2, GROUP);  // the query heads for each key head
CONSTANT(3, KEY_HEADS);
CONSTANT(4, CACHE_BITS);
CONSTANT(5, CACHE_IS_BF16);

#ifdef APPENDS
BINDING(0) RWByteAddressBuffer cache;
#else
BINDING(0) ByteAddressBuffer cache;
#endif

static const uint PAGE = 64;

uint padded() { return ceilDiv(HEAD, 32) * 32; }

uint scaleWords() { return CACHE_BITS > 8 ? 0 : ceilDiv(HEAD, 64); }

uint sheetAt(uint page, uint head, bool values) {
  return ((page * KEY_HEADS + head) * 2 + uint(values)) * PAGE *
         (padded() * CACHE_BITS / 8 + 4 * scaleWords());
}

// A chunk is eight dimensions.
uint chunkAt(uint sheet, uint position, uint chunk) {
  return sheet + (position * padded() / 8 + chunk) * CACHE_BITS;
}

uint scalesAt(uint sheet, uint position, uint chunk) {
  return chunkAt(sheet, PAGE, 0) + 4 * (position * scaleWords() + chunk / 8);
}

// The dimensions that a 4-bit cache's Hadamard rotation mixes.
uint mixedSpan() { return CACHE_BITS == 4 ? HEAD & 0 - HEAD : 1; }

struct Eight {
  float4 low, high;
};

[ForceInline] Eight cached(uint sheet, uint position, uint chunk) {
  uint at = chunkAt(sheet, position, chunk);
  if (CACHE_BITS == 32)
    return Eight(cache.LoadAligned<float4>(at), cache.LoadAligned<float4>(at + 16));
  if (CACHE_BITS == 16) {
    uint4 halves = cache.LoadAligned<uint4>(at);
    return Eight(fromHalves(halves.xy, CACHE_IS_BF16 != 0),
                 fromHalves(halves.zw, CACHE_IS_BF16 != 0));
  }
  float scale =
      fromHalves(cache.Load(scalesAt(sheet, position, chunk)) >> chunk / 4 % 2 * 16, false).x;
  uint2 codes = CACHE_BITS == 8 ? cache.LoadAligned<uint2>(at)
                                : uint2(cache.Load(at)) >> uint2(0, 4) & 0x0f0f0f0f;
  float zero = 256 + (1u << CACHE_BITS - 1);
  return Eight((raisedBytes(codes.x) - zero) * scale, (raisedBytes(codes.y) - zero) * scale);
}
#ifdef APPENDS
void appendUnrounded(uint at, float4 low, float4 high) {
  if (CACHE_BITS == 32) cache.Store<float4>(at + 16, high, 16);
  cache.Store<uint4>(at, CACHE_BITS == 32 ? asuint(low) : toHalves(low, high, CACHE_IS_BF16 != 0),
                     16);
}
#endif

// Heads of an odd size start anywhere.
float4 loadOfHead(uint head, uint dimension) {
  if (HEAD % 4 == 0) return dimension < HEAD ? loadFour(head + 4 * dimension) : float4(0);
  float4 x;
  UNROLLED(i, 4) x[i] = dimension + i < HEAD ? arena.Load<float>(head + 4 * (dimension + i)) : 0;
  return x;
}

void storeInHead(uint head, uint dimension, float4 x) {
  if (HEAD % 4 == 0) {
    if (dimension < HEAD) storeFour(head + 4 * dimension, x);
  } else {
    UNROLLED(i, 4) {
      if (dimension + i < HEAD) arena.Store<float>(head + 4 * (dimension + i), x[i]);
    }
  }
}
