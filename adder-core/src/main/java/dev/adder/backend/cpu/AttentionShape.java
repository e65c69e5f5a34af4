package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.adder.backend.Batch;
import dev.adder.program.Heads;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;

/**
 * What attention kernels need to know that never changes.
 *
 * @param stride the floats between rows of queries, and of outputs
 * @param address the same facts as attention.h reads them
 */
record AttentionShape(WeightFormat type, Heads heads, int stride, long address) {
  /** The most queries in one call. */
  static final int MAX_QUERIES = 32;

  static AttentionShape of(WeightFormat type, Heads heads, int stride, Allocations memory) {
    long[] words = {
      type.code(),
      heads.size(),
      heads.window(),
      Float.floatToRawIntBits(heads.scale()),
      stride,
      stride
    };
    long address = memory.small(8L * words.length);
    MemorySegment.copy(words, 0, Allocations.ALL, JAVA_LONG, address, words.length);
    return new AttentionShape(type, heads, stride, address);
  }

  static int paddedHead(WeightFormat type, int size) {
    int unit = Math.max(16, type.blockWeights());
    return Math.ceilDiv(size, unit) * unit;
  }

  /** Returns the size of one KV head's part of a page. */
  static long headBytes(WeightFormat type, int size) {
    return type.bytes(2L * Batch.PAGE * paddedHead(type, size));
  }
}
