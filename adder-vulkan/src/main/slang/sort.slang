// Puts the pairs of route.slang in the order of their experts, and cuts those into groups of
// `side`. A workgroup owns an expert. Its groups start at an index that needs no other's count, so
// some stay empty.
#include "common.slang"

struct Job {
  SORT_JOB_FIELDS;
};
PARAMETERS(Job);

groupshared uint2 tallies[THREADS];

KERNEL {
  uint expert = group.x;
  uint2 tally = 0;
  for (uint pair = local; pair < job.count; pair += THREADS) {
    uint other = arena.Load(job.pairs + 16 * pair);
    tally += uint2(uint(other < expert), uint(other == expert));
  }
  tallies[local] = tally;
  sync();
  uint first = 0, own = 0, place = 0;
  for (uint i = 0; i < THREADS; i++) {
    first += tallies[i].x;
    own += tallies[i].y;
    place += i < local ? tallies[i].y : 0;
  }
  for (uint pair = local; pair < job.count; pair += THREADS) {
    if (arena.Load(job.pairs + 16 * pair) != expert) continue;
    arena.Store(job.pairs + 16 * pair + 8, first + place);
    arena.Store(job.sources + 4 * (first + place++), pair / job.used);
  }
  for (uint i = local; first / job.side + i <= (first + own) / job.side; i += THREADS)
    arena.Store<uint4>(job.groups + 16 * (expert + first / job.side + i),
                       uint4(expert, first + i * job.side, first + own, 0), 16);
}
