package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.backend.Struct;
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

  static final Struct STRUCT =
      new Struct(
          "AttentionShape",
          "word type, head_size, window, scale_bits, query_stride, output_stride");

  static AttentionShape of(WeightFormat type, Heads heads, int stride, Allocations memory) {
    MemorySegment bytes =
        STRUCT
            .create()
            .set("type", type.code())
            .set("head_size", heads.size())
            .set("window", heads.window())
            .setFloat("scale_bits", heads.scale())
            .set("query_stride", stride)
            .set("output_stride", stride)
            .bytes();
    long address = memory.small(bytes.byteSize());
    Allocations.ALL.asSlice(address).copyFrom(bytes);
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
