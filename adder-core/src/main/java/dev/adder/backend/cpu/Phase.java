package dev.adder.backend.cpu;

import dev.adder.backend.Batch;

/** One step, bound to its memory. Every thread runs it, and a barrier follows. */
interface Phase {
  void run(int thread, Batch batch, int rows);
}
