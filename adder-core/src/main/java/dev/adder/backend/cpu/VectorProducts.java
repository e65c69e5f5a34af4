package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.LSHL;

import dev.adder.tensor.Fp8;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.EnumMap;
import java.util.Map;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorSpecies;

/**
 * Matrix products on the Vector API. Dense weights are widened to a small FP32 tile that all tokens
 * share.
 */
final class VectorProducts {
  static final VectorSpecies<Float> FLOATS =
      FloatVector.SPECIES_PREFERRED.length() > 16
          ? FloatVector.SPECIES_512
          : FloatVector.SPECIES_PREFERRED;
  static final VectorSpecies<Integer> INTS = FLOATS.withLanes(int.class);
  static final int LANES = FLOATS.length();
  static final ByteOrder ORDER = ByteOrder.LITTLE_ENDIAN;
  private static final VectorSpecies<Float> NARROW = LANES > 8 ? FloatVector.SPECIES_256 : FLOATS;
  private static final int CHUNK = Encoding.F32.chunkColumns();

  private final Map<WeightFormat, VectorQuantised> quantised = new EnumMap<>(WeightFormat.class);
  private final short[] halves = new short[CHUNK * ROWS];
  private final byte[] codes = new byte[WeightFormat.FP8.blockWeights() * ROWS];
  private final float[] tile = new float[CHUNK * ROWS];
  private final float[] x = new float[4 * CHUNK];

  void multiply(WeightFormat format, long panel, int columns, long input, int tokens, long sums) {
    int padded = Math.ceilDiv(columns, Panels.GROUP) * Panels.GROUP;
    if (format.hasIntegerLevels()) {
      quantised
          .computeIfAbsent(format, VectorQuantised::new)
          .multiply(panel, columns, input, tokens, sums);
    } else if (format == WeightFormat.BF16 && tokens == 1) {
      for (int row = 0; row < ROWS; row += 4 * NARROW.length())
        oneTokenOfBf16(panel + 4L * row, padded, input, sums + 4L * row);
    } else {
      throughTile(format, panel, padded, input, tokens, sums);
    }
  }

  // Four sums at once hide the latency of each, and cover a panel's rows where vectors are wide.
  private static void oneTokenOfBf16(long rows, int columns, long input, long sums) {
    int step = NARROW.vectorByteSize();
    FloatVector a = FloatVector.zero(NARROW);
    FloatVector b = a;
    FloatVector c = a;
    FloatVector d = a;
    for (int pair = 0; pair < columns / 2; pair++) {
      long at = rows + 4L * ROWS * pair;
      FloatVector first = FloatVector.broadcast(NARROW, VectorKernels.get(input, 2L * pair));
      FloatVector second = FloatVector.broadcast(NARROW, VectorKernels.get(input, 2L * pair + 1));
      a = addPair(at, first, second, a);
      b = addPair(at + step, first, second, b);
      c = addPair(at + 2L * step, first, second, c);
      d = addPair(at + 3L * step, first, second, d);
    }
    a.intoMemorySegment(ALL, sums, ORDER);
    b.intoMemorySegment(ALL, sums + step, ORDER);
    c.intoMemorySegment(ALL, sums + 2L * step, ORDER);
    d.intoMemorySegment(ALL, sums + 3L * step, ORDER);
  }

  private static FloatVector addPair(
      long at, FloatVector first, FloatVector second, FloatVector sum) {
    IntVector pair = FloatVector.fromMemorySegment(NARROW, ALL, at, ORDER).reinterpretAsInts();
    return pair.and(0xffff0000)
        .reinterpretAsFloats()
        .fma(second, pair.lanewise(LSHL, 16).reinterpretAsFloats().fma(first, sum));
  }

  private void throughTile(
      WeightFormat format, long panel, int padded, long input, int tokens, long sums) {
    ALL.asSlice(sums, 4L * ROWS * tokens).fill((byte) 0);
    for (int first = 0; first < padded; first += CHUNK) {
      int count = Math.min(CHUNK, padded - first);
      widen(format, panel + ROWS * format.bytes(first), count * ROWS);
      for (int token = 0; token < tokens; ) {
        int width = tokens - token >= 4 ? 4 : 1;
        MemorySegment.copy(
            ALL,
            JAVA_FLOAT_UNALIGNED,
            input + 4 * ((long) first * tokens + (long) token * CHUNK),
            x,
            0,
            width * CHUNK);
        for (int row = 0; row < ROWS; row += 2 * LANES) {
          long at = sums + 4L * (token * ROWS + row);
          if (width == 4) fourTokens(row, count, at);
          else oneToken(row, count, at);
        }
        token += width;
      }
    }
  }

  private void widen(WeightFormat format, long start, int weights) {
    if (format == WeightFormat.F32) {
      MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, start, tile, 0, weights);
    } else if (format == WeightFormat.F16) {
      MemorySegment.copy(ALL, JAVA_SHORT_UNALIGNED, start, halves, 0, weights);
      for (int i = 0; i < weights; i++) tile[i] = Float.float16ToFloat(halves[i]);
    } else if (format == WeightFormat.FP8) {
      for (int first = 0; first < weights; first += format.blockWeights() * ROWS)
        widenFp8(start + format.bytes(first), first);
    } else {
      for (int i = 0; i < weights / 2; i += LANES) {
        IntVector pair = IntVector.fromMemorySegment(INTS, ALL, start + 4L * i, ORDER);
        int at = i + i / ROWS * ROWS;
        pair.lanewise(LSHL, 16).reinterpretAsFloats().intoArray(tile, at);
        pair.and(0xffff0000).reinterpretAsFloats().intoArray(tile, at + ROWS);
      }
    }
  }

  // A block has each row's lower half of its scale, then the upper, and then words of four codes.
  private void widenFp8(long block, int first) {
    MemorySegment.copy(ALL, JAVA_SHORT_UNALIGNED, block, halves, 0, 2 * ROWS);
    MemorySegment.copy(ALL, JAVA_BYTE, block + Fp8.SCALE_BYTES * ROWS, codes, 0, codes.length);
    for (int row = 0; row < ROWS; row++) {
      float scale = Float.intBitsToFloat((halves[row] & 0xffff) | halves[ROWS + row] << 16);
      for (int column = 0; column < codes.length / ROWS; column++)
        tile[first + column * ROWS + row] =
            scale * Fp8.value(codes[(column / 4 * ROWS + row) * 4 + column % 4]);
    }
  }

  private void oneToken(int row, int count, long sums) {
    FloatVector low = load(sums, 0);
    FloatVector high = load(sums, LANES);
    for (int i = 0; i < count; i++) {
      FloatVector input = FloatVector.broadcast(FLOATS, x[i]);
      low = FloatVector.fromArray(FLOATS, tile, i * ROWS + row).fma(input, low);
      high = FloatVector.fromArray(FLOATS, tile, i * ROWS + row + LANES).fma(input, high);
    }
    store(low, sums, 0);
    store(high, sums, LANES);
  }

  private void fourTokens(int row, int count, long sums) {
    FloatVector low0 = load(sums, 0);
    FloatVector high0 = load(sums, LANES);
    FloatVector low1 = load(sums, ROWS);
    FloatVector high1 = load(sums, ROWS + LANES);
    FloatVector low2 = load(sums, 2 * ROWS);
    FloatVector high2 = load(sums, 2 * ROWS + LANES);
    FloatVector low3 = load(sums, 3 * ROWS);
    FloatVector high3 = load(sums, 3 * ROWS + LANES);
    for (int i = 0; i < count; i++) {
      FloatVector low = FloatVector.fromArray(FLOATS, tile, i * ROWS + row);
      FloatVector high = FloatVector.fromArray(FLOATS, tile, i * ROWS + row + LANES);
      FloatVector input = FloatVector.broadcast(FLOATS, x[i]);
      low0 = low.fma(input, low0);
      high0 = high.fma(input, high0);
      input = FloatVector.broadcast(FLOATS, x[CHUNK + i]);
      low1 = low.fma(input, low1);
      high1 = high.fma(input, high1);
      input = FloatVector.broadcast(FLOATS, x[2 * CHUNK + i]);
      low2 = low.fma(input, low2);
      high2 = high.fma(input, high2);
      input = FloatVector.broadcast(FLOATS, x[3 * CHUNK + i]);
      low3 = low.fma(input, low3);
      high3 = high.fma(input, high3);
    }
    store(low0, sums, 0);
    store(high0, sums, LANES);
    store(low1, sums, ROWS);
    store(high1, sums, ROWS + LANES);
    store(low2, sums, 2 * ROWS);
    store(high2, sums, 2 * ROWS + LANES);
    store(low3, sums, 3 * ROWS);
    store(high3, sums, 3 * ROWS + LANES);
  }

  private static FloatVector load(long array, int index) {
    return FloatVector.fromMemorySegment(FLOATS, ALL, array + 4L * index, ORDER);
  }

  private static void store(FloatVector value, long array, int index) {
    value.intoMemorySegment(ALL, array + 4L * index, ORDER);
  }
}
