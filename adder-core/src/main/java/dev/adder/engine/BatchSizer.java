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
  private static final int FEWEST = 4;
  private static final int GRAIN = 8;
  // How many steps a time is trusted for; sequences grow, and their steps with them.
  private static final int FRESH_STEPS = 96;
  private static final int HOPELESS_STEPS = 4096;
  private static final double HOPELESS = 0.9;
  private static final double LEAST_GAIN = 1.02;

  // Any step may be held up, as when it needs more pages, so one does not condemn its size.
  private static final int TRIALS = 3;

  private final long[] nanos;
  private final int[] trialsLeft;
  private final long[] measuredAt;
  private long steps = HOPELESS_STEPS;
  private int turn;

  BatchSizer(int mostRows) {
    nanos = new long[grains(mostRows) + 1];
    measuredAt = new long[nanos.length];
    trialsLeft = new int[nanos.length];
  }

  private static int grains(int rows) {
    return rows <= GRAIN ? rows : GRAIN - 1 + Math.ceilDiv(rows, GRAIN);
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
    if (ready <= FEWEST || age(ready) >= FRESH_STEPS || trialsLeft[grains(ready)] > 0) return ready;
    int best = ready;
    for (int rows = FEWEST;
        rows < ready;
        rows += Math.max(Math.min(rows, GRAIN), Integer.highestOneBit(rows) / 2)) {
      if (3 * rows < ready) continue;
      boolean hopeless = nanos[grains(rows)] > 0 && rate(rows) < HOPELESS * rate(ready);
      if (age(rows) >= (hopeless ? HOPELESS_STEPS : FRESH_STEPS)) return rows;
      if (rate(rows) > LEAST_GAIN * rate(best)) best = rows;
    }
    return best;
  }

  private long age(int rows) {
    return steps - measuredAt[grains(rows)];
  }

  private double rate(int rows) {
    return (double) rows / nanos[grains(rows)];
  }

  void record(int rows, long time) {
    int at = grains(rows);
    boolean surprises = age(rows) >= FRESH_STEPS && HOPELESS * time > nanos[at];
    trialsLeft[at] = surprises ? TRIALS - 1 : Math.max(0, trialsLeft[at] - 1);
    // A time only rises slowly, in case the step was held up.
    nanos[at] =
        nanos[at] == 0
            ? time
            : Math.min(time, nanos[at] + nanos[at] / (age(rows) >= FRESH_STEPS ? 4 : 50));

    measuredAt[at] = ++steps;
  }
}
