package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static dev.adder.backend.cpu.VectorProducts.FLOATS;
import static dev.adder.backend.cpu.VectorProducts.LANES;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.XOR;

import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.Halves;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.List;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorSpecies;
import org.jspecify.annotations.Nullable;

/** Widens packed weights to FP32, led by the format's {@link BlockLayout}. It serves one thread. */
final class VectorDecoder {
  private static final VectorSpecies<Integer> INTS = FLOATS.withLanes(int.class);

  private static final int TWO_TO_THE_23 = 0x4b000000;
  private static final int EACH_BYTE = 0x01010101;
  private static final float[] ZEROS = new float[ROWS];

  private final WeightFormat format;
  private final Panels panels;
  private final @Nullable BlockLayout layout;
  private final Place[] codes;
  private final Place[] subScales;
  private final Place[] subBiases;
  private final short[] halves = new short[Encoding.F32.chunkColumns() * ROWS];
  private final int[] words;
  private final int[] bytes = new int[ROWS];
  private final float[] blockScales = new float[ROWS];
  private final float[] blockBiases = new float[ROWS];
  private final float[] scales;
  private final float[] biases;

  /** Where a code's two fields are among a block's words, each widened to 32 bits for each row. */
  private record Place(
      int low,
      int lowShift,
      int lowMask,
      int high,
      int highShift,
      int highMask,
      int lowWidth,
      int flip,
      int offset) {}

  VectorDecoder(WeightFormat format) {
    this.format = format;
    panels = Panels.of(format);
    layout = format.isQuantised() ? BlockLayout.of(format) : null;
    codes = places(layout == null ? List.of() : layout.codes());
    subScales = places(layout == null ? List.of() : layout.subScales());
    subBiases = places(layout == null ? List.of() : layout.subBiases());
    scales = subScales.length > 0 ? new float[ROWS] : blockScales;
    biases = subBiases.length > 0 ? new float[ROWS] : blockBiases;
    words = new int[Math.max(halves.length, (format.blockBytes() / 4 + 2) * ROWS)];
  }

  /** Writes some columns of a panel to {@code tile[column][row]}. */
  void decode(long panel, int first, int count, float[] tile) {
    long start = panel + ROWS * format.bytes(first);
    if (layout != null) {
      for (int i = 0; i < count; i += BlockLayout.SUB_BLOCK) {
        int inBlock = (first + i) % format.blockWeights();
        if (i == 0 || inBlock == 0) loadBlock(layout, panel + ROWS * format.bytes(first + i));
        scaleRows(inBlock / BlockLayout.SUB_BLOCK);
        for (int k = 0; k < BlockLayout.SUB_BLOCK; k += 4)
          decodeWord(layout.levels(), inBlock + k, tile, (i + k) * ROWS);
      }
    } else if (format == WeightFormat.F32) {
      MemorySegment.copy(ALL, JAVA_FLOAT_UNALIGNED, start, tile, 0, count * ROWS);
    } else if (format == WeightFormat.F16) {
      MemorySegment.copy(ALL, JAVA_SHORT_UNALIGNED, start, halves, 0, count * ROWS);
      for (int i = 0; i < count * ROWS; i++) tile[i] = Float.float16ToFloat(halves[i]);
    } else {
      decodeBf16(start, count, tile);
    }
  }

  private static void decodeBf16(long start, int count, float[] tile) {
    for (int pair = 0; pair < count / 2; pair++) {
      for (int row = 0; row < ROWS; row += LANES) {
        IntVector both =
            IntVector.fromMemorySegment(
                INTS, ALL, start + 4L * (pair * ROWS + row), VectorProducts.ORDER);
        both.lanewise(LSHL, 16).reinterpretAsFloats().intoArray(tile, 2 * pair * ROWS + row);
        both.and(0xffff0000).reinterpretAsFloats().intoArray(tile, (2 * pair + 1) * ROWS + row);
      }
    }
  }

  // The 4-byte units come first among the words, then the narrow ones.
  private void loadBlock(BlockLayout block, long at) {
    int narrowUnits = (panels.narrowEnd() - panels.narrowStart()) / panels.narrowSize();
    int wide = wideUnits() * ROWS;
    long narrow = at + (long) panels.narrowStart() * ROWS;
    MemorySegment.copy(
        ALL,
        JAVA_INT_UNALIGNED,
        panels.narrowStart() == 0 ? at + (long) panels.narrowEnd() * ROWS : at,
        words,
        0,
        wide);
    if (block.scaleType() == BlockLayout.ScaleType.EXPONENT) {
      for (int row = 0; row < ROWS; row++)
        blockScales[row] = Math.scalb(1f, (ALL.get(JAVA_BYTE, narrow + row) & 0xff) - 128);
      return;
    }
    MemorySegment.copy(ALL, JAVA_SHORT_UNALIGNED, narrow, halves, 0, narrowUnits * ROWS);
    if (block.scaleType() == BlockLayout.ScaleType.F16) {
      for (int row = 0; row < ROWS; row++) blockScales[row] = Float.float16ToFloat(halves[row]);
    } else {
      for (int row = 0; row < ROWS; row++) blockScales[row] = Halves.fromBf16(halves[row]);
    }
    if (block.biasAt() >= 0) {
      for (int row = 0; row < ROWS; row++)
        blockBiases[row] =
            Float.float16ToFloat(halves[ROWS + row]) * (subBiases.length > 0 ? -1 : 1);
    } else if (narrowUnits == 2) {
      for (int row = 0; row < ROWS; row++) words[wide + ROWS + row] = halves[ROWS + row];
    }
  }

  private void scaleRows(int part) {
    if (subScales.length > 0) expand(subScales[part], blockScales, ZEROS, scales, 0);
    if (subBiases.length > 0) expand(subBiases[part], blockBiases, ZEROS, biases, 0);
  }

  // Four neighbouring weights have their codes in the four bytes of one word.
  private void decodeWord(int[] levels, int first, float[] tile, int at) {
    Place code = codes[first];
    if (levels.length > 0) {
      for (int k = 0; k < 4; k++) lookUp(levels, codes[first + k], tile, at + k * ROWS);
    } else if (code.highMask != 0 && codes[first + 1].highShift != code.highShift + 8) {
      for (int k = 0; k < 4; k++) expand(codes[first + k], scales, biases, tile, at + k * ROWS);
    } else {
      joinBytes(code);
      expandBytes(0x1p23f + code.offset, tile, at);
    }
  }

  private void joinBytes(Place code) {
    for (int row = 0; row < ROWS; row += LANES) {
      IntVector low =
          IntVector.fromArray(INTS, words, code.low + row)
              .lanewise(LSHR, code.lowShift)
              .and(code.lowMask * EACH_BYTE);
      IntVector high =
          IntVector.fromArray(INTS, words, code.high + row)
              .lanewise(LSHR, code.highShift)
              .and(code.highMask * EACH_BYTE);
      low.or(high.lanewise(LSHL, code.lowWidth))
          .lanewise(XOR, code.flip * EACH_BYTE)
          .intoArray(bytes, row);
    }
  }

  private void expandBytes(float zero, float[] tile, int at) {
    for (int row = 0; row < ROWS; row += LANES) {
      IntVector four = IntVector.fromArray(INTS, bytes, row);
      FloatVector scale = FloatVector.fromArray(FLOATS, scales, row);
      FloatVector bias = FloatVector.fromArray(FLOATS, biases, row);
      for (int k = 0; k < 4; k++) {
        four.lanewise(LSHR, 8 * k)
            .and(0xff)
            .or(TWO_TO_THE_23)
            .reinterpretAsFloats()
            .sub(zero)
            .fma(scale, bias)
            .intoArray(tile, at + k * ROWS + row);
      }
    }
  }

  private void lookUp(int[] table, Place code, float[] tile, int at) {
    for (int row = 0; row < ROWS; row++)
      tile[at + row] = table[words[code.low + row] >>> code.lowShift & code.lowMask] * scales[row];
  }

  // out = code * factor + term, for each row. Vectors stay within one small method, or the JIT
  // would box them. A code set into the bits of 2^23 is a float without a conversion.
  private void expand(Place code, float[] factors, float[] terms, float[] out, int at) {
    for (int row = 0; row < ROWS; row += LANES) {
      IntVector low =
          IntVector.fromArray(INTS, words, code.low + row)
              .lanewise(LSHR, code.lowShift)
              .and(code.lowMask);
      IntVector high =
          IntVector.fromArray(INTS, words, code.high + row)
              .lanewise(LSHR, code.highShift)
              .and(code.highMask);
      low.or(high.lanewise(LSHL, code.lowWidth))
          .lanewise(XOR, TWO_TO_THE_23 | code.flip)
          .reinterpretAsFloats()
          .sub(0x1p23f + code.offset)
          .fma(
              FloatVector.fromArray(FLOATS, factors, row),
              FloatVector.fromArray(FLOATS, terms, row))
          .intoArray(out, at + row);
    }
  }

  private Place[] places(List<BlockLayout.Code> list) {
    return list.stream()
        .map(
            code ->
                new Place(
                    word(code.low()),
                    shift(code.low()),
                    (1 << code.low().width()) - 1,
                    word(code.high()),
                    shift(code.high()),
                    (1 << code.high().width()) - 1,
                    code.low().width(),
                    code.flip(),
                    code.offset()))
        .toArray(Place[]::new);
  }

  private int wideUnits() {
    return (format.blockBytes() - panels.narrowEnd() + panels.narrowStart()) / 4;
  }

  private int word(BlockLayout.Bits bits) {
    int at = bits.at();
    if (panels.unitSize(at) < 4) return (wideUnits() + (at - panels.narrowStart()) / 2) * ROWS;
    return (at >= panels.narrowEnd() ? at - panels.narrowEnd() : at) / 4 * ROWS;
  }

  private int shift(BlockLayout.Bits bits) {
    return (bits.at() - panels.unitStart(bits.at())) * 8 + bits.shift();
  }
}
