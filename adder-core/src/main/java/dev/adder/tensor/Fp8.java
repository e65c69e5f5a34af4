package dev.adder.tensor;

import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * The 8-bit float E4M3, which has no infinities. A block of {@link WeightFormat#FP8} is an F32
 * scale and then such codes.
 */
public final class Fp8 {
  public static final float LARGEST = 448;
  public static final int SCALE_BYTES = 4;

  /** Every value is a whole number of these. */
  static final float UNIT = 0x1p-9f;

  private Fp8() {}

  static int units(int code) {
    int exponent = code >> 3 & 15;
    int size = exponent == 0 ? code & 7 : (8 | code & 7) << (exponent - 1);
    return (code & 0x80) == 0 ? size : -size;
  }

  public static float value(int code) {
    return UNIT * units(code);
  }

  /** Rounds to the nearest, ties to even, saturating instead of overflowing. */
  public static byte nearest(float value) {
    float size = Math.min(Math.abs(value), LARGEST);
    int bits = Float.floatToRawIntBits(size);
    int code =
        size < 8 * UNIT
            ? (int) Math.rint(size / UNIT)
            : ((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - (120 << 3);
    return (byte) (code | (Float.floatToRawIntBits(value) >>> 24 & 0x80));
  }

  /** Writes a row's blocks, all with one scale. */
  public static void encodeRow(float[] values, MemorySegment out) {
    float peak = 0;
    for (float value : values) peak = Math.max(peak, Math.abs(value));
    float scale = peak / LARGEST;
    var blocks =
        ByteBuffer.allocate((int) WeightFormat.FP8.bytes(values.length))
            .order(ByteOrder.LITTLE_ENDIAN);
    for (int i = 0; i < values.length; i++) {
      if (i % WeightFormat.FP8.blockWeights() == 0) blocks.putFloat(scale);
      blocks.put(scale == 0 ? 0 : nearest(values[i] / scale));
    }
    out.copyFrom(MemorySegment.ofArray(blocks.array()));
  }
}
