package dev.adder.quantise;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.adder.backend.InputWatcher;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.stream.IntStream;

/** Sums the products of a matrix's inputs with themselves and the earlier ones of their span. */
final class InputMoments implements InputWatcher.Sink {
  // A few thousand tokens overstate correlations, and say little of columns that they leave idle.
  private static final double DISTRUST = 3;
  private static final double LEAST_SHRINKAGE = 0.05;
  private static final double MOST_SHRINKAGE = 3;
  private static final double DAMPING = 0.3;
  // All later tokens attend to a text's first, which may be tiny or thousands of times their size.
  // So it counts as this many usual ones, and no other counts as more.
  private static final double WEIGHTIEST_TOKEN = 64;
  private static final int TOKENS_AT_ONCE = 64;

  private final int columns;
  private final int span;
  private final float[][] sums;

  private long tokens;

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
    if (thread == 0) tokens += rows;
    float[] weights = weights(values, rows, rowBytes);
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
          for (int i = 0; i < count; i++) factors[i] = weights[token + i] * x[i][column];
          Lanes.addScaled(sums[first + column], x, factors, count);
        }
      }
    }
  }

  private float[] weights(MemorySegment values, int rows, long rowBytes) {
    float[] row = new float[columns];
    double[] squares = new double[rows];
    for (int i = 0; i < rows; i++) {
      MemorySegment.copy(values, JAVA_FLOAT_UNALIGNED, i * rowBytes, row, 0, columns);
      for (float value : row) squares[i] += (double) value * value;
    }
    double most =
        WEIGHTIEST_TOKEN * Arrays.stream(squares).sorted().skip(rows / 2).findFirst().orElse(0);
    float[] weights = new float[rows];
    for (int i = 0; i < rows; i++)
      weights[i] = squares[i] > (i == 0 ? 0 : most) ? (float) (most / squares[i]) : 1;
    return weights;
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

  // Chance alone gives each pair of columns a squared correlation of one in the number of tokens.
  // The nearer that is to what was seen, the less it is trusted.
  private double shrinkage(int first) {
    double squares = 0;
    for (int i = first; i < first + width(first); i++) {
      for (int j = 0; j < i - first; j++)
        squares +=
            Math.pow(sums[i][j], 2)
                / ((double) sums[i][i - first] * sums[first + j][j] + Double.MIN_NORMAL);
    }
    double byChance = width(first) * (width(first) - 1.0) / 2 / tokens;
    return Math.clamp(
        DISTRUST * byChance / (squares + Double.MIN_NORMAL), LEAST_SHRINKAGE, MOST_SHRINKAGE);
  }

  private double[][] damped(int first, double typical) {
    int size = width(first);
    double shrinkage = shrinkage(first);
    double[][] rest = new double[size][];
    for (int i = 0; i < size; i++) {
      rest[i] = new double[i + 1];
      for (int j = 0; j <= i; j++) rest[i][j] = sums[first + i][j] / typical;
      rest[i][i] += shrinkage * rest[i][i] + DAMPING;
      sums[first + i] = new float[0];
    }
    return rest;
  }
}
