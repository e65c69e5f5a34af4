package dev.adder.tensor;

import dev.adder.tensor.BlockLayout.Bits;
import dev.adder.tensor.BlockLayout.Code;
import dev.adder.tensor.BlockLayout.ScaleType;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/** The layout of each quantised format. */
final class BlockLayouts {
  private static final int[] LINEAR = {};
  private static final int[] NON_LINEAR = {
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113
  };
  private static final int[] TWICE_FP4 = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  private static final Map<WeightFormat, BlockLayout> KNOWN = new ConcurrentHashMap<>();

  private BlockLayouts() {}

  static BlockLayout of(WeightFormat format) {
    return KNOWN.computeIfAbsent(format, BlockLayouts::describe);
  }

  private static BlockLayout describe(WeightFormat format) {
    List<Code> codes = each(format.blockWeights(), i -> code(format, i));
    return switch (format) {
      case Q4_G64, Q5_G64, Q6_G64, W8_G32 -> plain(ScaleType.BF16, -1, codes, LINEAR);
      case Q4_0, Q5_0, Q8_0 -> plain(ScaleType.F16, -1, codes, LINEAR);
      case Q4_1, Q5_1 -> plain(ScaleType.F16, 2, codes, LINEAR);
      case IQ4_NL -> plain(ScaleType.F16, -1, codes, NON_LINEAR);
      case MXFP4 -> plain(ScaleType.EXPONENT, -1, codes, TWICE_FP4);
      case FP8 ->
          plain(ScaleType.F32_OF_FP8, -1, codes, IntStream.range(0, 256).map(Fp8::units).toArray());
      case TQ2_0 -> new BlockLayout(ScaleType.F16, 64, -1, codes, LINEAR, List.of(), List.of());
      case Q2_K ->
          new BlockLayout(
              ScaleType.F16,
              80,
              82,
              codes,
              LINEAR,
              each(16, g -> whole(new Bits(g, 0, 4), 0)),
              each(16, g -> whole(new Bits(g, 4, 4), 0)));
      case Q3_K ->
          new BlockLayout(
              ScaleType.F16,
              108,
              -1,
              codes,
              LINEAR,
              each(
                  16,
                  g ->
                      split(
                          new Bits(96 + g % 8, g / 8 * 4, 4),
                          new Bits(104 + g % 4, g / 4 * 2, 2),
                          32)),
              List.of());
      case Q4_K, Q5_K ->
          new BlockLayout(
              ScaleType.F16,
              0,
              2,
              codes,
              LINEAR,
              each(16, g -> sixBits(g / 2, 0)),
              each(16, g -> sixBits(g / 2, 4)));
      case Q6_K ->
          new BlockLayout(
              ScaleType.F16, 208, -1, codes, LINEAR, each(16, g -> signedByte(192 + g)), List.of());
      case IQ4_XS ->
          new BlockLayout(
              ScaleType.F16,
              0,
              -1,
              codes,
              NON_LINEAR,
              each(
                  16,
                  g ->
                      split(
                          new Bits(4 + g / 4, g / 2 % 2 * 4, 4),
                          new Bits(2 + g / 8, g / 2 % 4 * 2, 2),
                          32)),
              List.of());
      case F32, F16, BF16, IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S ->
          throw new IllegalArgumentException(format + " has no codes");
    };
  }

  private static Code code(WeightFormat format, int i) {
    int group = i / 32;
    int lane = i % 32;
    return switch (format) {
      case Q4_G64, Q4_0 -> whole(nibble(2, i), 8);
      case Q5_G64 -> split(nibble(2, i), new Bits(34 + 4 * group + i % 4, lane / 4, 1), 16);
      case Q6_G64 -> split(nibble(2, i), new Bits(34 + i / 16 * 4 + i % 4, i % 16 / 4 * 2, 2), 32);
      case W8_G32 -> whole(new Bits(2 + i, 0, 8), 128);
      case Q4_1 -> whole(nibble(4, i), 0);
      case Q5_0 -> split(nibble(6, i), new Bits(2 + i / 8, i % 8, 1), 16);
      case Q5_1 -> split(nibble(8, i), new Bits(4 + i / 8, i % 8, 1), 0);
      case Q8_0 -> signedByte(2 + i);
      case Q2_K -> whole(new Bits(16 + group / 4 * 32 + lane, group % 4 * 2, 2), 0);
      case Q3_K ->
          split(
              new Bits(32 + group / 4 * 32 + lane, group % 4 * 2, 2), new Bits(lane, group, 1), 4);
      case Q4_K -> whole(new Bits(16 + group / 2 * 32 + lane, group % 2 * 4, 4), 0);
      case Q5_K ->
          split(
              new Bits(48 + group / 2 * 32 + lane, group % 2 * 4, 4),
              new Bits(16 + lane, group, 1),
              0);
      case Q6_K ->
          split(
              new Bits(group / 4 * 64 + group % 2 * 32 + lane, group % 4 / 2 * 4, 4),
              new Bits(128 + group / 4 * 32 + lane, group % 4 * 2, 2),
              32);
      case IQ4_NL -> whole(nibble(2, i), 0);
      case IQ4_XS -> whole(nibble(8, i), 0);
      case MXFP4 -> whole(nibble(1, i), 0);
      case FP8 -> whole(new Bits(Fp8.SCALE_BYTES + i, 0, 8), 0);
      case TQ2_0 -> whole(new Bits(group / 4 * 32 + lane, group % 4 * 2, 2), 1);
      case F32, F16, BF16, IQ1_S, IQ1_M, IQ2_XXS, IQ2_XS, IQ2_S, IQ3_XXS, IQ3_S ->
          whole(Bits.NONE, 0);
    };
  }

  // Each 32 weights take 16 bytes: first the low nibbles, then the high ones.
  private static Bits nibble(int at, int i) {
    return new Bits(at + i / 32 * 16 + i % 16, i % 32 / 16 * 4, 4);
  }

  // The scales (which = 0) and minimums (which = 4) of Q4_K and Q5_K.
  private static Code sixBits(int group, int which) {
    return group < 4
        ? whole(new Bits(4 + group + which, 0, 6), 0)
        : split(new Bits(8 + group, which, 4), new Bits(group + which, 6, 2), 0);
  }

  private static Code whole(Bits bits, int offset) {
    return new Code(bits, Bits.NONE, 0, offset);
  }

  private static Code split(Bits low, Bits high, int offset) {
    return new Code(low, high, 0, offset);
  }

  private static Code signedByte(int at) {
    return new Code(new Bits(at, 0, 8), Bits.NONE, 128, 128);
  }

  private static List<Code> each(int count, IntFunction<Code> code) {
    return IntStream.range(0, count).mapToObj(code).toList();
  }

  private static BlockLayout plain(ScaleType type, int biasAt, List<Code> codes, int[] levels) {
    return new BlockLayout(type, 0, biasAt, codes, levels, List.of(), List.of());
  }
}
