package dev.adder.engine;

import java.time.Duration;

/** Sizes a prompt's chunks so that each takes about a given time, however slow the machine. */
final class ChunkSizer {

  private final double targetNanos;
  private final int most;
  private int rows;

  /** Starts from a pessimistic guess of the time that a row takes. */
  ChunkSizer(double nanosPerRow, Duration target, int most) {
    this.targetNanos = (double) target.toNanos();
    this.most = most;
    rows = fitting(nanosPerRow);
  }

  int rows() {
    return rows;
  }

  /** Learns from a chunk. A short one is slower by the row, so it may only raise the size. */
  void record(int done, long nanos) {
    int fits = fitting((double) nanos / done);
    rows = done >= rows || nanos > targetNanos ? fits : Math.max(rows, fits);
  }

  private int fitting(double nanosPerRow) {
    return Math.clamp((long) (targetNanos / nanosPerRow), 1, most);
  }
}
