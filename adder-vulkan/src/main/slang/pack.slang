// Lays rows out as formats.slang describes, losing nothing. They wait in the arena as they are
// stored, beside a table of where a block keeps each number. A thread takes a unit of two rows.
#include "formats.slang"

BINDING(0) RWByteAddressBuffer slab;

struct Job {
  PACK_JOB_FIELDS;
};
PARAMETERS(Job);

static const uint SIGNS = 64, SCALE_PARTS = 96, SUB_SCALES = 256, SUB_BIASES = 272;

uint byteAt(uint at) { return arena.Load(at & ~3u) >> 8 * (at & 3) & 255; }

uint halfAt(uint at) { return byteAt(at) | byteAt(at + 1) << 8; }

// A place is a byte's offset, a shift and a width, in 8, 4 and 4 bits.
uint bitsAt(uint block, uint place) {
  return halfAt(block + (place & 255)) >> (place >> 8 & 15) & (1u << (place >> 12 & 15)) - 1;
}

uint numberOf(uint block, uint entry) {
  uint places = arena.Load(job.table + 4 * entry);
  return bitsAt(block, places) | bitsAt(block, places >> 16) << (places >> 12 & 15);
}

uint denseWord(uint row, uint at) {
  uint word = 0;
  for (uint i = 0; i < 4; i += 2) {
    uint from = job.source + row * job.rowBytes + at + i;
    if (row < job.rows && at + i < job.rowBytes)
      word |= (arena.Load(from & ~3u) >> 8 * (from & 2) & 0xffff) << 8 * i;
  }
  return word;
}

uint planeWord(uint block, uint first, uint word, uint bits, uint skipped) {
  uint packed = 0;
  for (uint i = 0; i < 32 / bits; i++) {
    uint weight = word * 32 / bits + i;
    uint code = numberOf(block, first + weight) ^ job.flip;
    packed |= (code >> skipped & (1u << bits) - 1) << shiftOf(weight / 4, bits) + 8 * (weight % 4);
  }
  return packed;
}

uint fineOf(uint block, uint part) {
  uint first = (numberOf(block, SUB_SCALES + part) ^ job.subFlip) - job.subOffset & 255;
  uint second = (numberOf(block, SUB_SCALES + part + 1) ^ job.subFlip) - job.subOffset & 255;
  if (FINE == TWO_SCALES) return first | second << 8;
  if (FINE == SCALE_AND_BIAS) return first | numberOf(block, SUB_BIASES + part) << 8;
  return first | numberOf(block, SUB_BIASES + part) << 4 | second << 8 |
         numberOf(block, SUB_BIASES + part + 1) << 12;
}

uint widthOf(uint entry) { return arena.Load(job.table + 4 * entry) >> 12 & 15; }

// Gives the two words of low, and those of high and fine.
uint4 indexedUnit(uint block, uint unit) {
  uint count = HIGH_BITS == 1 ? 8 : 4, signs = 0, highs = 0;
  uint2 lows = 0;
  for (uint i = 0; i < count; i++) {
    uint index = numberOf(block, unit * count + i);
    lows |= uint2(i < 4, i >= 4) * ((index & 255) << i % 4 * 8);
    highs |= index >> 8 << i * (OFFSET != 0 ? 8 : 8 / count);
  }
  for (uint i = 0; i < 4; i++) {
    uint own = numberOf(block, SIGNS + 4 * unit + i);
    signs |= (widthOf(SIGNS) == 7 ? own | (countbits(own) & 1) << 7 : own) << 8 * i;
  }
  uint scales = numberOf(block, SUB_SCALES + 2 * unit) | numberOf(block, SUB_SCALES + 2 * unit + 1)
                                                             << 4;
  if (OFFSET != 0) return uint4(lows.x, highs | signs << 3, 0, scales);
  return uint4(lows.x, HIGH_BITS == 1 ? lows.y : signs, signs, scales | highs << 8);
}

uint coarseOf(uint block) {
  uint bits = 0;
  for (uint i = 0; FINE == INDEXED && i < 4; i++)
    bits |= numberOf(block, SCALE_PARTS + i) << i * widthOf(SCALE_PARTS) % 32;
  if (FINE == INDEXED) return bits;
  uint exponent = byteAt(block + job.scaleAt);
  if (job.exponentScale != 0) return exponent < 2 ? 0x20u << exponent : exponent - 1 << 7;
  return halfAt(block + job.scaleAt) | (HAS_BIAS != 0 ? halfAt(block + job.biasAt) << 16 : 0);
}

KERNEL {
  uint item = group.x * THREADS + local, unit = item / 4 % job.matrix.units,
       fromPanel = item / 4 / job.matrix.units;
  if (4 * fromPanel >= job.pairs) return;
  uint panel = job.firstPanel + fromPanel * job.panelStep, even = item % 4 * 2,
       first = unit % BLOCK_UNITS * 32;
  uint2 fine = 0, coarse = 0;
  for (uint i = 0; i < 2; i++) {
    uint row = 8 * fromPanel + even + i;
    // Rows that only fill a panel repeat the last one's codes, with a scale of zero.
    uint block = job.source + min(row, max(job.rows, 1) - 1) * job.rowBytes +
                 unit / BLOCK_UNITS * job.blockBytes;
    uint4 indexed = 0;
    if (FINE == INDEXED) indexed = indexedUnit(block, first / 32);
    for (uint word = 0; word < LOW_BITS; word++)
      slab.Store(job.matrix.lowAt(panel, unit, even + i, word / 4) + word % 4 * 4,
                 isDense()         ? denseWord(row, 4 * (unit * LOW_BITS + word))
                 : FINE == INDEXED ? indexed[word % 2]
                                   : planeWord(block, first, word, LOW_BITS, 0));
    for (uint word = 0; word < HIGH_BITS; word++)
      slab.Store(
          job.matrix.highAt(job.matrix.index(panel, unit, even + i)) + 4 * word,
          FINE == INDEXED ? indexed.z : planeWord(block, first, word, max(HIGH_BITS, 1), LOW_BITS));
    if (FINE != 0) fine[i] = FINE == INDEXED ? indexed.w : fineOf(block, first / 16);
    if (!isDense() && row < job.rows) coarse[i] = coarseOf(block);
  }
  if (FINE != 0)
    slab.Store(job.matrix.fineAt(job.matrix.index(panel, unit, even)), fine.x | fine.y << 16);
  if (isDense() || first != 0) return;
  uint at = job.matrix.coarseAt(panel, unit, even);
  slab.Store(at, HAS_BIAS != 0 ? coarse.x : coarse.x | coarse.y << 16);
  if (HAS_BIAS != 0) slab.Store(at + 4, coarse.y);
}
