// Picks a row's experts, as Router.java does. A pair is a row with one of its experts; each is
// listed as its expert, its weight, and its place among the results. Unless sort.slang follows, a
// pair is a group of its own.
#include "summed.slang"

struct Job {
  ROUTE_JOB_FIELDS;
};
PARAMETERS(Job);

groupshared float ranks[1024];
groupshared uint chosen[32];

float scoreOf(uint row, uint expert) {
  float score = arena.Load<float>(job.scores.place(row, expert));
  return job.sigmoids != 0 ? 1 / (1 + exp(min(-score, 80))) : score;
}

groupshared float merits[32];

void dropOtherRuns(uint local, uint count) {
  uint size = count / job.runs, place = 0;
  float best = LOWEST, second = LOWEST;
  for (uint i = local * size; local < job.runs && i < (local + 1) * size; i++) {
    second = max(second, min(best, ranks[i]));
    best = max(best, ranks[i]);
  }
  float own = job.sigmoids != 0 ? best + second : best;
  if (local < job.runs) merits[local] = own;
  sync();
  for (uint other = 0; other < job.runs; other++)
    place += uint(merits[other] > own) + uint(merits[other] == own) * uint(other < local);
  for (uint i = local * size; local < job.runs && place >= job.usedRuns && i < (local + 1) * size;
       i++)
    ranks[i] = LOWEST;
  sync();
}

KERNEL {
  uint row = group.x, count = job.scores.width;
  if (local < 32) chosen[local] = 0;
  for (uint expert = local; expert < count; expert += THREADS) {
    float rank = scoreOf(row, expert);
    if (job.preferences != 0) rank += vectors.Load<float>(job.preferences + 4 * expert);
    ranks[expert] = rank;
  }
  sync();
  if (job.runs > 1) dropOtherRuns(local, count);
  for (uint expert = local; expert < count; expert += THREADS) {
    uint place = 0;
    float own = ranks[expert];
    for (uint other = 0; other < count; other++)
      place += uint(ranks[other] > own) + uint(ranks[other] == own) * uint(other < expert);
    if (place < job.used) chosen[place] = expert;
  }
  sync();
  uint expert = chosen[local % 32];
  float peak = ranks[chosen[0]],
        share = job.sigmoids != 0 ? scoreOf(row, expert) : exp(max(ranks[expert] - peak, -80));
  float part = local < job.used && job.renormalised != 0 ? share : 0;
  for (uint other = local; job.renormalised + job.sigmoids == 0 && other < count; other += THREADS)
    part += exp(max(scoreOf(row, other) - peak, -80));
  float all = summed(local, part) + (job.sigmoids == 0 ? 0 : job.renormalised != 0 ? 1e-6 : 1);
  if (local >= job.used) return;
  if (job.gains != 0) share *= vectors.Load<float>(job.gains + 4 * expert);
  uint pair = row * job.used + local;
  arena.Store<uint4>(job.pairs + 16 * pair, uint4(expert, asuint(share / all), pair, 0), 16);
  arena.Store<uint4>(job.groups + 16 * pair, uint4(expert, pair, pair + 1, row), 16);
}
