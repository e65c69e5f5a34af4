package dev.adder.tensor;

import dev.adder.tensor.BlockLayout.Bits;
import dev.adder.tensor.BlockLayout.Code;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Where a block of an IQ format keeps each number, as data. Its 256 weights are entries of a {@link
 * Codebook}, with signs, and each is {@code scale * unit * (2 * subScale + 1) * level}.
 *
 * @param signs for each eight weights: their signs, or seven of them if the last makes the number
 *     of minuses even, or one bit that lowers them
 * @param subScales one for each 16 weights
 * @param scale the parts of an F16, lowest first
 */
public record IndexedLayout(
    Codebook codebook,
    List<Code> indices,
    List<Code> signs,
    List<Code> subScales,
    List<Bits> scale,
    float unit) {
  public static final int WEIGHTS = 256;

  private static final Map<WeightFormat, IndexedLayout> KNOWN = new ConcurrentHashMap<>();
  private static final List<Bits> FIRST_HALF = List.of(new Bits(0, 0, 8), new Bits(1, 0, 8));

  public static IndexedLayout of(WeightFormat format) {
    return KNOWN.computeIfAbsent(format, IndexedLayout::describe);
  }

  /** Returns the first byte that has a part of the scale, or the first of its word. */
  public int scaleAt() {
    return scale.getFirst().at() / 4 * 4;
  }

  /** Returns how many neighbouring weights share a sub-scale. */
  public int groupWeights() {
    return subScales.get(0).equals(subScales.get(1)) ? 32 : 16;
  }

  /** Returns the factor on the levels of 16 weights, given the block's scale. */
  public float scale(int bits, int subScale) {
    return Float.float16ToFloat((short) bits) * unit * (2 * subScale + 1);
  }

  /** Returns a sign for each of eight weights, or whether they are lowered. */
  public int allSigns(int stored) {
    return signs.getFirst().count() == 128 ? stored | (Integer.bitCount(stored) & 1) << 7 : stored;
  }

  /** Returns the level of a weight whose codebook has a digit for it, at a place among eight. */
  public int level(int digit, int allSigns, int place) {
    if (!codebook.hasSigns()) return codebook.level(digit + Codebook.LOWERED * allSigns);
    return codebook.level(digit) * (1 - 2 * (allSigns >> place & 1));
  }

  /** Writes the weights of the block at an offset. */
  void decode(byte[] bytes, int block, float[] out, int first) {
    int bits = 0;
    for (Bits part : scale.reversed()) bits = bits << part.width() | part.read(bytes, block);
    byte[] digits = codebook.digits();
    int width = codebook.width();
    for (int at = 0; at < WEIGHTS; at += width) {
      float factor = scale(bits, subScales.get(at / 16).read(bytes, block));
      int entry = width * indices.get(at / width).read(bytes, block);
      int own = allSigns(signs.get(at / 8).read(bytes, block));
      for (int i = 0; i < width; i++)
        out[first + at + i] = factor * level(digits[entry + i], own, (at + i) % 8);
    }
  }

  /** Stores the F16 scale of the block at an offset. */
  public void putScale(byte[] bytes, int block, short bits) {
    int left = bits;
    for (Bits part : scale) {
      part.write(bytes, block, left);
      left >>= part.width();
    }
  }

  private static IndexedLayout describe(WeightFormat format) {
    return switch (format) {
      case IQ1_S ->
          new IndexedLayout(
              Codebook.IQ1_S,
              each(32, e -> index(2 + e, bits(34 + e / 4 * 2, e % 4 * 3, 3))),
              each(32, e -> field(34 + e / 4 * 2, 15, 1)),
              each(16, h -> field(34 + h / 2 * 2, 12, 3)),
              FIRST_HALF,
              0.125f);
      case IQ1_M ->
          new IndexedLayout(
              Codebook.IQ1_S,
              each(32, e -> index(e, bits(32, 4 * e, 3))),
              each(32, e -> field(32, 4 * e + 3, 1)),
              each(16, h -> field(48 + h / 4 * 2, h % 4 * 3, 3)),
              each(4, i -> bits(48 + 2 * i, 12, 4)),
              0.125f);
      case IQ2_XXS ->
          new IndexedLayout(
              Codebook.IQ2_XXS,
              each(32, e -> index(2 + e / 4 * 8 + e % 4, Bits.NONE)),
              each(32, e -> field(6 + e / 4 * 8, e % 4 * 7, 7)),
              each(16, h -> field(6 + h / 2 * 8, 28, 4)),
              FIRST_HALF,
              0.125f);
      case IQ2_XS ->
          new IndexedLayout(
              Codebook.IQ2_XS,
              each(32, e -> index(2 + 2 * e, bits(2 + 2 * e, 8, 1))),
              each(32, e -> field(2 + 2 * e, 9, 7)),
              each(16, h -> field(66, 4 * h, 4)),
              FIRST_HALF,
              0.125f);
      case IQ2_S ->
          new IndexedLayout(
              Codebook.IQ2_S,
              each(32, e -> index(2 + e, bits(66, 2 * e, 2))),
              each(32, e -> field(34 + e, 0, 8)),
              each(16, h -> field(74, 4 * h, 4)),
              FIRST_HALF,
              0.125f);
      case IQ3_XXS ->
          new IndexedLayout(
              Codebook.IQ3_XXS,
              each(64, e -> index(2 + e, Bits.NONE)),
              each(32, e -> field(66 + e / 4 * 4, e % 4 * 7, 7)),
              each(16, h -> field(66 + h / 2 * 4, 28, 4)),
              FIRST_HALF,
              0.25f);
      case IQ3_S ->
          new IndexedLayout(
              Codebook.IQ3_S,
              each(64, e -> index(2 + e, bits(66, e, 1))),
              each(32, e -> field(74 + e, 0, 8)),
              each(16, h -> field(106, h / 2 * 4, 4)),
              FIRST_HALF,
              1);
      default -> throw new IllegalArgumentException(format + " has no codebook");
    };
  }

  private static Bits bits(int at, int shift, int width) {
    return new Bits(at + shift / 8, shift % 8, width);
  }

  private static Code field(int at, int shift, int width) {
    return new Code(bits(at, shift, width), Bits.NONE, 0, 0);
  }

  private static Code index(int lowAt, Bits high) {
    return new Code(bits(lowAt, 0, 8), high, 0, 0);
  }

  private static <T> List<T> each(int count, IntFunction<T> item) {
    return IntStream.range(0, count).mapToObj(item).toList();
  }
}
