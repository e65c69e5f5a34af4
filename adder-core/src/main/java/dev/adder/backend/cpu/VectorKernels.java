package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Halves;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * The portable kernels, in Java. Only this class and those that it hands the hot loops to need the
 * incubating Vector API.
 */
final class VectorKernels implements Kernels {
  private static final ThreadLocal<VectorProducts> PRODUCTS =
      ThreadLocal.withInitial(VectorProducts::new);
  private static final ThreadLocal<VectorAttention> ATTENTION =
      ThreadLocal.withInitial(VectorAttention::new);

  private final Map<Long, Arena> arenas = new ConcurrentHashMap<>();

  @Override
  public String name() {
    return "vector";
  }

  @Override
  public long allocate(long bytes) {
    Arena arena = Arena.ofShared();
    try {
      long address = arena.allocate(bytes, 64).address();
      arenas.put(address, arena);
      return address;
    } catch (OutOfMemoryError refused) {
      arena.close();
      return 0;
    }
  }

  @Override
  public void free(long address, long bytes) {
    requireNonNull(arenas.remove(address)).close();
  }

  @Override
  public Encoding encoding(WeightFormat format) {
    return format.hasIntegerLevels() ? Encoding.INT8 : Encoding.F32;
  }

  @Override
  public void pack(long panel, MemorySegment source, int rows, int rowBytes, Panels layout) {
    for (int at = 0; at < rowBytes; ) {
      int size = layout.unitSize(at % layout.blockBytes());
      int present = Math.min(size, rowBytes - at);
      for (long row = 0; row < rows; row++) {
        long from = row * rowBytes + at;
        long to = panel + (long) at * Panels.ROWS + row * size;
        if (present == 4) ALL.set(JAVA_INT_UNALIGNED, to, source.get(JAVA_INT_UNALIGNED, from));
        else if (present == 2)
          ALL.set(JAVA_SHORT_UNALIGNED, to, source.get(JAVA_SHORT_UNALIGNED, from));
        else ALL.set(JAVA_BYTE, to, source.get(JAVA_BYTE, from));
      }
      at += size;
    }
  }

  @Override
  public void normalise(
      long x, int width, long weight, long bias, float epsilon, boolean centred, long out) {
    float mean = 0;
    for (int i = 0; centred && i < width; i++) mean += get(x, i) / width;
    float squares = 0;
    for (int i = 0; i < width; i++) squares += (get(x, i) - mean) * (get(x, i) - mean);
    float factor = (float) (1 / Math.sqrt(squares / width + epsilon));
    for (int i = 0; i < width; i++)
      set(out, i, (get(x, i) - mean) * factor * get(weight, i) + (bias == 0 ? 0 : get(bias, i)));
  }

  @Override
  public void encode(Encoding encoding, long row, int columns, long out, int token, int tokens) {
    if (encoding != Encoding.F32) {
      RoundedInput.encode(encoding == Encoding.INT8_REST, row, columns, out, token, tokens);
      return;
    }
    int chunk = encoding.chunkColumns();
    for (int first = 0; first < columns; first += chunk) {
      long to = out + 4L * ((long) first * tokens + (long) token * chunk);
      int count = Math.min(chunk, columns - first);
      MemorySegment.copy(ALL, row + 4L * first, ALL, to, 4L * count);
      for (int i = count; i < chunk; i++) set(to, i, 0);
    }
  }

  @Override
  public void multiply(
      WeightFormat format, long panel, int columns, long input, int tokens, long sums) {
    PRODUCTS.get().multiply(format, panel, columns, input, tokens, sums);
  }

  @Override
  public void finish(
      long sums, long factors, long bias, Step.Product product, long out, int stride, int tokens) {
    for (long token = 0; token < tokens; token++) {
      for (int i = 0; i < Panels.ROWS; i++) {
        float y =
            product
                    .activation()
                    .apply(get(sums, token * Panels.ROWS + i) + (bias == 0 ? 0 : get(bias, i)))
                * product.scale();
        if (factors != 0) y *= get(factors, token * Panels.ROWS + i);
        set(out, token * stride + i, product.accumulate() ? get(out, token * stride + i) + y : y);
      }
    }
  }

  @Override
  public void rotate(long heads, int count, int size, long turns, Rotary rotary) {
    int pairs = rotary.pairs();
    for (long head = 0; head < count; head++) {
      for (int i = 0; i < pairs; i++) {
        long first = head * size + rotary.first(i);
        long second = head * size + rotary.second(i);
        float a = get(heads, first);
        float b = get(heads, second);
        set(heads, first, a * get(turns, i) - b * get(turns, (long) pairs + i));
        set(heads, second, b * get(turns, i) + a * get(turns, (long) pairs + i));
      }
    }
  }

  @Override
  public void appendKv(WeightFormat type, int size, long key, long value, long page, int position) {
    if (type.isQuantised()) {
      new RoundedPage(type, size, page).store(key, value, position);
      return;
    }
    long values = (long) (Batch.PAGE + position) * AttentionShape.paddedHead(type, size);
    for (long i = 0; i < size; i++) {
      store(type, page, i * Batch.PAGE + position, get(key, i));
      store(type, page, values + i, get(value, i));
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
    ATTENTION
        .get()
        .attend(
            shape, firstHead, queries, outputs, heads, tokens, position, pageTable, offset, length);
  }

  static float get(long array, long index) {
    return ALL.get(JAVA_FLOAT_UNALIGNED, array + 4 * index);
  }

  static void set(long array, long index, float value) {
    ALL.set(JAVA_FLOAT_UNALIGNED, array + 4 * index, value);
  }

  private static void store(WeightFormat type, long array, long index, float value) {
    if (type == WeightFormat.F32) set(array, index, value);
    else
      ALL.set(
          JAVA_SHORT_UNALIGNED,
          array + 2 * index,
          type == WeightFormat.F16 ? Halves.toF16(value) : Halves.toBf16(value));
  }
}
