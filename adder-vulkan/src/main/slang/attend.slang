// Attends for up to eight queries, a page at a time. Threads take three roles in turn: a part of one
// key's scores, four positions of one query's softmax, and a chunk of some values.
#include "attention.slang"

BINDING(0) ByteAddressBuffer cache;

CONSTANT(6, QUERIES);

static const uint MOST = 8, PARTS = THREADS / PAGE, EARLY = 4;

groupshared float4 fours[512];  // the queries, and at the end each thread's sums
groupshared float scores[PARTS][MOST][PAGE];
groupshared float peaks[MOST][16];
groupshared float2 states[MOST];

void score(Bundle bundle, uint thread, uint sheet, uint page) {
  uint position = thread / PARTS, part = thread % PARTS;
  float sums[MOST] = {};
  UNROLLED(i, padded() / 8 / PARTS) {
    uint chunk = part + i * PARTS;
    Eight key = cached(cache, sheet, bundle.filled(page, position), chunk);
    UNROLLED(q, QUERIES) sums[q] += dot(key.low, fours[q * padded() / 4 + 2 * chunk]) + dot(key.high, fours[q * padded() / 4 + 2 * chunk + 1]);
  }
  UNROLLED(q, QUERIES) scores[part][q][(position + 8 * part) % PAGE] = sums[q];
}

// Leaves the weights in place of the first part's scores, and the old sums' factor in the state.
void soften(Bundle bundle, uint thread, uint page, inout float peak, inout float weight) {
  uint query = thread / 16, first = thread % 16 * 4;
  float4 own = 0;
  if (query < QUERIES) {
    UNROLLED(part, PARTS) UNROLLED(i, 4) own[i] += scores[part][query][(first + i + 8 * part) % PAGE];
    own = bundle.masked(query, page * PAGE + first, own);
    peaks[query][first / 4] = largest(own);
  }
  sync();
  if (query < QUERIES) {
    float before = peak;
    UNROLLED(i, 16) peak = max(peak, peaks[query][i]);
    own = weightsOf(own, peak);
    weight = weight * weightOf(before, peak) + total(own);
    UNROLLED(i, 4) scores[0][query][first + i] = own[i];
    if (first == 0) states[query] = float2(weightOf(before, peak), peak);
  }
  sync();
}

KERNEL {
  Bundle bundle = Bundle(group);
  uint2 pages = bundle.pages();
  uint width = padded() / 4, chunks = padded() / 8, lanes = min(PAGE, THREADS / chunks), steps = ceilDiv(PAGE, lanes);
  uint chunk = local % chunks, lane = local / chunks;
  if (pages.x == pages.y) {
    for (uint i = local; i < QUERIES * width; i += THREADS) bundle.deliver(i / width, i % width * 4, 0, LOWEST, 0);
    return;
  }
  uint keys = bundle.sheet(pages.x, false);
  for (uint i = local; i < QUERIES * width; i += THREADS) fours[i] = bundle.query(i / width, i % width * 4);
  float4 sums[MOST][2] = {};
  float peak = LOWEST, weight = 0;
  for (uint page = pages.x; page < pages.y; page++) {
    uint values = keys + sheetAt(0, 0, true), next = bundle.sheet(min(page + 1, pages.y - 1), false);
    Eight early[EARLY];
    UNROLLED(i, min(EARLY, steps)) early[i] = cached(cache, values, bundle.filled(page, min(lane + i * lanes, PAGE - 1)), chunk);
    sync();
    score(bundle, local, keys, page);
    sync();
    soften(bundle, local, page, peak, weight);
    UNROLLED(q, QUERIES) UNROLLED(h, 2) sums[q][h] *= states[q].x;
    UNROLLED(i, steps) {
      uint position = lane + i * lanes;
      if (position >= PAGE) continue;
      Eight value = early[min(i, EARLY - 1)];
      if (i >= EARLY) value = cached(cache, values, bundle.filled(page, position), chunk);
      UNROLLED(q, QUERIES) {
        sums[q][0] += scores[0][q][position] * value.low;
        sums[q][1] += scores[0][q][position] * value.high;
      }
    }
    keys = next;
  }
  if (local / 16 < QUERIES) peaks[local / 16][local % 16] = weight;
  UNROLLED(q, QUERIES) {
    sync();
    UNROLLED(h, 2) fours[2 * local + h] = sums[q][h];
    sync();
    if (local >= width) continue;
    float4 sum = 0;
    float all = 0;
    UNROLLED(i, lanes) sum += fours[i * width + local];
    UNROLLED(i, 16) all += peaks[q][i];
    bundle.deliver(q, 4 * local, sum, states[q].y, all);
  }
}
