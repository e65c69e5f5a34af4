package dev.adder.quantise;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * The columns that share a scale, of many rows at once, and the search for that scale.
 *
 * @param x all of the rows' columns
 */
record Group(float[][] x, float[] importance, int first, int end, Levels levels) {
  // How many levels beyond the last the largest weight is put, at most and least, and in what
  // steps.
  private static final float FURTHEST = 1.8f;
  private static final float NEAREST = -0.9f;
  private static final float STEP = 0.3f;

  /** A scale and a bias for each row. */
  record Grid(float[] scale, float[] bias) {
    Grid(int rows) {
      this(new float[rows], new float[rows]);
    }
  }

  double weight() {
    return IntStream.range(first, end).mapToDouble(column -> importance[column]).sum();
  }

  /** Tries several spacings of the levels, and fits each by weighted least squares. */
  Grid search(boolean biased) {
    int rows = x[first].length;
    float[] lows = new float[rows];
    float[] highs = new float[rows];
    float[] ones = new float[rows];
    Arrays.fill(ones, 1);
    float[] sumX = new float[rows];
    float total = 0;
    for (int column = first; column < end; column++) {
      Lanes.widen(lows, highs, x[column]);
      if (biased) Lanes.addProducts(sumX, importance[column], x[column], ones);
      total += importance[column];
    }
    var best = new Grid(rows);
    var trial = new Grid(rows);
    double[] gains = new double[rows];
    float[] level = new float[rows];
    float[] sumL = new float[rows];
    float[] sumLl = new float[rows];
    float[] sumXl = new float[rows];
    float spacing =
        (float) (levels.highest - levels.lowest)
            / (levels.count - 1)
            * Math.min(1, levels.count / 16f);
    for (float beyond = NEAREST; beyond < FURTHEST + STEP / 2; beyond += STEP) {
      for (int i = 0; i < rows; i++) {
        trial.scale[i] =
            biased
                ? (highs[i] - lows[i]) / (levels.highest + beyond * spacing)
                : (highs[i] > -lows[i] ? highs[i] : lows[i]) / (levels.lowest - beyond * spacing);
        trial.bias[i] = biased ? lows[i] + beyond * spacing * trial.scale[i] / 2 : 0;
      }
      float[] inverse = Lanes.inverses(trial.scale);
      for (float[] sums : List.of(sumL, sumLl, sumXl)) Arrays.fill(sums, 0);
      for (int column = first; column < end; column++) {
        levels.nearestOfSmall(x[column], trial.bias, inverse, level);
        Lanes.addSquaresAndProducts(sumLl, sumXl, importance[column], level, x[column]);
        if (biased) Lanes.addProducts(sumL, importance[column], level, ones);
      }
      for (int i = 0; i < rows; i++) {
        // The formats that have sub-biases can only subtract them.
        double bias =
            biased
                ? Math.min(
                    0,
                    ((double) sumLl[i] * sumX[i] - (double) sumL[i] * sumXl[i])
                        / ((double) total * sumLl[i] - (double) sumL[i] * sumL[i] + 1e-30))
                : 0;
        double scale = (sumXl[i] - bias * sumL[i]) / (sumLl[i] + 1e-30);
        if (biased && scale <= 0) {
          scale = 0;
          bias = Math.min(0, sumX[i] / total);
        }
        double gain = scale * sumXl[i] + bias * sumX[i];
        if (gain > gains[i]) {
          gains[i] = gain;
          best.scale[i] = (float) scale;
          best.bias[i] = (float) bias;
        }
      }
    }
    return best;
  }

  /** Returns each row's weighted squared error on a grid. */
  float[] cost(Grid grid) {
    float[] inverse = Lanes.inverses(grid.scale);
    float[] costs = new float[inverse.length];
    float[] errors = new float[inverse.length];
    for (int column = first; column < end; column++) {
      levels.nearest(x[column], grid.bias, inverse, errors);
      Lanes.errors(x[column], errors, grid.scale, grid.bias, errors);
      Lanes.addProducts(costs, importance[column], errors, errors);
    }
    return costs;
  }
}
