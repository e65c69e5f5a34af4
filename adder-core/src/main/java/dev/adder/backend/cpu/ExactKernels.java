package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;

import dev.adder.backend.Batch;
import dev.adder.backend.Exact;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Halves;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;

/**
 * Kernels for exact mode. The usual FP32 products already sum in the exact order, so they run at
 * their usual speed; everything else is {@link Exact}'s plain Java.
 */
record ExactKernels(Kernels usual) implements Kernels {
  @Override
  public String name() {
    return usual.name() + " exact";
  }

  @Override
  public long allocate(long bytes) {
    return usual.allocate(bytes);
  }

  @Override
  public void free(long address, long bytes) {
    usual.free(address, bytes);
  }

  @Override
  public Encoding encoding(WeightFormat format) {
    return Encoding.F32;
  }

  @Override
  public void pack(long panel, MemorySegment source, int rows, int rowBytes, Panels layout) {
    usual.pack(panel, source, rows, rowBytes, layout);
  }

  @Override
  public void encode(Encoding encoding, long row, int columns, long out, int token, int tokens) {
    usual.encode(encoding, row, columns, out, token, tokens);
  }

  @Override
  public void multiply(
      WeightFormat format, long panel, int columns, long input, int tokens, long sums) {
    usual.multiply(format, panel, columns, input, tokens, sums);
  }

  @Override
  public void appendKv(WeightFormat type, int size, long key, long value, long page, int position) {
    usual.appendKv(type, size, key, value, page, position);
  }

  @Override
  public void normalise(
      long x, int width, long weight, long bias, float epsilon, boolean centred, long out) {
    write(
        Exact.normalise(
            read(x, width), read(weight, width), bias == 0 ? null : read(bias, width), epsilon),
        out);
  }

  @Override
  public void finish(
      long sums, long factors, long bias, Step.Product product, long out, int stride, int tokens) {
    float[] biases = read(bias, Panels.ROWS);
    for (long token = 0; token < tokens; token++) {
      float[] sum = read(sums + 4 * token * Panels.ROWS, Panels.ROWS);
      float[] factor = read(factors == 0 ? 0 : factors + 4 * token * Panels.ROWS, Panels.ROWS);
      float[] y = read(out + 4 * token * stride, Panels.ROWS);
      for (int i = 0; i < y.length; i++)
        y[i] = Exact.finish(product, sum[i], biases[i], factor[i], y[i]);
      write(y, out + 4 * token * stride);
    }
  }

  @Override
  public void rotate(long heads, int count, int size, long turns, Rotary rotary) {
    float[] shared = read(turns, 2 * rotary.pairs());
    for (long at = heads; at < heads + 4L * count * size; at += 4L * size) {
      float[] head = read(at, size);
      Exact.rotate(head, shared, rotary);
      write(head, at);
    }
  }

  @Override
  public void attend(
      AttentionShape shape,
      int firstHead,
      long queries,
      long outputs,
      int heads,
      int tokens,
      int position,
      long pageTable,
      long offset,
      int length) {
    int size = shape.heads().size();
    int width = AttentionShape.paddedHead(shape.type(), size);
    Exact.Cached page =
        (at, index) ->
            Halves.fromBf16(
                ALL.get(
                    JAVA_SHORT,
                    ALL.get(JAVA_LONG, pageTable + 8L * (at / Batch.PAGE)) + offset + 2L * index));
    for (int i = 0; i < heads * tokens; i++) {
      long row = 4 * ((long) (i / heads) * shape.stride() + (long) (i % heads) * size);
      write(
          Exact.attend(
              read(queries + row, size),
              shape.heads(),
              Math.max(length - 1, position + i / heads),
              (at, d) -> page.get(at, d * Batch.PAGE + at % Batch.PAGE),
              (at, d) -> page.get(at, (Batch.PAGE + at % Batch.PAGE) * width + d)),
          outputs + row);
    }
  }

  private static float[] read(long address, int count) {
    return address == 0 ? new float[count] : ALL.asSlice(address, 4L * count).toArray(JAVA_FLOAT);
  }

  private static void write(float[] values, long address) {
    MemorySegment.copy(values, 0, ALL, JAVA_FLOAT, address, values.length);
  }
}
