package dev.adder.vulkan;

import java.nio.IntBuffer;

/** A kernel's push constants, in the order of its structure Job. */
final class Job {
  /** The most bytes that every device takes. */
  static final int BYTES = 128;

  /** The structure Rows of common.slang. */
  record Rows(long at, int stride, int width) {
    /** Returns how many values a row of some width has room for. */
    static int padded(int width) {
      return Math.ceilDiv(width, 32) * 32;
    }

    static Rows of(long at, int width) {
      return new Rows(at, 4 * padded(width), width);
    }

    Rows columns(int first, int count) {
      return new Rows(at + 4L * first, stride, count);
    }
  }

  private final IntBuffer words = IntBuffer.allocate(BYTES / 4);

  Job add(long... numbers) {
    for (long number : numbers) words.put(Math.toIntExact(number));
    return this;
  }

  Job add(Rows rows) {
    return add(rows.at, rows.stride, rows.width);
  }

  Job flag(boolean value) {
    return add(value ? 1 : 0);
  }

  Job real(float value) {
    return add(Float.floatToRawIntBits(value));
  }

  int[] words() {
    return words.array();
  }
}
