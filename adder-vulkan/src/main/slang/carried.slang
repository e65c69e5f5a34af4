// One step's recurrent states, and where each row's are. No state is both read and written in one
// batch.
#pragma once
#include "common.slang"

BINDING(0) RWByteAddressBuffer states;

static const uint NO_STATE = 0xffffffff;

// As Description.java writes it: the state that a row's sequence starts from, the one that is kept
// after the row, and the sequence's rows.
struct Carried {
  uint before, after, first, end;

  __init(uint list, uint row) {
    uint4 fields = arena.LoadAligned<uint4>(list + 16 * row);
    before = fields.x;
    after = fields.y;
    first = fields.z;
    end = fields.w;
  }
};
