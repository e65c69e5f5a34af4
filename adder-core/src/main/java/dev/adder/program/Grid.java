package dev.adder.program;

import java.lang.foreign.MemorySegment;

/**
 * An activation of a {@link ViewProgram}. Each view has a few leading rows of values, and then a
 * row for each cell of a grid, line by line.
 */
public record Grid(Buffer buffer, int leading, int lines, int columns) {
  public int width() {
    return buffer.width();
  }

  /** Returns the rows of one view. */
  public int rows() {
    return leading + lines * columns;
  }

  /** Returns the values from one row to the next; those beyond the width are zero. */
  public int stride() {
    return width() <= 8 ? width() : Math.ceilDiv(width(), 32) * 32;
  }

  /** Returns the values of one view. */
  public long size() {
    return (long) rows() * stride();
  }

  /** Returns some views' part of the FP32 values of all. */
  public MemorySegment slice(MemorySegment all, int first, int count) {
    return all.asSlice(4 * size() * first, 4 * size() * count);
  }

  /** Returns the attention heads, if each row holds queries, keys and values. */
  public int heads() {
    return width() / 3 / ViewStep.HEAD;
  }
}
