package dev.adder.backend;

import java.util.Map;

/** A program loaded on a device. One thread calls it at a time. */
public interface Runner extends AutoCloseable {
  /** Names the back end and its kernels, as in "cpu avx2". */
  String description();

  Capacity capacity();

  /**
   * Returns the weights times rows a nanosecond that even a slow device of this kind multiplies.
   */
  default double slowestRate() {
    return 1;
  }

  /** Runs the whole program for each row, adding keys and values to the rows' pages. */
  void run(Batch batch);

  /** Copies the logits of the last batch's n-th row among those that asked for them. */
  void logits(int output, float[] into);

  /**
   * Returns the token that the back end chose for an output, or -1 if it left that to the caller.
   */
  default int token(int output) {
    return -1;
  }

  /** Measures how many bytes a second the device can read, or returns zero if it has no way to. */
  default double measureBandwidth() {
    return 0;
  }

  /** Returns the time that each kind of step has taken since the last call, in nanoseconds. */
  default Map<String, Long> takeProfile() {
    return Map.of();
  }

  @Override
  void close();
}
