package dev.adder.io;

import java.util.Locale;

/** Byte counts for people. */
public final class Sizes {
  private Sizes() {}

  /** Shows a size in MB of 2^20 bytes, the unit that the memory settings use. */
  public static String megabytes(long bytes) {
    return String.format(Locale.ROOT, "%,d MB", Math.ceilDiv(bytes, 1L << 20));
  }
}
