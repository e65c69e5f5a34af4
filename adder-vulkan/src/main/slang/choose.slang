// Draws one output's token as Sampler does. The k-th largest of the threads' own maxima is a floor
// under the top k, so a second pass finds only a few candidates to rank. Where that fails, as with
// thousands of equal logits, the token is -1 and the host decides.
#include "common.slang"

BINDING(0) RWByteAddressBuffer tokens;

struct Job {
  Rows logits;
  uint choices;
};
PARAMETERS(Job);

static const uint MOST = 1024, TOGETHER = 8;

groupshared float candidates[MOST];
groupshared uint candidateTokens[MOST];
groupshared float ranked[THREADS];
groupshared uint rankedTokens[THREADS];
groupshared Atomic<uint> found;

void loadLogits(uint output, uint first, out float4 logits[TOGETHER]) {
  UNROLLED(i, TOGETHER)
    logits[i] = loadFour(
        job.logits.place(output, min(first + 4 * i * THREADS, job.logits.width - 1 & ~3u)));
  UNROLLED(i, TOGETHER) {
    logits[i] = select(first + 4 * i * THREADS + uint4(0, 1, 2, 3) < job.logits.width, logits[i],
                       float4(LOWEST));
    logits[i] = select(isnan(logits[i]), float4(LOWEST), logits[i]);
  }
}

void rank(uint thread, uint count, uint kept) {
  sync();
  for (uint i = thread; i < count; i += THREADS) {
    uint place = 0;
    for (uint k = 0; k < count; k++)
      place += uint(candidates[k] > candidates[i] ||
                    candidates[k] == candidates[i] && candidateTokens[k] < candidateTokens[i]);
    if (place >= kept) continue;
    ranked[place] = candidates[i];
    rankedTokens[place] = candidateTokens[i];
  }
  sync();
}

uint draw(uint count, float temperature, float topP, float minP, float random) {
  float best = ranked[0], all = 1, mass = 1;
  ranked[0] = 1;
  for (uint i = 1; i < count; i++) {
    ranked[i] = exp(max((ranked[i] - best) / temperature, -80));
    all += ranked[i];
  }
  uint kept = 1, chosen = 0;
  while (kept < count && mass < topP * all && ranked[kept] >= minP) mass += ranked[kept++];
  for (float left = random * mass; chosen < kept - 1 && left >= ranked[chosen];)
    left -= ranked[chosen++];
  return rankedTokens[chosen];
}

KERNEL {
  uint output = group.x, topK = arena.Load(job.choices + 20 * output);
  if (topK == 0) return;
  float4 logits[TOGETHER];
  float best = LOWEST;
  for (uint first = 4 * local; first < job.logits.width; first += 4 * TOGETHER * THREADS) {
    loadLogits(output, first, logits);
    UNROLLED(i, TOGETHER) best = max(best, largest(logits[i]));
  }
  candidates[local] = best;
  candidateTokens[local] = local;
  if (local == 0) found.store(0);
  rank(local, THREADS, topK);
  float floor = ranked[topK - 1];
  for (uint first = 4 * local; best >= floor && first < job.logits.width;
       first += 4 * TOGETHER * THREADS) {
    loadLogits(output, first, logits);
    UNROLLED(i, TOGETHER) {
      if (largest(logits[i]) < floor) continue;
      UNROLLED(k, 4) {
        if (logits[i][k] < floor || logits[i][k] == LOWEST) continue;
        uint slot = min(found.add(1), MOST - 1);
        candidates[slot] = logits[i][k];
        candidateTokens[slot] = first + 4 * i * THREADS + k;
      }
    }
  }
  sync();
  uint count = found.load();
  if (count >= MOST) count = 0;
  rank(local, count, topK);
  float4 choice = asfloat(arena.Load4(job.choices + 20 * output + 4));
  if (local == 0 && count > 0)
    tokens.Store(4 * output, draw(min(count, topK), choice.x, choice.y, choice.z, choice.w));
}
