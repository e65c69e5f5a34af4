// The first half of each row's adapter, as Step.Shrink says. A workgroup takes TILE outputs of TILE
// rows.
#include "common.slang"

CONSTANT(1, TILE);

struct Job {
  SHRINK_JOB_FIELDS;
};
PARAMETERS(Job);

// After a row's sums come its squares.
static const uint MOST = 4, SUMS = MOST + 1, TOGETHER = 4;
groupshared float partials[MOST * SUMS][THREADS + 1];

KERNEL {
  uint stride = 128 * ceilDiv(job.input.width, 32), weights[MOST];
  float sums[MOST][SUMS] = {};
  UP_TO(r, TILE, MOST) {
    uint adapter = arena.Load(job.adapters + 4 * min(group.y * TILE + r, job.rows - 1));
    weights[r] = job.down + ((max(adapter, 1) - 1) * job.output.width + group.x * TILE) * stride;
  }
  [loop] for (uint first = 4 * local; first < job.input.width;
              first += 4 * THREADS * TOGETHER / TILE) {
    UP_TO(k, TOGETHER / TILE, TOGETHER)
      UP_TO(r, TILE, MOST) {
        uint wanted = first + 4 * THREADS * k;
        uint column = wanted < job.input.width ? wanted : 0;
        float4 x = job.input.masked(
            wanted, loadFour(job.input.place(min(group.y * TILE + r, job.rows - 1), column)));
        UP_TO(i, TILE, MOST) sums[r][i] += dot(x, vectorFour(weights[r] + i * stride + 4 * column));
        sums[r][MOST] += dot(x, x);
      }
  }
  UP_TO(r, TILE, MOST)
    EACH(i, SUMS) partials[r * SUMS + i][local] = sums[r][i];
  sync();
  if (local < 4 * TILE * SUMS) {
    float sum = 0;
    UNROLLED(i, THREADS / 4) sum += partials[local / 4][4 * i + local % 4];
    partials[local / 4][local % 4] = sum;
  }
  sync();
  uint r = local / TILE, row = group.y * TILE + r;
  if (r >= TILE || row >= job.rows) return;
  float sum = 0, squares = 0;
  EACH(i, 4) {
    sum += partials[r * SUMS + local % TILE][i];
    squares += partials[r * SUMS + MOST][i];
  }
  arena.Store<float>(job.output.place(row, group.x * TILE + local % TILE),
                     job.epsilon < 0 ? sum : sum * rsqrt(squares / job.input.width + job.epsilon));
}
