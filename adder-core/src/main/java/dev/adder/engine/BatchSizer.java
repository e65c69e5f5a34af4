package dev.adder.engine;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/**
 * Finds how many of the answers that are ready should decode in a step. A GPU multiplies rows in
 * tiles, so a few rows past a round number can cost more than they bring. Those then sit out, in
 * turns.
 */
final class BatchSizer {
  private static final int GRAIN = 8;
  // How many steps a time is trusted for; sequences grow, and their steps with them.
  private static final int FRESH_STEPS = 96;
  private static final double LEAST_GAIN = 1.02;

  private final long[] nanos;
  private final long[] measuredAt;
  private long steps = FRESH_STEPS;
  private int turn;

  BatchSizer(int mostRows) {
    nanos = new long[grains(mostRows) + 1];
    measuredAt = new long[nanos.length];
  }

  private static int grains(int rows) {
    return Math.ceilDiv(rows, GRAIN);
  }

  /** Returns those that should run now. */
  <T> List<T> choose(List<T> ready) {
    int rows = rowsOf(ready.size());
    if (rows == ready.size()) return ready;
    var chosen = new ArrayList<>(ready);
    Collections.rotate(chosen, -turn);
    turn = (turn + rows) % ready.size();
    return chosen.subList(0, rows);
  }

  private int rowsOf(int ready) {
    if (ready <= GRAIN || isStale(ready)) return ready;
    int best = ready;
    int power = Integer.highestOneBit(ready);
    for (int rows = power; rows < ready && rows % GRAIN == 0; rows += power / 2) {
      if (isStale(rows)) return rows;
      if (rate(rows) > LEAST_GAIN * rate(best)) best = rows;
    }
    return best;
  }

  private boolean isStale(int rows) {
    return steps - measuredAt[grains(rows)] >= FRESH_STEPS;
  }

  private double rate(int rows) {
    return (double) rows / nanos[grains(rows)];
  }

  void record(int rows, long time) {
    int at = grains(rows);
    // Any step may be held up, as when it needs more pages, so a time only rises slowly.
    nanos[at] =
        nanos[at] == 0 ? time : Math.min(time, nanos[at] + nanos[at] / (isStale(rows) ? 4 : 50));
    measuredAt[at] = ++steps;
  }
}
