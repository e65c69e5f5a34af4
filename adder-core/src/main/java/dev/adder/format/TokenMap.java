package dev.adder.format;

import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;

/** The integers that lead from a draft head's tokens to its model's. Floats hold them exactly. */
final class TokenMap {
  static final int MOST_TOKENS = 1 << 24;

  private TokenMap() {}

  static boolean takes(String name, String type) {
    return name.equals("d2t") && type.equals("I64");
  }

  static Tensor of(String name, MemorySegment integers) {
    int count = (int) Math.min(integers.byteSize() / Long.BYTES, MOST_TOKENS);
    return Tensor.computed(
        name,
        count,
        () -> {
          float[] values = new float[count];
          for (int i = 0; i < count; i++)
            values[i] = (float) integers.getAtIndex(ValueLayout.JAVA_LONG_UNALIGNED, i);
          return values;
        });
  }
}
