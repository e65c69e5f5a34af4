// Multiplies a few rows by a matrix, reading it once: norm, product, gate and residual add in one
// dispatch. The input is staged in shared memory, a chunk of columns at a time. A workgroup owns
// PANELS panels; a thread owns one row of each, and every LANES-th unit along them.
#ifdef DOTS
#define SHARED_RUNS 768
#else
#define SHARED_RUNS THREADS
#endif
#include "ending.slang"
#include "runs.slang"

BINDING(0) ByteAddressBuffer slab;

CONSTANT(13, ROWS);
CONSTANT(14, PANELS);
CONSTANT(15, DEPTH);  // the units of each panel that a thread has on their way

struct Job {
  Matrix matrix;
  Ending ending;
  Rows input;
  uint rows;
  Norm norm;
};
PARAMETERS(Job);

static const uint LANES = THREADS / 8, MOST = 4;

groupshared float partials[MOST + 1][THREADS];

// The norm's factor is left for the end, so that its sum needs no pass of its own.
void stage(uint thread, uint firstRow, uint firstUnit, uint chunk, inout float squares[MOST]) {
  uint runs = 2 * min(chunk, job.matrix.units - firstUnit);
  for (uint run = thread; run < runs; run += THREADS) {
    UNROLLED(r, ROWS) {
      float4 x[4];
      UNROLLED(i, 4) {
        uint column = 32 * firstUnit + 16 * run + 4 * i;
        x[i] = job.input.four(min(firstRow + r, job.rows - 1), column);
      }
      if (job.norm.weight != 0) {
        UNROLLED(i, 4) {
          squares[r] += dot(x[i], x[i]);
          x[i] *= vectorFour(job.norm.weight + 4 * (32 * firstUnit + 16 * run + 4 * i));
        }
      }
      share(2 * chunk * r + run, runOf(x));
    }
  }
}

// Adds up the threads of a subgroup that are a multiple of `apart` apart.
float gathered(float value, uint apart) {
#ifdef SUBGROUPS
  UNROLLED(bit, 7) {
    if (1u << bit >= apart && 1u << bit < SUBGROUP) value += WaveReadLaneAt(value, WaveGetLaneIndex() ^ 1u << bit);
  }
#endif
  return value;
}

float collected(uint which, uint first, uint apart) {
#ifdef SUBGROUPS
  apart = max(apart, SUBGROUP);
#endif
  float sum = 0;
  for (uint i = 0; i < THREADS; i += apart) sum += partials[which][first + i];
  return sum;
}

void finish(uint thread, uint row, uint firstPanel) {
  uint own = thread / 8 << GATED;
  if (own >= PANELS || row >= job.rows) return;
  float factor = job.norm.weight == 0 ? 1 : job.norm.factor(collected(MOST, 0, 1), job.input.width);
  job.ending.finish(row, (8 * firstPanel >> GATED) + thread, factor * collected(own, thread % 8, 8),
                    GATED != 0 ? factor * collected(own + 1, thread % 8, 8) : 1);
}

KERNEL {
  uint thread = threadOf(local), row = thread % 8, lane = thread / 8;
  uint firstPanel = group.y * PANELS, firstRow = group.x * ROWS, last = job.matrix.units - 1;
  uint stride = LANES * DEPTH, chunk = SHARED_RUNS / 2 / ROWS / stride * stride;
  float sums[MOST][MOST] = {}, squares[MOST] = {};
  Unit coming[MOST];
  UNROLLED(s, PANELS * DEPTH) coming[s] = Unit(slab, job.matrix, firstPanel + s % PANELS, min(lane + s / PANELS * LANES, last), row);
  for (uint first = 0; first <= last; first += stride) {
    if (first % chunk == 0) {
      if (first != 0) sync();
      stage(thread, firstRow, first, chunk, squares);
      sync();
    }
    UNROLLED(s, PANELS * DEPTH) {
      uint own = lane + s / PANELS * LANES;
      Unit unit = coming[s];
      if (first + own + stride <= last) coming[s] = Unit(slab, job.matrix, firstPanel + s % PANELS, first + own + stride, row);
      if (first + own > last) continue;
      UNROLLED(part, 2) {
        Run weights = runOf(unit, part, row);
        UNROLLED(r, ROWS) sums[r][s % PANELS] = addProduct(sums[r][s % PANELS], weights, sharedRun(2 * (chunk * r + first % chunk + own) + part));
      }
    }
  }
  UNROLLED(r, ROWS) {
    if (r != 0) sync();
    UNROLLED(p, PANELS) partials[p][thread] = gathered(sums[r][p], 8);
    partials[MOST][thread] = gathered(squares[r], 1);
    sync();
    finish(thread, firstRow + r, firstPanel);
  }
}
