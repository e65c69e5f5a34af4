package dev.adder.engine;

/** How long a step takes, by its number of rows. */
final class StepTimes {
  // What a row beyond the measured ones is hoped to add, as a share of the smallest step.
  private static final double HOPED_ROW = 0.1;
  // A time may have been held up, as many are while Java compiles. So it sinks towards the hoped
  // one until it is tried again: at first within a few steps, and more slowly each time it holds.
  private static final double FIRST_PATIENCE = 4;
  private static final double MOST_PATIENCE = 500;
  private static final double PATIENCE_GROWTH = 2.5;

  private static final double MOST_RISE = 1.04;

  private final double[] nanos;
  private final double[] patience;
  private final long[] measuredAt;
  private double[] times = {};
  private long steps;

  StepTimes(int mostRows) {
    nanos = new double[mostRows + 1];
    patience = new double[mostRows + 1];
    measuredAt = new long[mostRows + 1];
  }

  boolean isKnown() {
    return times.length > 0;
  }

  void record(int rows, long time) {
    if (rows >= nanos.length || time <= 0) return;
    measuredAt[rows] = ++steps;
    // A first step may compile kernels, and any may be held up by another program.
    if (patience[rows] == 0) {
      patience[rows] = FIRST_PATIENCE / PATIENCE_GROWTH;
      return;
    }
    nanos[rows] = nanos[rows] == 0 ? time : Math.min((double) time, MOST_RISE * nanos[rows]);
    patience[rows] = Math.min(MOST_PATIENCE, PATIENCE_GROWTH * patience[rows]);
    times = faded();
  }

  /** Estimates from the nearest sizes that were measured, of which there must be one. */
  double of(int rows) {

    // More rows never take less time, so a larger step's bounds one that was held up.
    double least = Double.MAX_VALUE;
    for (int larger = rows + 1; larger < nanos.length; larger++)
      least = times[larger] > 0 ? Math.min(least, times[larger]) : least;
    return Math.min(least, between(times, rows));
  }

  private double[] faded() {
    double[] faded = nanos.clone();
    int least = 1;
    while (nanos[least] == 0) least++;
    for (int rows = least + 1; rows < nanos.length; rows++) {
      double hoped = nanos[least] * (1 + HOPED_ROW * (rows - least) / least);
      if (nanos[rows] > hoped)
        faded[rows] =
            hoped + (nanos[rows] - hoped) * Math.exp((measuredAt[rows] - steps) / patience[rows]);
    }
    return faded;
  }

  private static double between(double[] nanos, int rows) {
    int below = rows;
    while (below > 0 && nanos[below] == 0) below--;
    int above = rows;
    while (above < nanos.length && nanos[above] == 0) above++;
    if (below == 0 || below == above) return nanos[above];
    if (above < nanos.length)
      return nanos[below] + (nanos[above] - nanos[below]) * (rows - below) / (above - below);
    int least = 1;
    while (nanos[least] == 0) least++;
    double measured = below == least ? 0 : (nanos[below] - nanos[least]) / (below - least);
    return nanos[below]
        + (rows - below)
            * Math.clamp(
                measured, HOPED_ROW * nanos[least] / least, 2 * HOPED_ROW * nanos[least] / least);
  }
}
