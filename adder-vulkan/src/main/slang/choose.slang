// Draws one output's token as Sampler does. The top k all lie in the shares of the k threads with
// the largest maxima, so a second pass over those finds only a few candidates to rank. Where that
// fails, as with many equal logits, the token is -1 and the host decides.
#include "common.slang"

BINDING(0) RWByteAddressBuffer tokens;

struct Choice {
  CHOICE_FIELDS;
};

struct Job {
  CHOOSE_JOB_FIELDS;
};
PARAMETERS(Job);

static const uint MOST = 1024, TOGETHER = 16;

groupshared float candidates[MOST];
groupshared uint candidateTokens[MOST];
groupshared float ranked[THREADS];
groupshared uint rankedTokens[THREADS];
groupshared Atomic<uint> found;

float4 logitsAt(uint output, uint first) {
  float4 logits = loadFour(job.logits.place(output, min(first, job.logits.width - 1 & ~3u)));
  return select(first + uint4(0, 1, 2, 3) < job.logits.width && !isnan(logits), logits,
                float4(LOWEST));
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

void nominate(uint first, float4 logits, float floor) {
  EACH(k, 4) {
    if (logits[k] >= floor && logits[k] != LOWEST) {
      uint slot = min(found.add(1), MOST - 1);
      candidates[slot] = logits[k];
      candidateTokens[slot] = first + k;
    }
  }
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
  uint output = group.x;
  Choice choice = arena.Load<Choice>(job.choices + CHOICE_BYTES * output);
  uint topK = choice.top_k;
  if (topK == 0) return;
  float best = LOWEST;
  for (uint first = 4 * local; first < job.logits.width; first += 4 * TOGETHER * THREADS) {
    EACH(i, TOGETHER) best = max(best, largest(logitsAt(output, first + 4 * i * THREADS)));
  }
  candidates[local] = best;
  candidateTokens[local] = local;
  if (local == 0) found.store(0);
  rank(local, THREADS, THREADS);
  float floor = ranked[topK - 1];
  uint winners = topK;
  while (winners < THREADS && ranked[winners] == floor) winners++;
  uint fours = winners * ceilDiv(job.logits.width, 4 * THREADS);
  for (uint start = local; start < fours; start += TOGETHER * THREADS) {
    float4 logits[TOGETHER];
    uint firsts[TOGETHER];
    EACH(i, TOGETHER) {
      uint item = start + i * THREADS;
      firsts[i] = 4 * (item / winners * THREADS + rankedTokens[item % winners]);
      logits[i] = logitsAt(output, firsts[i]);
    }
    EACH(i, TOGETHER) {
      if (largest(logits[i]) >= floor) nominate(firsts[i], logits[i], floor);
    }
  }
  sync();
  uint count = found.load();
  if (count >= MOST) count = 0;
  rank(local, count, topK);

  if (local == 0 && count > 0)
    tokens.Store(4 * output, draw(min(count, topK), choice.temperature, choice.top_p, choice.min_p,
                                  choice.random));
}
