// The work of one attention workgroup: a bundle of one sequence's queries, one key head, and one
// split of the pages that they see. A query's number is its row times GROUP, plus its head there.
#pragma once
#include "cache.slang"

struct Job {
  ATTENTION_JOB_FIELDS;
};
PARAMETERS(Job);
CONSTANT(7, BIAS_REACH);
// Whether scores are sharpened or capped, as Scoring.java says.
CONSTANT(8, RESCORES);

// Gives what a head's sink adds to the total of its softmax.
float sunk(uint head, float peak) {
  return job.sinks == 0 ? 0 : exp(min(vectors.Load<float>(job.sinks + 4 * head) - peak, 80));
}

uint partialAt(uint row, uint head, uint split) {
  return job.partials +
         ((row * GROUP * KEY_HEADS + head) * job.splits + split) * 4 * (padded() + 4);
}

struct Listed {
  LISTED_BUNDLE_FIELDS;
};

struct Bundle {
  LISTED_BUNDLE_FIELDS;
  uint keyHead, split;

  __init(uint3 group) {
    Listed listed = arena.Load<Listed>(job.bundles + BUNDLE_BYTES * group.y);
    first = listed.first;
    count = listed.count;
    position = listed.position;
    table = listed.table;
    ahead = listed.ahead;
    keyHead = group.x;
    split = group.z;
  }

  uint rowOf(uint query) { return (first + min(query, count - 1)) / GROUP; }

  uint headOf(uint query) { return keyHead * GROUP + (first + min(query, count - 1)) % GROUP; }

  uint positionOf(uint query) { return position + rowOf(query) - rowOf(0); }
  uint lastSeen(uint query) {
    return max(positionOf(query), min(ahead, positionOf(query) + job.window - 1));
  }
  uint firstSeen(uint query) {
    return positionOf(query) + 1 - min(positionOf(query) + 1, job.window);
  }

  // Gives the first page of the split, and the one after its last.
  uint2 pages() {
    uint from = firstSeen(0) / PAGE, to = lastSeen(count - 1) / PAGE + 1,
         each = ceilDiv(to - from, job.splits);
    return min(from + each * uint2(split, split + 1), to);
  }

  uint sheet(uint page, bool values) {
    return sheetAt(arena.Load(table + 4 * page), keyHead, values);
  }

  // Positions past the sequence's end hold anything, so its last one stands in for them.
  uint filled(uint page, uint position) { return min(position, lastSeen(count - 1) - page * PAGE); }

  float4 query(uint query, uint dimension) {
    return loadOfHead(job.queries.place(rowOf(query), headOf(query) * HEAD), dimension);
  }

  float biasOf(uint query, uint key) {
    uint own = positionOf(query), index = min(max(key + BIAS_REACH, own) - own, 2 * BIAS_REACH);
    return vectors.Load<float>(job.biases + 4 * (headOf(query) * (2 * BIAS_REACH + 1) + index));
  }

  float4 masked(uint query, uint position, float4 scores) {
    uint4 positions = position + uint4(0, 1, 2, 3);
    scores *= job.scale;
    if (RESCORES != 0) {
      scores *= 1 + job.growth * log(float(1 + positionOf(query) / job.period));
      if (job.cap > 0) scores = 2 * job.cap / (1 + exp(min(scores * (-2 / job.cap), 80))) - job.cap;
    }
    EACH(i, 4)
      if (BIAS_REACH != 0) scores[i] += biasOf(query, positions[i]);
    return select(positions - firstSeen(query) <= lastSeen(query) - firstSeen(query), scores,
                  float4(LOWEST));
  }

  void deliver(uint query, uint dimension, float4 sum, float peak, float total) {
    if (query >= count) return;
    if (job.partials == 0) {
      storeInHead(job.output.place(rowOf(query), headOf(query) * HEAD), dimension,
                  sum / (total + sunk(headOf(query), peak)));
    } else {
      uint at = partialAt(rowOf(query), headOf(query), split);
      storeFour(at + 4 * dimension, sum);
      if (dimension == 0) storeFour(at + 4 * padded(), float4(peak, total, 0, 0));
    }
  }
};

float weightOf(float score, float peak) { return score == LOWEST ? 0 : exp(score - peak); }

float4 weightsOf(float4 scores, float peak) {
  return float4(weightOf(scores.x, peak), weightOf(scores.y, peak), weightOf(scores.z, peak),
                weightOf(scores.w, peak));
}
