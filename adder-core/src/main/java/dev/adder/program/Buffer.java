package dev.adder.program;

import java.lang.foreign.MemorySegment;

/**
 * A named activation. For each row of a batch it has some leading rows of FP32 values, and then one
 * for each cell of a grid, line by line. A token has one cell, and an image many.
 */
public record Buffer(int id, int width, int leading, int lines, int columns) {
  public Buffer(int id, int width) {
    this(id, width, 0, 1, 1);
  }

  /** Returns the rows of values for one row of a batch. */
  public int rows() {
    return leading + lines * columns;
  }

  /**
   * Returns the values from one row to the next, as they enter and leave a program. Those beyond
   * the width are zero.
   */
  public int stride() {
    return rows() > 1 && width <= 8 ? width : padded(width);
  }

  /** Returns how many values a row of some width has room for. */
  public static int padded(int width) {
    return Math.ceilDiv(width, 32) * 32;
  }

  /** Returns the values for one row of a batch. */
  public long size() {
    return (long) rows() * stride();
  }

  /** Returns some batch rows' part of the values of all. */
  public MemorySegment slice(MemorySegment all, int first, int count) {
    return all.asSlice(4 * size() * first, 4 * size() * count);
  }
}
