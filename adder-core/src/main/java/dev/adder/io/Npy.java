package dev.adder.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.Locale;

/** NumPy's file format, version 1. */
public final class Npy {
  private Npy() {}

  /** Returns what comes before a matrix of little-endian FP32 values, which start at byte 128. */
  public static byte[] header(int rows, int columns) {
    String description =
        "{'descr': '<f4', 'fortran_order': False, 'shape': (" + rows + ", " + columns + "), }";
    return String.format(Locale.ROOT, "\u0093NUMPY\1\0%c\0%-117s\n", 118, description)
        .getBytes(ISO_8859_1);
  }

  public static boolean startsWithMagic(String start) {
    return start.startsWith("\u0093NUMPY");
  }
}
