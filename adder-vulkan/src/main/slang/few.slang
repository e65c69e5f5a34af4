// Multiplies a few rows by a matrix, reading it once: norm, product, gate and residual add in one
// dispatch. The input is staged in shared memory, a chunk of columns at a time. Each of a
// workgroup's teams owns a panel, or a gate's and up's. A thread owns one row there, and every
// lanes()-th unit.
#ifdef DOTS
#define SHARED_RUNS 768
#else
#define SHARED_RUNS THREADS
#endif
#include "ending.slang"
#include "runs.slang"

BINDING(0) ByteAddressBuffer slab;

CONSTANT(16, ROWS);
CONSTANT(17, TEAMS);
CONSTANT(18, DEPTH);  // the units of each panel that a thread has on their way
CONSTANT(19, NORMED);
CONSTANT(20, RAGGED);  // whether the input ends within a unit

struct Job {
  PRODUCT_JOB_FIELDS;
};
PARAMETERS(Job);

static const uint MOST = 4, SQUARES = 2;

groupshared float partials[SQUARES + 1][THREADS];

uint lanes() { return THREADS / 8 / TEAMS; }

// The norm's factor is left for the end, so that its sum needs no pass of its own.
void stage(uint thread, uint firstRow, uint firstUnit, uint chunk, inout float squares[MOST]) {
  uint runs = 2 * min(chunk, job.matrix.units - firstUnit);
  [loop] for (uint run = thread; run < runs; run += THREADS) {
    uint column = 32 * firstUnit + 16 * run;
    UP_TO(r, ROWS, MOST) {
      float4 x[4];
      EACH(i, 4)
        x[i] = loadFour(job.input.place(GROUPED != 0 ? firstRow : min(firstRow + r, job.rows - 1),
                                        column + 4 * i));
      EACH(i, 4) {
        if (RAGGED != 0) x[i] = job.input.masked(column + 4 * i, x[i]);
        squares[r] += dot(x[i], x[i]);
        if (NORMED != 0) x[i] *= vectorFour(job.norm.weight + 4 * column + 16 * i);
      }
      share(2 * chunk * r + run, runOf(x));
    }
  }
}

// A sum is over the threads of a span that are a multiple of `apart` apart. Subgroups do their
// share first, and shared memory the rest.
void contribute(uint which, uint thread, float value, uint apart, uint span) {
#ifdef SUBGROUPS
  UNROLLED(bit, 7) {
    if (1u << bit >= apart && 1u << bit < min(SUBGROUP, span))
      value += WaveReadLaneAt(value, WaveGetLaneIndex() ^ 1u << bit);
  }
#endif
  partials[which][thread] = value;
}

float sumOf(uint which, uint first, uint apart, uint span) {
#ifdef SUBGROUPS
  apart = max(apart, SUBGROUP);
#endif
  float sum = 0;
  for (uint i = 0; i < span; i += apart) sum += partials[which][first + i];
  return sum;
}

KERNEL {
  uint thread = threadOf(local), row = thread % 8, lane = thread / 8 % lanes(), span = 8 * lanes();
  Span own = Span(job.grouping, group.x, ROWS, job.rows, job.matrix.panels);
  if (own.isEmpty()) return;
  uint team = group.y * TEAMS + thread / span, panel = min(team << GATED, own.panels - 1 - GATED);
  uint firstRow = own.first, last = job.matrix.units - 1;
  uint stride = lanes() * DEPTH, chunk = SHARED_RUNS / 2 / ROWS / stride * stride;
  float sums[MOST][2] = {}, squares[MOST] = {};
  [loop] for (uint first = 0; first <= last; first += stride) {
    // Loads go out together: one issued between two uses makes the second wait for it.
    Unit coming[MOST];
    UP_TO(s, DEPTH << GATED, MOST)
      coming[s] = Unit(slab, job.matrix, own.base + panel + (s & GATED),
                       min(first + lane + (s >> GATED) * lanes(), last), row);
    if (first % chunk == 0) {
      if (first != 0) sync();
      stage(thread, NORMED != 0 ? own.source : firstRow, first, chunk, squares);
      sync();
    }
    UP_TO(s, DEPTH << GATED, MOST) {
      uint unit = lane + (s >> GATED) * lanes();
      UNROLLED(part, 2) {
        Run weights = runOf(coming[s], part, row);
        UP_TO(r, ROWS, MOST) {
          float sum = addProduct(sums[r][s % 2], weights,
                                 sharedRun(2 * (chunk * r + first % chunk + unit) + part));
          sums[r][s % 2] = select(first + unit <= last, sum, sums[r][s % 2]);
        }
      }
    }
  }
  UP_TO(r, ROWS, MOST) {
    if (r != 0) sync();
    contribute(0, thread, GATED != 0 ? sums[r][0] : sums[r][0] + sums[r][1], 8, span);
    if (GATED != 0) contribute(1, thread, sums[r][1], 8, span);
    if (NORMED != 0) contribute(SQUARES, thread, squares[r], 1, THREADS);
    sync();
    if (lane == 0 && panel == team << GATED && firstRow + r < own.end) {
      float factor =
          NORMED == 0 ? 1 : job.norm.factor(sumOf(SQUARES, 0, 1, THREADS), job.input.width);
      job.ending.finish(firstRow + r, 8 * team + row, factor * sumOf(0, thread, 8, span),
                        GATED != 0 ? factor * sumOf(1, thread, 8, span) : 1, own.biasShift);
    }
  }
}
