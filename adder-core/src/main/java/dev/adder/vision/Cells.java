package dev.adder.vision;

import java.lang.foreign.MemorySegment;

/**
 * How one image's values lie in memory: some leading rows, and then a row for each cell, line by
 * line, a stride of floats apart.
 */
public record Cells(int leading, int lines, int columns, int stride, MemorySegment values) {
  public int rows() {
    return leading + lines * columns;
  }
}
