// What a product does with its sums. In a gated matrix, panels of the gate and of up alternate.
#pragma once
#include "activations.slang"

CONSTANT(12, GATED);
CONSTANT(13, ACTIVATION);
CONSTANT(14, ACCUMULATE);
CONSTANT(15, GROUPED);  // zero, or for experts one more than the activation of their ups

// For experts, each workgroup takes a group of rows that route.slang or sort.slang has listed. The
// matrix is a part of the stack of all experts, from its `firstPanel` on.
struct Grouping {
  GROUPING_FIELDS;
};

// The rows that a workgroup takes, and the panels of the matrix that they are multiplied by.
struct Span {
  uint first, end, source, base, panels, biasShift;

  [ForceInline] __init(Grouping grouping, uint index, uint side, uint rows, uint allPanels) {
    first = source = index * side;
    end = rows;
    base = biasShift = 0;
    panels = allPanels;
    if (GROUPED != 0) {
      uint4 group = arena.LoadAligned<uint4>(grouping.groups + 16 * index);
      panels = grouping.expertPanels;
      base = group.x * panels - grouping.firstPanel;
      biasShift = 32 * group.x * panels >> GATED;
      first = group.y;
      end = base < allPanels ? group.z : 0;
      source = group.w;
    }
  }

  bool isEmpty() {
    return GROUPED != 0 && first >= end;
  }
};

struct Ending {
  ENDING_FIELDS;

  void finish(uint row, uint column, float sum, float factor, uint biasShift) {
    if (bias != 0) sum += vectors.Load<float>(bias + biasShift + 4 * column);
    if (GROUPED * GATED != 0) {
      if (factorBias != 0) factor += vectors.Load<float>(factorBias + biasShift + 4 * column);
      factor = activate(GROUPED - 1, factor);
    }
    float y = activate(ACTIVATION, sum) * scale * factor;
    uint at = output.place(row, column);
    arena.Store<float>(at, ACCUMULATE != 0 ? y + arena.Load<float>(at) : y);
  }

  void finish(uint row, uint column, float4 sum, float4 factor, uint biasShift) {
    if (bias != 0) sum += vectorFour(bias + biasShift + 4 * column);
    if (GROUPED * GATED != 0) {
      if (factorBias != 0) factor += vectorFour(factorBias + biasShift + 4 * column);
      UNROLLED(i, 4) factor[i] = activate(GROUPED - 1, factor[i]);
    }
    UNROLLED(i, 4) sum[i] = activate(ACTIVATION, sum[i]);
    float4 y = sum * scale * factor;
    uint at = output.place(row, column);
    storeFour(at, ACCUMULATE != 0 ? y + loadFour(at) : y);
  }
};
