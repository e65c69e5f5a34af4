// One step's recurrent states, and where each row's are. No state is both read and written in one
// batch.
#pragma once
#include "common.slang"

BINDING(0) RWByteAddressBuffer states;

static const uint NO_STATE = 0xffffffff;

// As Description.java writes it: the state that a row's sequence starts from, the one that is kept
// after the row, and the sequence's rows.
struct Carried {
  CARRIED_FIELDS;

  __init(uint list, uint row) { this = arena.Load<Carried>(list + CARRIED_BYTES * row); }
};
