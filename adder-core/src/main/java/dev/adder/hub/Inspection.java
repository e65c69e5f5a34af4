package dev.adder.hub;

import java.lang.foreign.MemorySegment;
import java.nio.file.Path;

/** Looks at a model's headers before its weights are downloaded. */
public interface Inspection {
  /** Says whether the first bytes of a file of weights hold all of its header. */
  boolean isWholeHeader(MemorySegment start);

  /** Throws to refuse a model, given a passing copy whose weights are zeros. */
  void check(Path outline);
}
