// The steps over grids that do little arithmetic, as GridStep.java defines them. A thread writes
// one value, unless its operation says otherwise, and what lies past a row's width becomes zero.
#include "common.slang"

CONSTANT(1, OPERATION);
CONSTANT(2, GROUPS_ACROSS);

struct Job {
  CELLS_JOB_FIELDS;
};
PARAMETERS(Job);

static const uint HEAD = 64;

float valueAt(uint row, uint column) { return arena.Load<float>(job.input.place(row, column)); }
float vectorAt(uint at, uint index) { return vectors.Load<float>(at + 4 * index); }
uint inRows() { return job.inLeading + job.inLines * job.inColumns; }
uint outRows() { return job.outLeading + job.outLines * job.outColumns; }

// The 3 x 3 cells around one, each with its padding.
float unfolded(uint row, uint column) {
  uint stride = job.input.stride / 4, tap = column / stride, cell = row % inRows();
  int2 place = clamp(int2(cell / job.inColumns + tap / 3, cell % job.inColumns + tap % 3) - 1, 0,
                     int2(job.inLines, job.inColumns) - 1);
  return column % stride < job.input.width
             ? valueAt(row - cell + place.x * job.inColumns + place.y, column % stride)
             : 0;
}

// With a and b, a layer scale's keep and gain.
float finished(uint row, uint column) {
  float y = valueAt(row, column);
  if (job.b == 0) return y;
  return vectorAt(job.a, column) * arena.Load<float>(job.output.place(row, column)) +
         vectorAt(job.b, column) * y;
}

// a is the table, b the first view's leading rows, and c the others'.
float prepended(uint view, uint row, uint column) {
  if (row < job.outLeading)
    return vectorAt(view == 0 ? job.b : job.c, row * job.output.width + column);
  uint cell = row - job.outLeading;
  return valueAt(view * inRows() + job.inLeading + cell, column) +
         (job.a == 0 ? 0 : vectorAt(job.a, cell * job.output.width + column));
}

float shuffled(uint view, uint2 place, uint column) {
  return valueAt(view * inRows() + place.x / 2 * job.inColumns + place.y / 2,
                 (place.x % 2 * 2 + place.y % 2) * job.output.width + column);
}

// x and y are the right and the bottom of the coordinates.
float resized(uint view, uint2 place, uint column) {
  uint2 from = uint2(job.inLines, job.inColumns), to = uint2(job.outLines, job.outColumns);
  float2 centre = (2 * float2(place) + 1) / float2(to) - 1;
  if (column >= job.input.width)
    return column == job.input.width ? centre.y * job.x : centre.x * job.y;
  float2 source = max(0, (float2(place) + 0.5) * (float2(from) / float2(to)) - 0.5);
  uint2 low = uint2(source), high = min(low + 1, from - 1);
  float2 share = source - float2(low);
  uint above = view * inRows() + job.inLeading + low.x * from.y,
       below = above + (high.x - low.x) * from.y;
  return lerp(lerp(valueAt(above + low.y, column), valueAt(below + low.y, column), share.x),
              lerp(valueAt(above + high.y, column), valueAt(below + high.y, column), share.x),
              share.y);
}

// a and b are the norm's vectors and x its epsilon; c holds the sums of firstRow groups for each
// view.
float groupNormed(uint view, uint row, uint column) {
  uint size = job.input.width / job.firstRow;
  float2 moments =
      arena.Load<float2>(job.c + 8 * (view * job.firstRow + column / size)) / (size * inRows());
  float factor = rsqrt(max(0, moments.y - moments.x * moments.x) + job.x);
  return max(0, (valueAt(row, column) - moments.x) * factor * vectorAt(job.a, column) +
                    vectorAt(job.b, column));
}

// A thread sums a channel's values, and their squares, along a line.
void sumLine(uint index) {
  float2 sums = 0;
  for (uint i = 0; i < job.inColumns; i++) {
    float x = valueAt(index / job.input.width * job.inColumns + i, index % job.input.width);
    sums += float2(x, x * x);
  }
  arena.Store<float2>(job.output.at + 8 * index, sums);
}

// A thread adds a such pairs, which lie b apart.
void addSums(uint index) {
  float2 sums = 0;
  for (uint i = 0; i < job.a; i++)
    sums += arena.Load<float2>(job.input.at +
                               8 * ((index / job.b * job.a + i) * job.b + index % job.b));
  arena.Store<float2>(job.output.at + 8 * index, sums);
}

// A thread normalises one head by a, b and x, and turns it by the table c.
void prepareHead(uint index) {
  uint heads = job.output.width / HEAD, row = index / heads,
       at = job.output.place(row, index % heads * HEAD);
  float4 x[HEAD / 4];
  float mean = 0, squares = 0;
  EACH(i, HEAD / 4) {
    x[i] = loadFour(at + 16 * i);
    mean += total(x[i]) / HEAD;
  }
  EACH(i, HEAD / 4) squares += dot(x[i] - mean, x[i] - mean);
  if (job.a != 0) {
    EACH(i, HEAD / 4)
      x[i] = (x[i] - mean) * rsqrt(squares / HEAD + job.x) * vectorFour(job.a + 16 * i) +
             vectorFour(job.b + 16 * i);
  }
  if (job.c != 0 && row % inRows() >= job.inLeading) {
    uint cell = row % inRows() - job.inLeading;
    EACH(i, HEAD / 8) {
      uint turns = job.c + 2 * HEAD * (1 + (i < 4 ? cell / job.inColumns : cell % job.inColumns)) +
                   16 * (i % 4);
      float4 cosine = vectorFour(turns), sine = vectorFour(turns + HEAD), a = x[i / 4 * 4 + i],
             b = x[i / 4 * 4 + i + 4];
      x[i / 4 * 4 + i] = a * cosine - b * sine;
      x[i / 4 * 4 + i + 4] = b * cosine + a * sine;
    }
  }
  EACH(i, HEAD / 4) storeFour(at + 16 * i, x[i]);
}

float resultAt(uint row, uint column) {
  if (OPERATION == UNFOLD) return unfolded(job.firstRow + row, column);
  if (OPERATION == FINISH) return finished(row, column);
  uint view = row / outRows(), own = row % outRows();
  uint2 place = uint2(own / job.outColumns, own % job.outColumns);
  if (OPERATION == PREPEND) return prepended(view, own, column);
  if (OPERATION == PIXEL_SHUFFLE) return shuffled(view, place, column);
  if (OPERATION == RESIZE) return resized(view, place, column);
  return groupNormed(view, row, column);
}

KERNEL {
  uint index = (group.y * GROUPS_ACROSS + group.x) * THREADS + local;
  if (index >= job.count) return;
  if (OPERATION == LINE_SUMS) {
    sumLine(index);
  } else if (OPERATION == ADD_SUMS) {
    addSums(index);
  } else if (OPERATION == PREPARE_HEADS) {
    prepareHead(index);
  } else {
    uint row = index / (job.output.stride / 4), column = index % (job.output.stride / 4);
    float y = 0;
    if (column < job.output.width) y = resultAt(row, column);
    arena.Store<float>(job.output.place(row, column), y);
  }
}
