package dev.adder.tensor;

/** Conversions for 16-bit floats. */
public final class Halves {
  private Halves() {}

  public static float fromBf16(int bits) {
    return Float.intBitsToFloat(bits << 16);
  }

  /** Rounds to the nearest BF16, ties to even. */
  public static short toBf16(float value) {
    int bits = Float.floatToRawIntBits(value);
    return (short) ((bits + 0x7fff + (bits >>> 16 & 1)) >>> 16);
  }

  /** Rounds to the nearest F16, saturating instead of overflowing. */
  public static short toF16(float value) {
    return Float.floatToFloat16(Math.clamp(value, -65504f, 65504f));
  }
}
