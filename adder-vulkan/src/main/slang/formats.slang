// Every weight format, as constants that the driver folds into one decoder.
//
// A unit is 32 weights of a row, and a panel is 8 rows. Units lie by panel, then column, then row,
// so neighbouring threads read neighbouring bytes. A matrix is up to four planes of units:
//   low     the weights themselves, or each code's low 2, 4 or 8 bits, in pieces of 16 bytes
//   high    each code's other 1 or 2 bits
//   fine    16 bits of sub-scales and sub-biases
//   coarse  a 16-bit scale, and perhaps a bias, for each block of units
// With a codebook, low has the low bytes of a unit's indices. Four of those are followed by a byte
// of signs each, or by one that has three high bits and a bit that lowers the entry. Eight have
// their signs in high. Two nibbles of fine are sub-scales, and its other byte has the high bits.
#pragma once
#include "common.slang"

CONSTANT(1, LOW_BITS);
CONSTANT(2, HIGH_BITS);
CONSTANT(3, FLOAT_TYPE);  // of 16-bit weights or scales, or of 8-bit floats with an F32 scale
CONSTANT(4, BLOCK_UNITS);
CONSTANT(5, HAS_BIAS);
CONSTANT(6, FINE);
CONSTANT(7, OFFSET);     // what a code exceeds its level by
CONSTANT(8, LEVELS_0);   // the signed bytes that 4-bit codes stand for, or zero
CONSTANT(9, LEVELS_1);   // or where a codebook lies among the vectors
CONSTANT(10, LEVELS_2);  // or the unit of its sub-scales
CONSTANT(11, LEVELS_3);

static const uint TWO_SCALES = 1, SCALE_AND_BIAS = 2, TWO_OF_EACH = 3, INDEXED = 4;
static const uint BF16_TYPE = 1, FP8_TYPE = 2;

bool isFp8() { return FLOAT_TYPE == FP8_TYPE; }

bool isSigned() { return LOW_BITS == 8 || LEVELS_0 != 0 || FINE == INDEXED && OFFSET == 0; }
bool isDense() { return LOW_BITS > 8; }

struct Matrix {
  MATRIX_FIELDS;

  uint index(uint panel, uint unit, uint row) { return (panel * units + unit) * 8 + row; }

  uint count() { return panels * units * 8; }

  uint lowAt(uint panel, uint unit, uint row, uint piece) {
    return at + index(panel, unit, 0) * 4 * LOW_BITS + piece * 128 + row * min(16, 4 * LOW_BITS);
  }

  uint highAt(uint index) { return at + count() * 4 * LOW_BITS + index * 4 * HIGH_BITS; }

  uint fineAt(uint index) { return highAt(count()) + 2 * index; }

  uint coarseAt(uint panel, uint unit, uint row) {
    return fineAt(FINE == 0 ? 0 : count()) +
           (((panel * units + unit) / BLOCK_UNITS) * 8 + row) * (2 + 2 * HAS_BIAS);
  }
};

// Four neighbouring codes have the same place in the four bytes of a word.
uint wordOf(uint quad, uint bits) { return quad * bits / 8; }

uint shiftOf(uint quad, uint bits) { return quad * bits % 8; }

uint fieldOf(uint word, uint quad, uint bits) {
  return word >> shiftOf(quad, bits) & 0x01010101 * ((1u << bits) - 1);
}

uint levelOf(uint code) {
  uint low = (code & 4) == 0 ? LEVELS_0 : LEVELS_1, high = (code & 4) == 0 ? LEVELS_2 : LEVELS_3;
  return ((code & 8) == 0 ? low : high) >> 8 * (code & 3) & 255;
}

// Doubling and taking away what the exponent gained gives the smaller number just where the code
// is subnormal, which a GPU may otherwise flush to zero.
float4 fromFp8(uint codes) {
  uint4 top = uint4(codes << 24, codes << 16, codes << 8, codes);
  float4 normal = asfloat((top >> 4 & 0x07f00000) + (120 << 23));
  return asfloat(asuint(min(normal, 2 * normal - 1.0 / 64)) | top & 0x80000000);
}

struct Unit {
  uint4 low[8];
  uint2 high;
  uint fine, coarse, highsAt;

  // Nothing here waits for a load, so a kernel can fetch well ahead.
  [ForceInline] __init(ByteAddressBuffer slab, Matrix matrix, uint panel, uint unit, uint row) {
    if (LOW_BITS == 2)
      low[0] = uint4(slab.LoadAligned<uint2>(matrix.lowAt(panel, unit, row, 0)), 0, 0);
    UNROLLED(i, LOW_BITS / 4) low[i] = slab.LoadAligned<uint4>(matrix.lowAt(panel, unit, row, i));
    uint index = matrix.index(panel, unit, row);
    high = HIGH_BITS == 2 ? slab.LoadAligned<uint2>(matrix.highAt(index))
                          : uint2(HIGH_BITS == 1 ? slab.Load(matrix.highAt(index)) : 0, 0);
    fine = FINE == 0 ? 0 : slab.Load(matrix.fineAt(index) & ~3u);
    highsAt = row % 2 * 16 + 8;
    coarse = isDense() ? 0 : slab.Load(matrix.coarseAt(panel, unit, row) & ~3u);
  }

  uint entryCodes(uint quad) {
    uint at, signs, highs = fine >> highsAt, first = low[0].x >> quad / 2 * 8 & 255;
    if (HIGH_BITS == 1) {
      at = 4 * (low[0][quad / 4] >> quad % 4 * 8 & 255 | (highs >> quad & 1) << 8);
      signs = high.x >> 4 * quad;
    } else if (OFFSET == 0) {
      at = 8 * (first | (highs >> quad / 2 * 2 & 3) << 8) + quad % 2 * 4;
      signs = low[0].y >> 4 * quad;
    } else {
      uint rest = low[0].y >> quad / 2 * 8;
      return vectors.Load(LEVELS_1 + 8 * (first | (rest & 7) << 8) + quad % 2 * 4) -
             (rest >> 3 & 1) * 0x02020202;
    }
    uint ones = (signs & 15) * 0x00204081 & 0x01010101;
    return (vectors.Load(LEVELS_1 + at) ^ ones * 255) + ones;
  }

  // Gives four signed bytes.
  uint codes(uint quad) {
    if (FINE == INDEXED) return entryCodes(quad);
    uint word = wordOf(quad, LOW_BITS);
    uint codes = fieldOf(low[word / 4][word % 4], quad, LOW_BITS);
    if (HIGH_BITS > 0) codes |= fieldOf(high[wordOf(quad, HIGH_BITS)], quad, HIGH_BITS) << LOW_BITS;
    if (LEVELS_0 == 0) return codes;
    return levelOf(codes) | levelOf(codes >> 8) << 8 | levelOf(codes >> 16) << 16 |
           levelOf(codes >> 24) << 24;
  }

  // Gives the scale and the bias of the first or second 16 weights.
  float2 rawRange(uint part, uint row) {
    uint shift = row % 2 * 16, own = fine >> shift;
    float2 range = HAS_BIAS != 0
                       ? fromHalves(coarse, false)
                       : float2(fromHalves(coarse >> shift, FLOAT_TYPE == BF16_TYPE).x, 0);
    if (FINE == TWO_SCALES) range.x *= int(own << 24 - 8 * part) >> 24;
    if (FINE == INDEXED) range.x *= asfloat(LEVELS_2) * (2 * (own >> 4 * part & 15) + 1);
    if (FINE == SCALE_AND_BIAS) range *= float2(own & 255, -float(own >> 8 & 255));
    if (FINE == TWO_OF_EACH)
      range *= float2(own >> 8 * part & 15, -float(own >> 8 * part + 4 & 15));
    return range;
  }

  // Gives those that turn the codes themselves into values.
  float2 range(uint part, uint row) {
    float2 raw = rawRange(part, row);
    return float2(raw.x, raw.y - raw.x * OFFSET);
  }

  float4 values(uint quad, uint row) {
    if (LOW_BITS == 32) return asfloat(low[quad]);
    if (LOW_BITS == 16)
      return fromHalves(quad % 2 == 0 ? low[quad / 2].xy : low[quad / 2].zw,
                        FLOAT_TYPE == BF16_TYPE);
    if (isFp8()) return fromFp8(codes(quad)) * asfloat(coarse);
    float2 own = range(quad / 4, row);

    return raisedBytes(codes(quad) ^ (isSigned() ? 0x80808080 : 0)) * own.x +
           (own.y - own.x * (isSigned() ? 384 : 256));
  }
};
