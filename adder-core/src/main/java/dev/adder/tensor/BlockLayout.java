package dev.adder.tensor;

import java.util.List;

/**
 * Where a quantised block keeps each number, as data. Weight {@code i} is
 *
 * <pre>scale * subScale[i / 16] * level(code[i]) + bias * subBias[i / 16]</pre>
 *
 * where absent sub-scales are 1, and sub-biases count against the weight.
 *
 * @param biasAt the byte offset of an F16 bias, or -1
 * @param levels the value of each code, or empty where codes are their own values
 */
public record BlockLayout(
    ScaleType scaleType,
    int scaleAt,
    int biasAt,
    List<Code> codes,
    int[] levels,
    List<Code> subScales,
    List<Code> subBiases) {
  /** The weights that share a sub-scale. */
  public static final int SUB_BLOCK = 16;

  /** How a block stores its scale. */
  public enum ScaleType {
    F16,
    BF16,
    /** One byte e, meaning 2^(e - 128). */
    EXPONENT,
    /** The F32 that multiplies 8-bit floats, whose levels are in smaller units. */
    F32_OF_FP8
  }

  /** A field that starts in one byte of the block, and may reach into the next. */
  public record Bits(int at, int shift, int width) {
    static final Bits NONE = new Bits(0, 0, 0);

    int read(byte[] bytes, int block) {
      int next = shift + width > 8 ? bytes[block + at + 1] << 8 : 0;
      return (next | bytes[block + at] & 0xff) >> shift & (1 << width) - 1;
    }

    /** Stores the lowest bits of a number. */
    public void write(byte[] bytes, int block, int value) {
      int mask = (1 << width) - 1 << shift;
      for (int i = 0; 8 * i < shift + width; i++) {
        int own = mask >> 8 * i;
        bytes[block + at + i] =
            (byte) (bytes[block + at + i] & ~own | value << shift >> 8 * i & own);
      }
    }
  }

  /** An integer whose low and high bits lie apart: {@code (high, low) ^ flip - offset}. */
  public record Code(Bits low, Bits high, int flip, int offset) {
    public int count() {
      return 1 << low.width + high.width;
    }

    public void write(byte[] bytes, int block, int value) {
      int stored = (value + offset) ^ flip;
      low.write(bytes, block, stored);
      high.write(bytes, block, stored >> low.width);
    }

    public int read(byte[] bytes, int block) {
      return ((low.read(bytes, block) | high.read(bytes, block) << low.width) ^ flip) - offset;
    }
  }

  /** Returns the layout of a quantised format that has no codebook. */
  public static BlockLayout of(WeightFormat format) {
    return BlockLayouts.of(format);
  }

  /** Returns how many neighbouring weights share a scale. */
  public int groupWeights() {
    return subScales.isEmpty()
        ? codes.size()
        : subScales.get(0).equals(subScales.get(1)) ? 2 * SUB_BLOCK : SUB_BLOCK;
  }

  /** Returns the scale of one sub-block of the block at an offset. */
  public float scale(byte[] bytes, int block, int part) {
    float scale =
        switch (scaleType) {
          case F16 -> Float.float16ToFloat(half(bytes, block + scaleAt));
          case BF16 -> Halves.fromBf16(half(bytes, block + scaleAt));
          case F32_OF_FP8 ->
              Fp8.UNIT
                  * Float.intBitsToFloat(
                      (half(bytes, block + scaleAt) & 0xffff)
                          | half(bytes, block + scaleAt + 2) << 16);
          case EXPONENT -> Math.scalb(1f, (bytes[block + scaleAt] & 0xff) - 128);
        };
    return subScales.isEmpty() ? scale : scale * subScales.get(part).read(bytes, block);
  }

  /** Returns what is added to each weight of one sub-block. */
  public float bias(byte[] bytes, int block, int part) {
    if (biasAt < 0) return 0;
    float bias = Float.float16ToFloat(half(bytes, block + biasAt));
    return subBiases.isEmpty() ? bias : -bias * subBiases.get(part).read(bytes, block);
  }

  private static short half(byte[] bytes, int at) {
    return (short) (bytes[at] & 0xff | bytes[at + 1] << 8);
  }
}
