package dev.adder.vulkan;

import dev.adder.backend.Struct;
import dev.adder.program.Buffer;

/** Rows of FP32 values in the arena, a stride of bytes apart. */
record Rows(long at, int stride, int width) {
  static final Rows NONE = new Rows(0, 0, 0);

  static Rows of(long at, int width) {
    return new Rows(at, 4 * Buffer.padded(width), width);
  }

  Rows from(int row) {
    return new Rows(at + (long) row * stride, stride, width);
  }

  Rows columns(int first, int count) {
    return new Rows(at + 4L * first, stride, count);
  }

  Struct.Value value() {
    return Abi.ROWS.create().set("at", at).set("stride", stride).set("width", width);
  }
}
