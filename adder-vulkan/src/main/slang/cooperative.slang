// Multiplies many staged rows by a matrix with cooperative matrices. A workgroup owns SIDE rows of
// each, and shares 64 columns of them at a time, as halves, while the next 64 are on their way.
// Each of its four subgroups owns a quarter of the sums.
#define THREADS (4 * LANES)
#include "matrices.slang"
// Subgroups must be switched on before the common parts are read.
#include "ending.slang"
#include "formats.slang"

BINDING(0) ByteAddressBuffer slab;

CONSTANT(16, ODD);  // whether the number of units is

struct Job {
  PRODUCT_JOB_FIELDS;
};
PARAMETERS(Job);

// Shared memory is counted in pieces of 16 bytes. An odd pitch spreads rows over its banks.
static const uint SIDE = 8 * TILE, PITCH = 9, INPUTS = SIDE * PITCH;
static const uint QUARTER = 4, UNITS = 2 * SIDE / THREADS, PIECES = 8 * SIDE / THREADS;

groupshared uint4 pieces[2 * INPUTS];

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
    UNROLLED(i, PIECES) {
      uint row = min(span.first + (thread + i * THREADS) / 8, span.end - 1),
           piece = 4 * firstUnit + thread % 8;
      inputs[i] = arena.LoadAligned<uint4>(job.input.place(row, 4 * min(piece, 4 * last + 3)));
    }
  }

  void share(uint thread) {
    UNROLLED(i, UNITS)
      UNROLLED(k, 4) {
        uint item = thread + i * THREADS, row = item % 8;
        pieces[(item / 16 * 8 + row) * PITCH + item / 8 % 2 * 4 + k] =
            isDense() ? weights[i].low[k]
                      : toHalves(weights[i].values(2 * k, row), weights[i].values(2 * k + 1, row),
                                 TILES_ARE_BF16);
      }
    UNROLLED(i, PIECES)
      pieces[INPUTS + (thread + i * THREADS) / 8 * PITCH + thread % 8] = inputs[i];
  }
};

static const uint STRIP_PITCH = QUARTER * TILE / 4 + 1;

// A subgroup's line of sums lies in shared memory, where the gate can meet up.
void finishStrip(Span span, uint lane, uint strip, uint firstRow, uint firstPanel) {
  uint fours = QUARTER * TILE / 4 >> GATED;
  [loop] for (uint item = lane; item < TILE * fours; item += LANES) {
    uint row = item / fours, four = item % fours, panel = four / 2 << GATED;
    uint at = strip + row * STRIP_PITCH + 2 * panel + four % 2;
    if (firstRow + row < span.end && firstPanel + panel < span.panels)
      job.ending.finish(firstRow + row, (8 * firstPanel >> GATED) + 4 * four, asfloat(pieces[at]),
                        GATED != 0 ? asfloat(pieces[at + 2]) : float4(1), span.biasShift);
  }
}

KERNEL {
  uint thread = threadOf(local), subgroup = WaveGetWaveIndex();
  uint top = subgroup / 2 * QUARTER * TILE, left = subgroup % 2 * QUARTER * TILE;
  Span span = Span(job.grouping, group.x, SIDE, job.rows, job.matrix.panels);
  if (span.isEmpty()) return;
  Sums sums[QUARTER][QUARTER];
  UNROLLED(r, QUARTER)
    UNROLLED(c, QUARTER) sums[r][c] = Sums(0.0);
  Coming coming = Coming(thread, group, span, 0);
  [loop] for (uint unit = 0; unit < job.matrix.units; unit += 2) {
    coming.share(thread);
    sync();
    coming = Coming(thread, group, span, unit + 2);
    UNROLLED(k, 64 / TILE)
      if (k < 32 / TILE || ODD == 0 || unit + 1 < job.matrix.units) {
        Right weights[QUARTER];
        UNROLLED(c, QUARTER)
          weights[c] =
              Right.Load<BY_COLUMN>(pieces, (left + c * TILE) * PITCH + k * TILE / 8, PITCH);
        UNROLLED(r, QUARTER) {
          Left inputs =
              Left.Load<BY_ROW>(pieces, INPUTS + (top + r * TILE) * PITCH + k * TILE / 8, PITCH);
          UNROLLED(c, QUARTER) sums[r][c] = addProduct(sums[r][c], inputs, weights[c]);
        }
      }
    sync();
  }
  uint strip = subgroup * TILE * STRIP_PITCH;
  UNROLLED(r, QUARTER) {
    UNROLLED(c, QUARTER) sums[r][c].Store<BY_ROW>(pieces, strip + c * TILE / 4, STRIP_PITCH);
    sync();
    finishStrip(span, thread % LANES, strip, span.first + top + r * TILE,
                (group.y * SIDE + left) / 8);
    sync();
  }
}
