package dev.adder.backend.cpu;

import static dev.adder.backend.Batch.PAGE;
import static dev.adder.backend.CacheRounding.GROUP;
import static dev.adder.backend.cpu.Allocations.ALL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.adder.backend.CacheRounding;
import dev.adder.tensor.WeightFormat;

/** One KV head's part of a rounded page, laid out as cache.h says, for the portable kernels. */
record RoundedPage(WeightFormat type, int size, long address) {
  void store(long key, long value, int position) {
    store(key, address + position, scales() + 2L * position, PAGE);
    store(
        value,
        address + (long) (PAGE + position) * groups() * groupBytes(),
        scales() + 2L * (PAGE + position) * groups(),
        1);
  }

  /** Writes the page as an F32 one. */
  void widen(float[] page) {
    for (int position = 0; position < PAGE; position++) {
      widen(address + position, scales() + 2L * position, PAGE, page, position);
      int row = (PAGE + position) * groups();
      widen(address + (long) row * groupBytes(), scales() + 2L * row, 1, page, row * GROUP);
    }
  }

  private void store(long head, long codes, long scales, long step) {
    CacheRounding rounded =
        CacheRounding.of(type, ALL.asSlice(head, 4L * size).toArray(JAVA_FLOAT_UNALIGNED));
    int offset = CacheRounding.offset(type);
    for (int g = 0; g < groups(); g++) {
      ALL.set(JAVA_SHORT_UNALIGNED, scales + 2L * g * step, rounded.scales()[g]);
      for (int i = 0; i < groupBytes(); i++) {
        int code = rounded.levels()[g * GROUP + i] + offset;
        if (type == WeightFormat.Q4_0) code |= rounded.levels()[g * GROUP + i + 16] + offset << 4;
        ALL.set(JAVA_BYTE, codes + ((long) g * groupBytes() + i) * step, (byte) code);
      }
    }
  }

  private void widen(long codes, long scales, int step, float[] page, int first) {
    int offset = CacheRounding.offset(type);
    for (int g = 0; g < groups(); g++) {
      float scale = Float.float16ToFloat(ALL.get(JAVA_SHORT_UNALIGNED, scales + 2L * g * step));
      for (int i = 0; i < groupBytes(); i++) {
        int code = ALL.get(JAVA_BYTE, codes + ((long) g * groupBytes() + i) * step) & 0xff;
        int at = first + (g * GROUP + i) * step;
        page[at] = (code % (2 * offset) - offset) * scale;
        if (type == WeightFormat.Q4_0) page[at + 16 * step] = ((code >> 4) - offset) * scale;
      }
    }
  }

  private int groups() {
    return Math.ceilDiv(size, GROUP);
  }

  private int groupBytes() {
    return type.blockBytes() - 2;
  }

  private long scales() {
    return address + 2L * PAGE * groups() * groupBytes();
  }
}
