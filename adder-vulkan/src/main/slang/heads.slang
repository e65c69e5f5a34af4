// Normalises and rotates queries in place, and adds keys and values to the cache. A workgroup holds
// some heads of one row in shared memory, and a thread owns a chunk of one.
#define APPENDS
#include "cache.slang"

struct Job {
  HEADS_JOB_FIELDS;
};
PARAMETERS(Job);

groupshared float heads[8 * THREADS];

void share(uint first, float x[8]) {
  sync();
  UNROLLED(i, 8) heads[first + i] = x[i];
  sync();
}

void normalise(uint head, uint first, Norm norm, inout float x[8]) {
  float mean = 0, squares = 0;
  [loop] for (uint d = 0; norm.centred != 0 && d < HEAD; d++) mean += heads[head + d] / HEAD;
  [loop] for (uint d = 0; d < HEAD; d++) squares +=
      (heads[head + d] - mean) * (heads[head + d] - mean);
  UNROLLED(h, 2) {
    float4 y = norm.finish((float4(x[4 * h], x[4 * h + 1], x[4 * h + 2], x[4 * h + 3]) - mean) *
                               norm.factor(squares, HEAD),
                           first + 4 * h);
    UNROLLED(i, 4) x[4 * h + i] = y[i];
  }
}

// Gives a dimension's cosine, and the signed sine that its partner is multiplied by.
float2 turnOf(uint row, uint dimension) {
  if (dimension >= 2 * job.pairs) return float2(1, 0);
  bool second = job.interleaved != 0 ? dimension % 2 == 1 : dimension >= job.pairs;
  uint pair = job.interleaved != 0 ? dimension / 2 : second ? dimension - job.pairs : dimension;
  uint at = job.turns + 4 * (2 * job.pairs * row + pair);
  return float2(arena.Load<float>(at), arena.Load<float>(at + 4 * job.pairs) * (second ? 1 : -1));
}

uint partnerOf(uint dimension) {
  if (dimension >= 2 * job.pairs) return dimension;
  return job.interleaved != 0    ? dimension ^ 1
         : dimension < job.pairs ? dimension + job.pairs
                                 : dimension - job.pairs;
}

// A group's largest value takes the lowest level.
float scaleOf(uint first) {
  float peak = 0;
  for (uint i = 0; i < 32; i++) peak = abs(heads[first + i]) > abs(peak) ? heads[first + i] : peak;
  return fromHalves(toHalves(float2(-peak / (1u << CACHE_BITS - 1), 0), false), false).x;
}

void appendKv(uint sheet, uint position, uint head, uint chunk, float4 low, float4 high) {
  uint at = chunkAt(sheet, position, chunk);
  if (CACHE_BITS > 8) {
    appendUnrounded(at, low, high);
  } else {
    float scale = scaleOf(head + chunk / 4 * 32), inverse = scale == 0 ? 0 : 1 / scale,
          zero = 1u << CACHE_BITS - 1;
    uint first = toBytes(int4(clamp(round(low * inverse) + zero, 0, 2 * zero - 1)));
    uint second = toBytes(int4(clamp(round(high * inverse) + zero, 0, 2 * zero - 1)));
    cache.Store(at, CACHE_BITS == 8 ? first : first | second << 4);
    if (CACHE_BITS == 8) cache.Store(at + 4, second);
    if (chunk % 8 == 0)
      cache.Store(
          scalesAt(sheet, position, chunk),
          toHalves(float2(scale, 8 * chunk + 32 < padded() ? scaleOf(head + 8 * chunk + 32) : 0),
                   false));
  }
}

KERNEL {
  uint chunks = padded() / 8, together = THREADS / chunks, queries = job.queries.width / HEAD;
  uint row = group.y, chunk = local % chunks, head = local / chunks * padded(),
       index = group.x * together + local / chunks;
  bool active = local / chunks < together && index < queries + 2 * KEY_HEADS;
  bool isQuery = index < queries, isValue = index >= queries + KEY_HEADS;
  uint keyHead = (index - queries) % KEY_HEADS, place = arena.Load(job.places + 4 * row);
  uint at = isQuery   ? job.queries.place(row, index * HEAD)
            : isValue ? job.values.place(row, keyHead * HEAD)
                      : job.keys.place(row, keyHead * HEAD);
  float x[8];
  float2 turns[8];
  UNROLLED(h, 2) {
    float4 four = loadOfHead(at, 8 * chunk + 4 * h);
    UNROLLED(i, 4) x[4 * h + i] = four[i];
  }
  UNROLLED(i, 8) turns[i] = turnOf(row, 8 * chunk + i);
  if ((job.queryNorm.weight | job.keyNorm.weight) != 0) {
    share(8 * local, x);
    if (active && isQuery && job.queryNorm.weight != 0)
      normalise(head, 8 * chunk, job.queryNorm, x);
    if (active && !isQuery && !isValue && job.keyNorm.weight != 0)
      normalise(head, 8 * chunk, job.keyNorm, x);
    if (active && isValue && job.valueNorm.weight != 0)
      normalise(head, 8 * chunk, job.valueNorm, x);
  }
  share(8 * local, x);
  if (active && !isValue) {
    UNROLLED(i, 8) x[i] = x[i] * turns[i].x + heads[head + partnerOf(8 * chunk + i)] * turns[i].y;
  }
  for (uint apart = 1; apart < mixedSpan(); apart *= 2) {
    share(8 * local, x);
    UNROLLED(i, 8) {
      uint d = 8 * chunk + i;
      if (active)
        x[i] = (heads[head + (d ^ apart)] + ((d & apart) == 0 ? x[i] : -x[i])) * sqrt(0.5);
    }
  }
  if (CACHE_BITS <= 8) share(8 * local, x);
  float4 low = float4(x[0], x[1], x[2], x[3]), high = float4(x[4], x[5], x[6], x[7]);
  if (active && isQuery) {
    storeInHead(at, 8 * chunk, low);
    storeInHead(at, 8 * chunk + 4, high);
  } else if (active) {
    appendKv(sheetAt(place / PAGE, keyHead, isValue), place % PAGE, head, chunk, low, high);
  }
}
