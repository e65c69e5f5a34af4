// A delta rule, as DeltaRule.java defines it. A workgroup takes one value head through a sequence's
// rows, and a thread keeps one column of its state in registers. In memory, the columns are
// interleaved four values at a time.
#include "carried.slang"

CONSTANT(1, FOURS);  // a quarter of a head's size

CONSTANT(2, VALUE_SIZE);

struct Job {
  DELTA_JOB_FIELDS;
};
PARAMETERS(Job);

static const uint MOST = THREADS / 4;
groupshared float lanes[3][THREADS];

float4 fourOf(uint which, uint i) {
  return float4(lanes[which][4 * i], lanes[which][4 * i + 1], lanes[which][4 * i + 2],
                lanes[which][4 * i + 3]);
}

float at(Rows rows, uint row, uint column) { return arena.Load<float>(rows.place(row, column)); }

uint cellAt(uint state, uint head, uint i, uint column) {
  return 16 * (((state * job.strengths.width + head) * FOURS + i) * VALUE_SIZE + column);
}

float timeOf(uint row, uint head) {
  float biased = at(job.decays, row, head) + vectors.Load<float>(job.biases + 4 * head),
        grown = exp(min(biased, 20));
  // Near one, a logarithm has too few bits.
  return biased > 20    ? biased
         : grown < 0.01 ? grown * (1 - grown * (0.5 - grown / 3))
                        : log(1 + grown);
}

KERNEL {
  // Slang's WGSL writer runs out of memory on `local % size`.
  uint head = group.x, size = 4 * FOURS, dimension = local % (4 * FOURS),
       column = min(local, VALUE_SIZE - 1);
  bool isMamba = job.skips != 0;
  uint keyHead = job.tiled != 0 ? head % job.keys : head / (job.strengths.width / job.keys);
  Carried sequence = Carried(job.carried, arena.Load(job.sequences + 4 * group.y));
  float4 cells[MOST];
  UP_TO(i, FOURS, MOST) cells[i] = 0;
  if (sequence.before != NO_STATE) {
    UP_TO(i, FOURS, MOST)
      cells[i] = states.LoadAligned<float4>(cellAt(sequence.before, head, i, column));
  }
  float gain = vectors.Load<float>(job.norm.weight + 4 * column);
  [loop] for (uint row = sequence.first; row < sequence.end; row++) {
    lanes[0][local] = at(job.heads, row, keyHead * size + dimension);
    lanes[1][local] = at(job.heads, row, (job.keys + keyHead) * size + dimension);
    float value = at(job.heads, row, 2 * job.keys * size + head * VALUE_SIZE + column),
          gate = at(job.gates, row, head * VALUE_SIZE + column), time = timeOf(row, head);
    float decay = exp(max(vectors.Load<float>(job.rates + 4 * head) * time, -80)),
          strength = 1 / (1 + exp(min(-at(job.strengths, row, head), 80)));
    uint after = Carried(job.carried, row).after;
    sync();
    float4 queries = 0, keys = 0, known = 0, outputs = 0, squares = 0;
    UP_TO(i, FOURS, MOST) {
      float4 query = fourOf(0, i), key = fourOf(1, i);
      queries += query * query;
      keys += key * key;
      known += cells[i] * key;
    }
    float shortening = rsqrt(total(keys) + 1e-6),
          change = isMamba ? value * time
                           : (value - total(known) * shortening * decay) * strength * shortening;
    UP_TO(i, FOURS, MOST) {
      cells[i] = cells[i] * decay + fourOf(1, i) * change;
      outputs += cells[i] * fourOf(0, i);
    }
    float y = total(outputs) * rsqrt((total(queries) + 1e-6) * size);
    lanes[2][local] = y * y;
    sync();
    UP_TO(i, FOURS, MOST) squares += fourOf(2, i);
    if (local < VALUE_SIZE) {
      y = isMamba ? total(outputs) + value * vectors.Load<float>(job.skips + 4 * head)
                  : y * job.norm.factor(total(squares), size) * gain;
      arena.Store<float>(job.output.place(row, head * VALUE_SIZE + column), y * gate);
      if (after != NO_STATE) {
        UP_TO(i, FOURS, MOST) states.Store<float4>(cellAt(after, head, i, column), cells[i], 16);
      }
    }
  }
}
