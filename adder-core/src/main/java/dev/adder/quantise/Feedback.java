package dev.adder.quantise;

import java.util.Arrays;
import java.util.stream.IntStream;

/**
 * What a matrix's inputs say about rounding it. Within each span of columns, a column is rounded
 * after adding shares of the errors of those before it, so that the errors cancel in the output.
 *
 * @param span a power of two
 * @param order the columns as they are taken; each span keeps to its own
 * @param shares for each place in that order, the share of each earlier error of its span
 * @param importance what a column's squared error still costs after that
 */
record Feedback(int span, int[] order, float[][] shares, float[] importance) {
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

  /** Returns the feedback of inputs that nothing is known about. */
  static Feedback none(int columns, int span) {
    var none =
        new Feedback(
            span, IntStream.range(0, columns).toArray(), new float[columns][0], new float[columns]);
    Arrays.fill(none.importance, 1);
    return none;
  }
}
