// What all kernels share. They bind three buffers: their operand (a slab of weights or one slot's
// cache), the arena of activations, and the vectors. Offsets are bytes, and zero means "none".
// A kernel built without options needs no more than Vulkan 1.1 promises.
#pragma once
#include "abi.slang"

#define CONSTANT(ID, NAME) [vk::constant_id(ID)] const uint NAME = 1
#define BINDING(ID) [vk::binding(ID)]
#define PARAMETERS(TYPE) [vk::push_constant] ConstantBuffer<TYPE> job
#define KERNEL                                                                      \
  [shader("compute")][numthreads(THREADS, 1, 1)] void main(uint3 group              \
                                                           : SV_GroupID, uint local \
                                                           : SV_GroupIndex)
#define UNROLLED(I, COUNT) [unroll] for (uint I = 0; I < (COUNT); I++)

// Loops over registers are unrolled here, since a driver that does it late leaves them in memory.
// Lavapipe may not do it at all, and silently ends every loop once a thread has made 65,535 turns.
#define EACH(I, COUNT) [ForceUnroll] for (uint I = 0; I < (COUNT); I++)
#define UP_TO(I, COUNT, MOST) \
  EACH(I, MOST)               \
    if (I < (COUNT))

#ifndef THREADS
#define THREADS 128
#endif

BINDING(1) RWByteAddressBuffer arena;
BINDING(2) ByteAddressBuffer vectors;

// The size that the pipeline pins its subgroups to.
CONSTANT(0, SUBGROUP);

static const float LOWEST = -3e38;

// Vulkan does not promise that neighbours in a workgroup are neighbours in a subgroup.
uint threadOf(uint local) {
#ifdef SUBGROUPS
  return WaveGetWaveIndex() * SUBGROUP + WaveGetLaneIndex();
#else
  return local;
#endif
}

void sync() { GroupMemoryBarrierWithGroupSync(); }

uint ceilDiv(uint a, uint b) { return (a + b - 1) / b; }

float total(float4 x) { return (x.x + x.y) + (x.z + x.w); }

float largest(float4 x) { return max(max(x.x, x.y), max(x.z, x.w)); }

float4 loadFour(uint at) { return arena.LoadAligned<float4>(at); }

void storeFour(uint at, float4 x) { arena.Store<float4>(at, x, 16); }

float4 vectorFour(uint at) { return vectors.LoadAligned<float4>(at); }

float2 fromHalves(uint pair, bool isBf16) {
  return isBf16 ? float2(asfloat(pair << 16), asfloat(pair & 0xffff0000))
                : unpackHalf2x16ToFloat(pair);
}

float4 fromHalves(uint2 pairs, bool isBf16) {
  return float4(fromHalves(pairs.x, isBf16), fromHalves(pairs.y, isBf16));
}

// Rounds to the nearest. F16 saturates, since one infinity would spoil a whole row.
uint toHalves(float2 x, bool isBf16) {
  if (!isBf16) return packHalf2x16(clamp(x, -65504, 65504));
  uint2 bits = asuint(x);
  bits += 0x7fff + (bits >> 16 & 1);
  return bits.x >> 16 | bits.y & 0xffff0000;
}

uint4 toHalves(float4 a, float4 b, bool isBf16) {
  return uint4(toHalves(a.xy, isBf16), toHalves(a.zw, isBf16), toHalves(b.xy, isBf16),
               toHalves(b.zw, isBf16));
}

uint toBytes(int4 x) {
  uint4 low = uint4(x) & 255;
  return low.x | low.y << 8 | low.z << 16 | low.w << 24;
}

// Gives 256 more than each byte, which takes no conversion instruction.
float4 raisedBytes(uint bytes) {
  return asfloat(uint4(bytes << 15, bytes << 7, bytes >> 1, bytes >> 9) & 0x7f8000 | 0x43800000);
}

// Rows of FP32 in the arena, each with room for a multiple of 32 values.
struct Rows {
  ROWS_FIELDS;

  uint place(uint row, uint column) { return at + row * stride + 4 * column; }

  // What lies past the width may be anything.
  float4 masked(uint column, float4 x) {
    return select(column + uint4(0, 1, 2, 3) < width, x, float4(0));
  }

  float4 four(uint row, uint column) { return masked(column, loadFour(place(row, column))); }
};

struct Norm {
  NORM_FIELDS;

  float factor(float squares, uint width) { return rsqrt(squares / width + epsilon); }

  float4 finish(float4 x, uint column) {
    x *= vectorFour(weight + 4 * column);
    return bias == 0 ? x : x + vectorFour(bias + 4 * column);
  }
};
