package dev.adder.quantise;

import dev.adder.io.Lazy;
import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * What a matrix's inputs say about rounding it. Within each span of columns, a column is rounded
 * after adding shares of the errors of those before it, so that the errors cancel in the output.
 */
final class Feedback {
  private final int span;
  private final int[] order;
  private final float[][] shares;
  private final float[] importance;
  private final Lazy<Feedback> byUnits = new Lazy<>(this::reordered);

  private Feedback(int columns, int span) {
    this.span = span;
    order = IntStream.range(0, columns).toArray();
    shares = new float[columns][0];
    importance = new float[columns];
    Arrays.fill(importance, 1);
  }

  /** Returns the feedback of inputs that nothing is known about, given a power of two. */
  static Feedback none(int columns, int span) {
    return new Feedback(columns, span);
  }

  int span() {
    return span;
  }

  /** Returns the columns as they are taken; each span keeps to its own. */
  int[] order() {
    return order;
  }

  /** Returns, for each place in that order, the share of each earlier error of its span. */
  float[][] shares() {
    return shares;
  }

  /** Returns what a column's squared error still costs after that. */
  float[] importance() {
    return importance;
  }

  /** Returns the same for an order that keeps the columns of a codebook's units together. */
  Feedback byUnits() {
    return byUnits.get();
  }

  /**
   * Returns the squared error that a row's errors make in its output, on inputs like those seen.
   */
  double cost(float[] errors) {
    float[] ordered = new float[span];
    double cost = 0;
    for (int place = 0; place < order.length; place++) {
      float left = errors[order[place]];
      ordered[shares[place].length] = left;
      for (int k = 0; k < shares[place].length; k++) left += shares[place][k] * ordered[k];
      cost += importance[order[place]] * left * left;
    }
    return cost;
  }

  /**
   * Fills in a span, by factorising its inputs' moments as U D U', with U upper triangular; this
   * uses them up. The last place is filled first, each time by the unit of neighbouring columns
   * whose errors now matter least.
   */
  void factorise(int first, double[][] rest, int unit) {
    for (int last = rest.length - 1; last >= 0; last--) {
      if ((last + 1) % unit == 0) {
        int least = leastUnit(rest, last + 1, unit);
        for (int i = 0; i < unit; i++) exchange(rest, least + i, last + 1 - unit + i, first);
      }
      double[] pivot = rest[last];
      for (int i = 0; i < last; i++) subtract(rest[i], pivot, pivot[i] / pivot[last], i + 1);
    }
    for (int place = 0; place < rest.length; place++) {
      shares[first + place] = new float[place];
      for (int i = 0; i < place; i++)
        shares[first + place][i] = (float) (rest[place][i] / rest[place][place]);
      importance[order[first + place]] = (float) rest[place][place];
    }
  }

  private Feedback reordered() {
    var other = new Feedback(order.length, span);
    for (int first = 0; span >= IndexedRounding.UNIT && first < order.length; first += span)
      other.factorise(first, moments(first), IndexedRounding.UNIT);
    return other;
  }

  // Multiplies a span's factors out again.
  private double[][] moments(int first) {
    int size = Math.min(span, order.length - first);
    double[][] byPlace = new double[size][size];
    double[] row = new double[size];
    for (int place = 0; place < size; place++) {
      float[] own = shares[first + place];
      for (int i = 0; i < place; i++) row[i] = i < own.length ? own[i] : 0;
      row[place] = 1;
      for (int i = 0; i <= place; i++)
        subtract(byPlace[i], row, -importance[order[first + place]] * row[i], i + 1);
    }
    double[][] byColumn = new double[size][size];
    for (int i = 0; i < size; i++) {
      for (int j = 0; j < size; j++)
        byColumn[order[first + i] - first][order[first + j] - first] =
            byPlace[Math.max(i, j)][Math.min(i, j)];
    }
    return byColumn;
  }

  private static int leastUnit(double[][] rest, int end, int unit) {
    int least = 0;
    double leastSum = Double.MAX_VALUE;
    for (int start = 0; start < end; start += unit) {
      double sum = 0;
      for (int i = start; i < start + unit; i++) sum += rest[i][i];
      if (sum >= leastSum) continue;
      least = start;
      leastSum = sum;
    }
    return least;
  }

  private static void subtract(double[] row, double[] other, double factor, int count) {
    for (int i = 0; i < count; i++) row[i] -= factor * other[i];
  }

  // Only the lower triangle of the symmetric matrix is kept up; a is at most b.
  private void exchange(double[][] matrix, int a, int b, int first) {
    for (int k = 0; k < matrix.length; k++) {
      if (k != a && k != b) swap(matrix, a, k, b, k);
    }
    swap(matrix, a, a, b, b);
    int column = order[first + a];
    order[first + a] = order[first + b];
    order[first + b] = column;
  }

  private static void swap(double[][] lower, int i, int j, int k, int l) {
    double value = lower[Math.max(i, j)][Math.min(i, j)];
    lower[Math.max(i, j)][Math.min(i, j)] = lower[Math.max(k, l)][Math.min(k, l)];
    lower[Math.max(k, l)][Math.min(k, l)] = value;
  }
}
