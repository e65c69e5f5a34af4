// Multiplies many staged rows by a matrix with cooperative matrices. A workgroup owns SIDE rows of
// the matrix and up to as many of the input, over a split of the columns. It shares 64 columns at a
// time, as halves, while the next 64 are on their way.
// Each of its four subgroups owns a quarter of the sums.
#define THREADS (4 * LANES)
#include "matrices.slang"
// Subgroups must be switched on before the common parts are read.
#include "ending.slang"
#include "formats.slang"

BINDING(0) ByteAddressBuffer slab;

CONSTANT(16, ODD);        // whether the number of units is
CONSTANT(17, ROW_TILES);  // of the input, for each subgroup

struct Job {
  PRODUCT_JOB_FIELDS;
};
PARAMETERS(Job);

// Shared memory is counted in pieces of 16 bytes. An odd pitch spreads rows over its banks.
static const uint SIDE = 8 * TILE, PITCH = 9, INPUTS = SIDE * PITCH;
static const uint QUARTER = 4, UNITS = 2 * SIDE / THREADS, PIECES = 8 * SIDE / THREADS;

groupshared uint4 pieces[2 * INPUTS];

// Eight weights. Integer codes come in the order of SHUFFLED_HALVES, in which a mask puts two
// codes into the mantissas of 1,024.
uint4 halvesOf(Unit unit, uint eight, uint row) {
#ifndef BF16_TILES
  if (isFp8()) return toHalves(unit.values(2 * eight, row), unit.values(2 * eight + 1, row), false);
  if (!isDense()) {
    float2 range = unit.rawRange(eight / 2, row);
    half2 scale = half(range.x), bias = half(range.y),
          zero = half(isSigned() ? 1152 + OFFSET : 1024 + OFFSET);
    uint4 halves;
    EACH(i, 4) {
      uint codes = (unit.codes(2 * eight + i / 2) ^ (isSigned() ? 0x80808080 : 0)) >> 8 * (i % 2);
      precise half2 levels = bit_cast<half2>(codes & 0x00ff00ff | 0x64006400) - zero;
      halves[i] = bit_cast<uint>(levels * scale + bias);
    }
    return halves;
  }
#endif
  return unit.low[eight];
}

struct Coming {
  Unit weights[UNITS];
  uint4 inputs[PIECES];

  [ForceInline] __init(uint thread, uint3 group, Span span, uint firstUnit) {
    uint last = job.matrix.units - 1;
    UNROLLED(i, UNITS) {
      uint item = thread + i * THREADS;
      weights[i] =
          Unit(slab, job.matrix, span.base + min(group.y * SIDE / 8 + item / 16, span.panels - 1),
               min(firstUnit + item / 8 % 2, last), item % 8);
    }
    UP_TO(i, PIECES / QUARTER * ROW_TILES, PIECES) {
      uint row = min(span.first + (thread + i * THREADS) / 8, span.end - 1),
           piece = 4 * firstUnit + thread % 8;
      inputs[i] = arena.LoadAligned<uint4>(job.input.place(row, 4 * min(piece, 4 * last + 3)));
    }
  }

  void share(uint thread) {
    UNROLLED(i, UNITS)
      UNROLLED(k, 4) {
        uint item = thread + i * THREADS, row = item % 8;
        pieces[(item / 16 * 8 + row) * PITCH + item / 8 % 2 * 4 + k] = halvesOf(weights[i], k, row);
      }
    UP_TO(i, PIECES / QUARTER * ROW_TILES, PIECES)
      pieces[INPUTS + (thread + i * THREADS) / 8 * PITCH + thread % 8] = inputs[i];
  }
};

static const uint STRIP_PITCH = QUARTER * TILE / 4 + 1;

// A subgroup's line of sums lies in shared memory, where the gate can meet up.
void finishStrip(Span span, uint lane, uint strip, uint firstRow, uint firstPanel, uint split) {
  uint fours = QUARTER * TILE / 4 >> GATED;
  [loop] for (uint item = lane; item < TILE * fours; item += LANES) {
    uint row = item / fours, four = item % fours, panel = four / 2 << GATED;
    uint at = strip + row * STRIP_PITCH + 2 * panel + four % 2;
    if (firstRow + row >= span.end || firstPanel + panel >= span.panels) continue;
    if (job.splits == 1) {
      job.ending.finish(firstRow + row, (8 * firstPanel >> GATED) + 4 * four, asfloat(pieces[at]),
                        GATED != 0 ? asfloat(pieces[at + 2]) : float4(1), span.biasShift);
    } else {
      uint to = job.partials +
                32 * ((split * job.rows + firstRow + row) * span.panels + firstPanel + panel) +
                16 * (four % 2);
      storeFour(to, asfloat(pieces[at]));
      if (GATED != 0) storeFour(to + 32, asfloat(pieces[at + 2]));
    }
  }
}

KERNEL {
  uint thread = threadOf(local), subgroup = WaveGetWaveIndex();
  uint top = subgroup / 2 * ROW_TILES * TILE, left = subgroup % 2 * QUARTER * TILE;
  Span span = Span(job.grouping, group.x, 2 * ROW_TILES * TILE, job.rows, job.matrix.panels);
  if (span.isEmpty()) return;
  Sums sums[QUARTER][QUARTER];
  UNROLLED(r, QUARTER)
    UNROLLED(c, QUARTER) sums[r][c] = Sums(0.0);
  uint pairs = ceilDiv(job.matrix.units, 2), first = pairs * group.z / job.splits * 2,
       end = pairs * (group.z + 1) / job.splits * 2;
  Coming coming = Coming(thread, group, span, first);
  [loop] for (uint unit = first; unit < end; unit += 2) {
    coming.share(thread);
    sync();
    coming = Coming(thread, group, span, unit + 2);
    UNROLLED(k, 64 / TILE)
      if (k < 32 / TILE || ODD == 0 || unit + 1 < job.matrix.units) {
        Right weights[QUARTER];
        UNROLLED(c, QUARTER)
          weights[c] =
              Right.Load<BY_COLUMN>(pieces, (left + c * TILE) * PITCH + k * TILE / 8, PITCH);
        UP_TO(r, ROW_TILES, QUARTER) {
          Left inputs =
              Left.Load<BY_ROW>(pieces, INPUTS + (top + r * TILE) * PITCH + k * TILE / 8, PITCH);
          UNROLLED(c, QUARTER) sums[r][c] = addProduct(sums[r][c], inputs, weights[c]);
        }
      }
    sync();
  }
  uint strip = subgroup * TILE * STRIP_PITCH;
  UP_TO(r, ROW_TILES, QUARTER) {
    UNROLLED(c, QUARTER) sums[r][c].Store<BY_ROW>(pieces, strip + c * TILE / 4, STRIP_PITCH);
    sync();
    finishStrip(span, thread % LANES, strip, span.first + top + r * TILE,
                (group.y * SIDE + left) / 8, group.z);
    sync();
  }
}
