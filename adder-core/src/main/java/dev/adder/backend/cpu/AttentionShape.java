package dev.adder.backend.cpu;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Struct;
import dev.adder.program.Heads;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;

/**
 * What attention kernels need to know that never changes.
 *
 * @param stride the floats between rows of queries, and of outputs
 * @param sinks the address of the step's, or zero
 * @param biases the same for its biases by distance, which have some {@code reach}
 * @param address the same facts as attention.h reads them
 */
record AttentionShape(
    WeightFormat type, Heads heads, int stride, long sinks, long biases, int reach, long address) {
  /** The most queries in one call. */
  static final int MAX_QUERIES = 32;

  static final Struct STRUCT =
      new Struct(
          "AttentionShape",
          "word type, head_size, window, scale_bits, query_stride, output_stride, sinks, biases,"
              + " reach, cap_bits");

  static AttentionShape of(WeightFormat type, Heads heads, int stride, Allocations memory) {
    return of(type, heads, stride, 0, 0, 0, memory);
  }

  static AttentionShape of(WeightFormat type, Step.Attention step, Allocations memory) {
    return of(
        type,
        step.heads(),
        Workspace.stride(step.queries()),
        memory.vector(step.sinks()),
        step.distanceBias() == null ? 0 : memory.vector(widened(step)),
        step.biasReach(),
        memory);
  }

  // The outermost biases are repeated for a page on both sides, so that any page's are in one run.
  private static Tensor widened(Step.Attention step) {
    float[] own = requireNonNull(step.distanceBias()).values();
    int reach = step.biasReach();
    int each = biasesPerHead(reach);
    float[] all = new float[step.heads().queries() * each];
    for (int i = 0; i < all.length; i++)
      all[i] = own[i / each * (2 * reach + 1) + Math.clamp(i % each - Batch.PAGE, 0, 2 * reach)];
    return Tensor.ofFloats("biases", 1, all);
  }

  private static int biasesPerHead(int reach) {
    return 2 * (reach + Batch.PAGE) + 1;
  }

  /**
   * Returns the index of a head's bias for a page's first key, which is some distance after the
   * query.
   */
  long firstBias(int head, int distance) {
    return (long) head * biasesPerHead(reach)
        + reach
        + Batch.PAGE
        + Math.clamp(distance, -reach - Batch.PAGE, reach);
  }

  private static AttentionShape of(
      WeightFormat type,
      Heads heads,
      int stride,
      long sinks,
      long biases,
      int reach,
      Allocations memory) {
    MemorySegment bytes =
        STRUCT
            .create()
            .set("type", type.code())
            .set("head_size", heads.size())
            .set("window", heads.window())
            .setFloat("scale_bits", heads.scale())
            .set("query_stride", stride)
            .set("output_stride", stride)
            .set("sinks", sinks)
            .set("biases", biases)
            .set("reach", reach)
            .setFloat("cap_bits", heads.scoring().cap())
            .bytes();
    long address = memory.small(bytes.byteSize());
    Allocations.ALL.asSlice(address).copyFrom(bytes);
    return new AttentionShape(type, heads, stride, sinks, biases, reach, address);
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
