package dev.adder.backend;

import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.Optional;

/** Sees what each linear step multiplies, after its norm. */
public interface InputWatcher {
  InputWatcher NONE = _ -> Optional.empty();

  /** Takes a batch's inputs. Every thread is called with all of them, and does its own share. */
  interface Sink {
    void accept(MemorySegment values, int rows, long rowBytes, int thread, int threads);
  }

  Optional<Sink> watch(Step.Linear step);
}
