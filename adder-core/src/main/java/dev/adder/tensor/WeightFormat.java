package dev.adder.tensor;

import dev.adder.Status;
import java.util.Arrays;
import java.util.Locale;

/** The closed set of ways to store weights. Native kernels know a format by its place here. */
public enum WeightFormat {
  F32(1, 4),
  F16(1, 2),
  BF16(1, 2),
  Q4_G64(64, 34),
  Q5_G64(64, 42),
  Q6_G64(64, 50),
  W8_G32(32, 34),
  Q4_0(32, 18),
  Q4_1(32, 20),
  Q5_0(32, 22),
  Q5_1(32, 24),
  Q8_0(32, 34),
  Q2_K(256, 84),
  Q3_K(256, 110),
  Q4_K(256, 144),
  Q5_K(256, 176),
  Q6_K(256, 210),
  IQ4_NL(32, 18),
  IQ4_XS(256, 136),
  MXFP4(32, 17),
  FP8(64, 68),
  TQ2_0(256, 66),
  IQ1_S(256, 50),
  IQ1_M(256, 56),
  IQ2_XXS(256, 66),
  IQ2_XS(256, 74),
  IQ2_S(256, 82),
  IQ3_XXS(256, 98),
  IQ3_S(256, 110);

  private final int blockWeights;
  private final int blockBytes;

  WeightFormat(int blockWeights, int blockBytes) {
    this.blockWeights = blockWeights;
    this.blockBytes = blockBytes;
  }

  /** Finds a format by name, in any letter case. */
  public static WeightFormat named(String name) {
    String wanted =
        name.strip().toUpperCase(Locale.ROOT).replace("FP32", "F32").replace("FP16", "F16");
    for (WeightFormat format : values()) {
      if (format.name().equals(wanted)) return format;
    }
    throw Status.INVALID_ARGUMENT.error(
        "There is no weight format '%s'. Use one of %s.", name, Arrays.toString(values()));
  }

  /** Returns the number that native kernels know this format by. */
  @SuppressWarnings("EnumOrdinal")
  public int code() {
    return ordinal();
  }

  public int blockWeights() {
    return blockWeights;
  }

  public int blockBytes() {
    return blockBytes;
  }

  public boolean isQuantised() {
    return blockWeights > 1;
  }

  /** Says whether the weights are small integers times a scale, which can meet 8-bit inputs. */
  public boolean hasIntegerLevels() {
    return isQuantised() && this != FP8;
  }

  /** Says whether an {@link IndexedLayout} describes its blocks, and no {@link BlockLayout}. */
  public boolean hasCodebook() {
    return compareTo(IQ1_S) >= 0;
  }

  /** Returns the size of a whole number of blocks' weights. */
  public long bytes(long weights) {
    return weights / blockWeights * blockBytes;
  }
}
