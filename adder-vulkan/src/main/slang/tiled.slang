// Multiplies many staged rows by a matrix without cooperative matrices. A workgroup owns 64 rows of
// each, and shares one unit of them at a time. A thread owns 4 inputs by one row of each panel.
#define SHARED_RUNS 256
#include "ending.slang"
#include "runs.slang"

BINDING(0) ByteAddressBuffer slab;

struct Job {
  PRODUCT_JOB_FIELDS;
};
PARAMETERS(Job);

static const uint SIDE = 64, INPUTS = 2 * SIDE;

Run stagedRun(uint row, uint run) {
#ifdef DOTS
  uint at = job.input.place(row, 0);
  return Bytes(arena.LoadAligned<uint4>(at + 16 * run),
               arena.LoadAligned<float2>(rangeAt(at, 2 * job.matrix.units, run)));
#else
  Run values;
  UNROLLED(i, 4) values.values[i] = job.input.four(row, 16 * run + 4 * i);
  return values;
#endif
}

KERNEL {
  Span span = Span(job.grouping, group.x, SIDE, job.rows, job.matrix.panels);
  if (span.isEmpty()) return;
  uint firstRow = span.first, firstPanel = group.y * SIDE / 8, own = local % SIDE;
  float sums[4][8] = {};
  for (uint unit = 0; unit < job.matrix.units; unit++) {
    if (local < SIDE) {
      Unit weights = Unit(slab, job.matrix, span.base + min(firstPanel + own / 8, span.panels - 1),
                          unit, own % 8);
      UNROLLED(part, 2) share(part * SIDE + own, runOf(weights, part, own % 8));
    } else {
      UNROLLED(part, 2)
        share(INPUTS + part * SIDE + own,
              stagedRun(min(firstRow + own, span.end - 1), 2 * unit + part));
    }
    sync();
    for (uint part = 0; part < 2; part++) {
      Run inputs[4];
      EACH(r, 4) inputs[r] = sharedRun(INPUTS + part * SIDE + 16 * r + local / 8);
      EACH(p, 8) {
        Run weights = sharedRun(part * SIDE + 8 * p + local % 8);
        EACH(r, 4) sums[r][p] = addProduct(sums[r][p], weights, inputs[r]);
      }
    }
    sync();
  }
  UNROLLED(r, 4)
    UNROLLED(p, 8 >> GATED) {
      uint row = firstRow + 16 * r + local / 8, panel = p << GATED;
      if (row < span.end && firstPanel + panel < span.panels)
        job.ending.finish(row, 8 * (firstPanel + panel >> GATED) + local % 8, sums[r][panel],
                          GATED != 0 ? sums[r][panel + GATED] : 1, span.biasShift);
    }
}
