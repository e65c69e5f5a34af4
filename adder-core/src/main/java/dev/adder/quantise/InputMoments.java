package dev.adder.quantise;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.adder.backend.InputWatcher;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Sums the products of a matrix's inputs with themselves and the earlier ones of their span. */
final class InputMoments implements InputWatcher.Sink {
  // A few thousand tokens overstate correlations, and say little of columns that they leave idle.
  private static final double SHRINKAGE = 0.05;
  private static final double DAMPING = 0.3;
  private static final int TOKENS_AT_ONCE = 64;

  private final int columns;
  private final int span;
  private final float[][] sums;

  InputMoments(int columns, int span) {
    this.columns = columns;
    this.span = span;
    sums = new float[columns][];
    Arrays.setAll(sums, column -> new float[column % span + 1]);
  }

  private int width(int first) {
    return Math.min(span, columns - first);
  }

  @Override
  public void accept(MemorySegment values, int rows, long rowBytes, int thread, int threads) {
    float[][] x = new float[TOKENS_AT_ONCE][span];
    float[] factors = new float[TOKENS_AT_ONCE];
    for (int first = 0; first < columns; first += span) {
      for (int token = 0; token < rows; token += TOKENS_AT_ONCE) {
        int count = Math.min(TOKENS_AT_ONCE, rows - token);
        for (int i = 0; i < count; i++)
          MemorySegment.copy(
              values,
              JAVA_FLOAT_UNALIGNED,
              (token + i) * rowBytes + 4L * first,
              x[i],
              0,
              width(first));
        for (int column = thread; column < width(first); column += threads) {
          for (int i = 0; i < count; i++) factors[i] = x[i][column];
          Lanes.addScaled(sums[first + column], x, factors, count);
        }
      }
    }
  }

  /** Turns the sums into feedback; this uses them up. */
  Feedback factorise() {
    Feedback feedback = Feedback.none(columns, span);
    double[] diagonal =
        IntStream.range(0, columns)
            .mapToDouble(column -> sums[column][column % span])
            .sorted()
            .toArray();
    double typical = diagonal[columns / 2];
    if (!(typical > 0) || !Double.isFinite(diagonal[columns - 1])) return feedback;
    for (int first = 0; first < columns; first += span)
      feedback.factorise(first, damped(first, typical), 1);
    return feedback;
  }

  private double[][] damped(int first, double typical) {
    int size = width(first);
    double[][] rest = new double[size][];
    for (int i = 0; i < size; i++) {
      rest[i] = new double[i + 1];
      for (int j = 0; j <= i; j++) rest[i][j] = sums[first + i][j] / typical;
      rest[i][i] += SHRINKAGE * rest[i][i] + DAMPING;
      sums[first + i] = new float[0];
    }
    return rest;
  }
}
