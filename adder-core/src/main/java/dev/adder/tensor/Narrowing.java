package dev.adder.tensor;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.MemorySegment;
import java.util.stream.IntStream;

/** Finds FP32 matrices that were widened from F16, and so lose nothing in half the bytes. */
public final class Narrowing {
  private Narrowing() {}

  /**
   * Reads a stored matrix, and returns a view in F16 if that has every one of its values, or else
   * the matrix.
   */
  public static Tensor ifExact(Tensor matrix) {
    if (matrix.format() != WeightFormat.F32
        || !IntStream.range(0, matrix.rows())
            .parallel()
            .allMatch(row -> isExact(matrix.source().read(row, 1, MemorySegment.NULL))))
      return matrix;
    matrix.source().release(0, matrix.rows());
    return new Tensor(
        matrix.name(),
        WeightFormat.F16,
        matrix.rows(),
        matrix.columns(),
        new RowSource() {
          @Override
          public MemorySegment read(int first, int count, MemorySegment scratch) {
            float[] values = new float[matrix.columns()];
            short[] halves = new short[values.length];
            for (int row = 0; row < count; row++) {
              MemorySegment.copy(
                  matrix.source().read(first + row, 1, MemorySegment.NULL),
                  JAVA_FLOAT_UNALIGNED,
                  0,
                  values,
                  0,
                  values.length);
              for (int i = 0; i < values.length; i++) halves[i] = Float.floatToFloat16(values[i]);
              MemorySegment.copy(
                  halves,
                  0,
                  scratch,
                  JAVA_SHORT_UNALIGNED,
                  2L * row * halves.length,
                  halves.length);
            }
            return scratch.asSlice(0, 2L * count * halves.length);
          }

          @Override
          public void release(int first, int count) {
            matrix.source().release(first, count);
          }
        });
  }

  private static boolean isExact(MemorySegment row) {
    for (float value : row.toArray(JAVA_FLOAT_UNALIGNED)) {
      if (Float.float16ToFloat(Float.floatToFloat16(value)) != value) return false;
    }
    return true;
  }
}
