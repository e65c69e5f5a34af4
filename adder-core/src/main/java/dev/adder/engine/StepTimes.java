package dev.adder.engine;

import java.util.Arrays;

/** How long a step takes, by its number of rows. */
final class StepTimes {
  // What a row beyond the measured ones is hoped to add, as a share of the smallest step.
  private static final double HOPED_ROW = 0.1;
  // A time that is not measured again sinks, until it is tried again.
  private static final double FADING = 0.998;

  private static final double MOST_RISE = 1.04;

  private final double[] nanos;
  private final boolean[] warm;

  StepTimes(int mostRows) {
    nanos = new double[mostRows + 1];
    warm = new boolean[mostRows + 1];
  }

  boolean isKnown() {
    return Arrays.stream(nanos).anyMatch(time -> time > 0);
  }

  void record(int rows, long time) {
    if (rows >= nanos.length) return;
    for (int i = 0; i < nanos.length; i++) nanos[i] *= i == rows ? 1 : FADING;
    // A first step may compile kernels, and any may be held up by another program.
    if (warm[rows])
      nanos[rows] =
          nanos[rows] == 0 ? time : Math.min((nanos[rows] + time) / 2, MOST_RISE * nanos[rows]);
    warm[rows] = true;
  }

  /** Estimates from the nearest sizes that were measured, of which there must be one. */
  double of(int rows) {
    // More rows never take less time, so a larger step's bounds one that was held up.
    double least = Double.MAX_VALUE;
    for (int larger = rows + 1; larger < nanos.length; larger++)
      least = nanos[larger] > 0 ? Math.min(least, nanos[larger]) : least;
    return Math.min(least, between(rows));
  }

  private double between(int rows) {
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
