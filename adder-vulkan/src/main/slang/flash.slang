// Attends for a prompt's queries with cooperative matrices, for heads of up to 128. Each of four
// subgroups owns TILE queries. A page's keys, and then its values, pass through shared memory, and
// so do the scores, since no thread knows which of a matrix's values it holds.
#define THREADS (4 * LANES)
#include "matrices.slang"
// Subgroups must be switched on before the common parts are read.
#include "attention.slang"

// Shared memory is counted in pieces of 16 bytes. An odd pitch spreads rows over its banks.
static const uint QUERIES = 4 * TILE, PITCH = 17, TILES = 128 / TILE;
static const uint SHARERS = LANES / TILE, OWN = PAGE / 4 / SHARERS, FACTOR_PITCH = TILE / 4;

groupshared uint4 sheet[PAGE * PITCH];
groupshared uint4 scores[QUERIES * PITCH];
groupshared uint4 factors[QUERIES * FACTOR_PITCH];

struct Coming {
  uint4 chunks[PAGE * 16 / THREADS];

  [ForceInline] __init(Bundle bundle, uint thread, uint page, bool values) {
    uint at = bundle.sheet(page, values), width = padded() / 8;
    UNROLLED(i, PAGE * width / THREADS) {
      uint item = thread + i * THREADS, position = bundle.filled(page, item / width);
      if (CACHE_BITS == 16) {
        chunks[i] = cache.LoadAligned<uint4>(chunkAt(at, position, item % width));
      } else {
        Eight eight = cached(at, position, item % width);
        chunks[i] = toHalves(eight.low, eight.high, TILES_ARE_BF16);
      }
    }
  }

  void share(uint thread) {
    uint width = padded() / 8;
    UNROLLED(i, PAGE * width / THREADS)
      sheet[(thread + i * THREADS) / width * PITCH + (thread + i * THREADS) % width] = chunks[i];
  }
};

// A query's threads are TILE apart.
float partnerOf(float value) {
  return SHARERS == 1 ? value : WaveReadLaneAt(value, WaveGetLaneIndex() ^ TILE);
}

// Turns a query's scores into weights, as halves, and leaves the old sums' factor beside them.
void soften(Bundle bundle, uint query, uint sharer, uint page, inout float peak,
            inout float weight) {
  float4 own[OWN];
  float before = peak;
  UNROLLED(i, OWN) {
    own[i] = bundle.masked(query, page * PAGE + 4 * (sharer * OWN + i),
                           asfloat(scores[query * PITCH + sharer * OWN + i]));
    peak = max(peak, largest(own[i]));
  }
  peak = max(peak, partnerOf(peak));
  float factor = weightOf(before, peak);
  weight *= factor;
  sync();
  UNROLLED(i, OWN / 2) {
    float4 a = weightsOf(own[2 * i], peak), b = weightsOf(own[2 * i + 1], peak);
    weight += total(a + b);
    scores[query * PITCH + sharer * OWN / 2 + i] = toHalves(a, b, TILES_ARE_BF16);
  }
  UNROLLED(i, FACTOR_PITCH / SHARERS)
    factors[query * FACTOR_PITCH + i * SHARERS + sharer] = asuint(factor);
}

KERNEL {
  Bundle bundle = Bundle(group);
  uint thread = threadOf(local), top = WaveGetWaveIndex() * TILE, query = top + thread % TILE,
       sharer = thread % LANES / TILE;
  uint width = padded() / 8, tiles = padded() / TILE;
  uint2 pages = bundle.pages();
  for (uint i = thread; i < QUERIES * width; i += THREADS)
    scores[i / width * PITCH + i % width] =
        toHalves(bundle.query(i / width, i % width * 8), bundle.query(i / width, i % width * 8 + 4),
                 TILES_ARE_BF16);
  sync();
  Left queries[TILES];
  Sums sums[TILES];
  UNROLLED(t, tiles) {
    queries[t] = Left.Load<BY_ROW>(scores, top * PITCH + t * TILE / 8, PITCH);
    sums[t] = Sums(0.0);
  }
  float peak = LOWEST, weight = 0;
  Coming coming = Coming(bundle, thread, min(pages.x, pages.y - 1), false);
  for (uint page = pages.x; page < pages.y; page++) {
    sync();
    coming.share(thread);
    sync();
    coming = Coming(bundle, thread, page, true);
    UNROLLED(p, PAGE / TILE) {
      Sums tile = Sums(0.0);
      UNROLLED(t, tiles)
        tile = addProduct(tile, queries[t],
                          Right.Load<BY_COLUMN>(sheet, p * TILE * PITCH + t * TILE / 8, PITCH));
      tile.Store<BY_ROW>(scores, top * PITCH + p * TILE / 4, PITCH);
    }
    sync();
    coming.share(thread);
    if (page + 1 < pages.y) coming = Coming(bundle, thread, page + 1, false);
    soften(bundle, query, sharer, page, peak, weight);
    sync();
    Sums factor = Sums.Load<BY_ROW>(factors, top * FACTOR_PITCH, FACTOR_PITCH);
    UNROLLED(t, tiles) sums[t] = sums[t] * factor;
    UNROLLED(p, PAGE / TILE) {
      Left weights = Left.Load<BY_ROW>(scores, top * PITCH + p * TILE / 8, PITCH);
      UNROLLED(t, tiles)
        sums[t] = addProduct(sums[t], weights,
                             Right.Load<BY_ROW>(sheet, p * TILE * PITCH + t * TILE / 8, PITCH));
    }
  }
  if (SHARERS > 1) weight += partnerOf(weight);
  UNROLLED(part, padded() / 32) {
    sync();
    UNROLLED(t, 32 / TILE)
      sums[part * 32 / TILE + t].Store<BY_ROW>(scores, top * PITCH + t * TILE / 4, PITCH);
    sync();
    for (uint i = sharer; i < 8; i += SHARERS)
      bundle.deliver(query, 32 * part + 4 * i, asfloat(scores[query * PITCH + i]), peak, weight);
  }
}
