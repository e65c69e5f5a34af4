// Attends for up to eight queries, a page at a time. Threads take three roles in turn: a part of
// one key's scores, four positions of one query's softmax, and a chunk of some values.
// With APPENDS it also does the work of heads.slang, for one plain row of each sequence.
#include "attention.slang"

CONSTANT(6, QUERIES);

static const uint MOST = 8, PARTS = THREADS / PAGE, EARLY = 4;

groupshared float4 fours[512];  // the queries, and at the end each thread's sums
groupshared float scores[PARTS][MOST][PAGE];
groupshared float peaks[MOST][16];
groupshared float2 states[MOST];

void addScores(inout float sums[MOST], uint chunk, Eight key) {
  UP_TO(q, QUERIES, MOST)
    sums[q] += dot(key.low, fours[q * padded() / 4 + 2 * chunk]) +
               dot(key.high, fours[q * padded() / 4 + 2 * chunk + 1]);
}

void score(Bundle bundle, uint thread, uint sheet, uint page, Eight early[EARLY]) {
  uint position = thread / PARTS, part = thread % PARTS, count = padded() / 8 / PARTS;
  float sums[MOST] = {};
  UP_TO(i, count, EARLY) addScores(sums, part + i * PARTS, early[i]);
  for (uint i = EARLY; i < count; i++)
    addScores(sums, part + i * PARTS,
              cached(sheet, bundle.filled(page, position), part + i * PARTS));
  UP_TO(q, QUERIES, MOST) scores[part][q][(position + 8 * part) % PAGE] = sums[q];
}

// Leaves the weights in place of the first part's scores, and the old sums' factor in the state.
void soften(Bundle bundle, uint thread, uint page, inout float peak, inout float weight) {
  uint query = thread / 16, first = thread % 16 * 4;
  float4 own = 0;
  if (query < QUERIES) {
    UNROLLED(part, PARTS)
      EACH(i, 4) own[i] += scores[part][query][(first + i + 8 * part) % PAGE];
    own = bundle.masked(query, page * PAGE + first, own);
    peaks[query][first / 4] = largest(own);
  }
  sync();
  if (query < QUERIES) {
    float before = peak;
    UNROLLED(i, 16) peak = max(peak, peaks[query][i]);
    own = weightsOf(own, peak);
    weight = weight * weightOf(before, peak) + total(own);
    EACH(i, 4) scores[0][query][first + i] = own[i];
    if (first == 0) states[query] = float2(weightOf(before, peak), peak);
  }
  sync();
}

void add(inout float4 sums[MOST][2], uint position, Eight value) {
  UP_TO(q, QUERIES, MOST) {
    float weight = position < PAGE ? scores[0][q][position % PAGE] : 0;
    sums[q][0] += weight * value.low;
    sums[q][1] += weight * value.high;
  }
}

#ifdef APPENDS
float4 rotated(uint head, uint row, uint dimension) {
  float4 x = loadOfHead(head, dimension);
  uint turns = job.turns + 8 * job.pairs * row, sines = 4 * job.pairs;
  if (dimension >= 2 * job.pairs) return x;
  if (job.interleaved != 0) {
    float2 cosine = arena.LoadAligned<float2>(turns + 2 * dimension),
           sine = arena.LoadAligned<float2>(turns + sines + 2 * dimension);
    return x * cosine.xxyy + x.yxwz * sine.xxyy * float4(-1, 1, -1, 1);
  }
  bool second = dimension >= job.pairs;
  uint pair = second ? dimension - job.pairs : dimension;
  return x * loadFour(turns + 4 * pair) + loadOfHead(head, second ? pair : pair + job.pairs) *
                                              loadFour(turns + sines + 4 * pair) *
                                              (second ? 1 : -1);
}

// Each workgroup that will read the new key and value writes the same bits first.
void appendKv(Bundle bundle, uint chunk, bool isValue) {
  uint row = bundle.rowOf(0), place = arena.Load(job.places + 4 * row),
       column = bundle.keyHead * HEAD;
  float4 x[2];
  EACH(h, 2)
    x[h] = isValue ? loadOfHead(job.values.place(row, column), 8 * chunk + 4 * h)
                   : rotated(job.keys.place(row, column), row, 8 * chunk + 4 * h);
  appendUnrounded(chunkAt(sheetAt(place / PAGE, bundle.keyHead, isValue), place % PAGE, chunk),
                  x[0], x[1]);
}
#endif

float4 queryOf(Bundle bundle, uint query, uint dimension) {
#ifdef APPENDS
  return rotated(job.queries.place(bundle.rowOf(0), bundle.headOf(query) * HEAD), bundle.rowOf(0),
                 dimension);
#else
  return bundle.query(query, dimension);
#endif
}

KERNEL {
  Bundle bundle = Bundle(group);
  uint2 pages = bundle.pages();
  uint width = padded() / 4, chunks = padded() / 8, lanes = min(PAGE, THREADS / chunks),
       steps = ceilDiv(PAGE, lanes);
  uint chunk = local % chunks, lane = local / chunks;
  if (pages.x == pages.y) {
    [loop] for (uint i = local; i < QUERIES * width; i += THREADS)
        bundle.deliver(i / width, i % width * 4, 0, LOWEST, 0);
    return;
  }
  uint keys = bundle.sheet(pages.x, false);
  UNROLLED(k, ceilDiv(QUERIES * width, THREADS)) {
    uint i = local + k * THREADS;
    if (i < QUERIES * width) fours[i] = queryOf(bundle, i / width, i % width * 4);
  }
#ifdef APPENDS
  if (pages.y > bundle.position / PAGE) {
    // The last threads do it, while the first fetch the queries.
    uint helper = THREADS - 1 - local;
    if (helper % 64 < chunks && helper < 128) appendKv(bundle, helper % 64, helper >= 64);
    AllMemoryBarrierWithGroupSync();
  }
#endif
  float4 sums[MOST][2] = {};
  float peak = LOWEST, weight = 0;
  for (uint page = pages.x; page < pages.y; page++) {
    uint values = keys + sheetAt(0, 0, true),
         next = bundle.sheet(min(page + 1, pages.y - 1), false);
    Eight earlyKeys[EARLY], early[EARLY];
    UP_TO(i, chunks / PARTS, EARLY)
      earlyKeys[i] = cached(keys, bundle.filled(page, local / PARTS), local % PARTS + i * PARTS);
    UP_TO(i, steps, EARLY)
      early[i] = cached(values, bundle.filled(page, min(lane + i * lanes, PAGE - 1)), chunk);
    sync();
    score(bundle, local, keys, page, earlyKeys);
    sync();
    soften(bundle, local, page, peak, weight);
    UP_TO(q, QUERIES, MOST)
      EACH(h, 2) sums[q][h] *= states[q].x;
    UP_TO(i, steps, EARLY) add(sums, lane + i * lanes, early[i]);
    for (uint position = lane + EARLY * lanes; steps > EARLY && position < PAGE; position += lanes)
      add(sums, position, cached(values, bundle.filled(page, position), chunk));
    keys = next;
  }
  if (local / 16 < QUERIES) peaks[local / 16][local % 16] = weight;
  [loop] for (uint q = 0; q < QUERIES; q++) {
    sync();
    UP_TO(k, QUERIES, MOST)
      EACH(h, 2) {
        if (k == q) fours[2 * local + h] = sums[k][h];
      }
    sync();
    [loop] for (uint four = local; four < width; four += THREADS) {
      float4 sum = 0;
      float all = 0;
      UNROLLED(i, lanes) sum += fours[i * width + four];
      UNROLLED(i, 16) all += peaks[q][i];
      bundle.deliver(q, 4 * four, sum, states[q].y, all);
    }
  }
}
