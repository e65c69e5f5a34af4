package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.EnumMap;
import java.util.Map;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.VectorSpecies;

/**
 * Matrix products on the Vector API: weights are widened to a small FP32 tile that all tokens
 * share.
 */
final class VectorProducts {
  static final VectorSpecies<Float> FLOATS =
      FloatVector.SPECIES_PREFERRED.length() > 16
          ? FloatVector.SPECIES_512
          : FloatVector.SPECIES_PREFERRED;
  static final int LANES = FLOATS.length();
  static final ByteOrder ORDER = ByteOrder.LITTLE_ENDIAN;
  private static final int CHUNK = Encoding.F32.chunkColumns();

  private final Map<WeightFormat, VectorDecoder> decoders = new EnumMap<>(WeightFormat.class);
  private final float[] tile = new float[CHUNK * ROWS];
  private final float[] x = new float[4 * CHUNK];

  void multiply(WeightFormat format, long panel, int columns, long input, int tokens, long sums) {
    VectorDecoder decoder = decoders.computeIfAbsent(format, VectorDecoder::new);
    int padded = Math.ceilDiv(columns, Panels.GROUP) * Panels.GROUP;
    ALL.asSlice(sums, 4L * ROWS * tokens).fill((byte) 0);
    for (int first = 0; first < padded; first += CHUNK) {
      int count = Math.min(CHUNK, padded - first);
      decoder.decode(panel, first, count, tile);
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
