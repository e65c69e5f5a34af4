package dev.adder.quantise;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;

import dev.adder.backend.InputWatcher;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Collections;
import java.util.stream.IntStream;

/** Sums the products of a matrix's inputs with each other, within spans of columns. */
final class InputMoments implements InputWatcher.Sink {
  // A few thousand tokens overstate correlations, and say little of columns that they leave idle.
  private static final double SHRINKAGE = 0.05;
  private static final double DAMPING = 0.3;
  private static final int TOKENS_AT_ONCE = 8;

  private final int columns;
  private final int span;
  private final float[][] sums;

  InputMoments(int columns, int span) {
    this.columns = columns;
    this.span = span;
    sums = new float[columns][];
    Arrays.setAll(sums, column -> new float[width(column / span * span)]);
  }

  private int width(int first) {
    return Math.min(span, columns - first);
  }

  @Override
  public void accept(MemorySegment values, int rows, long rowBytes, int thread, int threads) {
    float[][] x = new float[Math.ceilDiv(rows, TOKENS_AT_ONCE) * TOKENS_AT_ONCE][span];
    int end = (int) ((thread + 1L) * columns / threads);
    for (int from = (int) ((long) thread * columns / threads);
        from < end;
        from = (from / span + 1) * span) {
      int first = from / span * span;
      for (int row = 0; row < rows; row++)
        MemorySegment.copy(
            values, JAVA_FLOAT_UNALIGNED, row * rowBytes + 4L * first, x[row], 0, width(first));
      float[] factors = new float[x.length];
      for (int column = from; column < Math.min(end, first + span); column++) {
        for (int row = 0; row < rows; row++) factors[row] = x[row][column - first];
        Lanes.addScaled(sums[column], x, factors, x.length);
      }
    }
  }

  /** Factorises the sums as U D U', with U upper triangular; this uses them up. */
  Feedback factorise() {
    Feedback feedback = Feedback.none(columns, span);
    double[] diagonal =
        IntStream.range(0, columns)
            .mapToDouble(column -> sums[column][column % span])
            .sorted()
            .toArray();
    double typical = diagonal[columns / 2];
    if (!(typical > 0) || !Double.isFinite(diagonal[columns - 1])) return feedback;
    for (int first = 0; first < columns; first += span) factorise(first, typical, feedback);
    return feedback;
  }

  // The last place is filled first, each time by the column whose errors now matter least.
  private void factorise(int first, double typical, Feedback feedback) {
    int size = width(first);
    double[][] rest = new double[size][size];
    for (int i = 0; i < size; i++) {
      for (int j = 0; j < size; j++) rest[i][j] = sums[first + i][j] / typical;
      rest[i][i] += SHRINKAGE * rest[i][i] + DAMPING;
      sums[first + i] = new float[0];
    }
    for (int last = size - 1; last >= 0; last--) {
      int least = 0;
      for (int i = 1; i <= last; i++) least = rest[i][i] < rest[least][least] ? i : least;
      exchange(rest, least, last, feedback.order(), first);
      double[] pivot = rest[last];
      for (int i = 0; i < last; i++) subtract(rest[i], pivot, pivot[i] / pivot[last], last);
    }
    for (int place = 0; place < size; place++) {
      float[] shares = new float[place];
      for (int i = 0; i < place; i++) shares[i] = (float) (rest[place][i] / rest[place][place]);
      feedback.shares()[first + place] = shares;
      feedback.importance()[feedback.order()[first + place]] = (float) rest[place][place];
    }
  }

  private static void subtract(double[] row, double[] other, double factor, int count) {
    for (int i = 0; i < count; i++) row[i] -= factor * other[i];
  }

  private static void exchange(double[][] matrix, int a, int b, int[] order, int first) {
    Collections.swap(Arrays.asList(matrix), a, b);
    for (double[] row : matrix) {
      double value = row[a];
      row[a] = row[b];
      row[b] = value;
    }
    int column = order[first + a];
    order[first + a] = order[first + b];
    order[first + b] = column;
  }
}
