package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static dev.adder.backend.cpu.VectorProducts.FLOATS;
import static dev.adder.backend.cpu.VectorProducts.INTS;
import static dev.adder.backend.cpu.VectorProducts.LANES;
import static dev.adder.backend.cpu.VectorProducts.ORDER;
import static dev.adder.backend.cpu.VectorScales.SPAN;
import static dev.adder.tensor.BlockLayout.SUB_BLOCK;
import static jdk.incubator.vector.VectorOperators.B2F;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.XOR;

import jdk.incubator.vector.ByteVector;
import jdk.incubator.vector.FloatVector;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.VectorSpecies;

/**
 * A span's codes as floats, for several tokens to share. Their products are integers that FP32
 * holds exactly, and so equal those of {@link VectorShortDots}. It serves one thread.
 */
final class VectorCodeTile {
  /** The floats between the products of one token and the next. */
  static final int TOKEN_DOTS = SPAN / SUB_BLOCK * ROWS;

  private static final VectorSpecies<Byte> BYTES =
      LANES > 8 ? ByteVector.SPECIES_128 : ByteVector.SPECIES_64;
  private static final int SLICES = ROWS / LANES;

  private final PackedCode[] codes;
  private final float[] levels = new float[32];
  private final boolean looksUp;
  private final int runMask;
  // As [pair of vectors][column][row], so that a pair's products read one stretch.
  private final float[] tile = new float[SPAN * ROWS];
  private final float[] x = new float[4 * SPAN];

  VectorCodeTile(PackedCode[] codes, int[] levels, int runColumns) {
    this.codes = codes;
    looksUp = levels.length > 0;
    for (int i = 0; i < levels.length; i++) this.levels[i] = levels[i];
    runMask = runColumns - 1;
  }

  static int place(int column, int row) {
    return (row & -2 * LANES) * SPAN + column * 2 * LANES + (row & LANES);
  }

  void decode(long span, IndexedSpan indexed) {
    indexed.levels(span, tile);
  }

  void decode(long span, int columns) {
    int width = codes[0].lowWidth();
    int flip = codes[0].flip();
    int offset = codes[0].offset();
    for (int i = 0; i < columns * SLICES; i++) {
      PackedCode code = codes[i / SLICES];
      int row = i % SLICES * LANES;
      IntVector low = IntVector.fromMemorySegment(INTS, ALL, span + code.low() + 4L * row, ORDER);
      IntVector high = IntVector.fromMemorySegment(INTS, ALL, span + code.high() + 4L * row, ORDER);
      low = low.lanewise(LSHR, code.lowShift()).and(code.lowMask());
      high = high.lanewise(LSHR, code.highShift()).and(code.highMask()).lanewise(LSHL, width);
      low.or(high)
          .lanewise(XOR, flip)
          .sub(offset)
          .convert(I2F, 0)
          .reinterpretAsFloats()
          .intoArray(tile, place(i / SLICES, row));
    }
    if (looksUp) lookUp();
  }

  // Past a short span's end the tile holds levels, which only wrap round as indices.
  private void lookUp() {
    if (2 * LANES < 16) {
      for (int i = 0; i < tile.length; i++) tile[i] = levels[(int) tile[i] & 15];
      return;
    }
    FloatVector first = FloatVector.fromArray(FLOATS, levels, 0);
    FloatVector second = FloatVector.fromArray(FLOATS, levels, LANES);
    for (int i = 0; i < tile.length; i += LANES)
      FloatVector.fromArray(FLOATS, tile, i).selectFrom(first, second).intoArray(tile, i);
  }

  /** Takes one of up to four tokens' inputs. */
  void take(int token, long input, int columns) {
    for (int column = 0; column < columns; column += LANES) {
      ByteVector.fromMemorySegment(
              BYTES,
              ALL,
              input + (column >> 5) * 4L * RoundedInput.GROUP_WORDS + (column & 31),
              ORDER)
          .convertShape(B2F, FLOATS, 0)
          .reinterpretAsFloats()
          .intoArray(x, token * SPAN + column);
    }
  }

  /** Writes the product of each run of columns to {@code dots[token][its last sixteen][row]}. */
  void multiply(int columns, int row, float[] dots) {
    int first = place(0, row);
    FloatVector low0 = FloatVector.zero(FLOATS);
    FloatVector high0 = low0;
    FloatVector low1 = low0;
    FloatVector high1 = low0;
    FloatVector low2 = low0;
    FloatVector high2 = low0;
    FloatVector low3 = low0;
    FloatVector high3 = low0;
    for (int i = 0; i < columns; i++) {
      FloatVector low = FloatVector.fromArray(FLOATS, tile, first + 2 * LANES * i);
      FloatVector high = FloatVector.fromArray(FLOATS, tile, first + 2 * LANES * i + LANES);
      FloatVector input = FloatVector.broadcast(FLOATS, x[i]);
      low0 = low.fma(input, low0);
      high0 = high.fma(input, high0);
      input = FloatVector.broadcast(FLOATS, x[SPAN + i]);
      low1 = low.fma(input, low1);
      high1 = high.fma(input, high1);
      input = FloatVector.broadcast(FLOATS, x[2 * SPAN + i]);
      low2 = low.fma(input, low2);
      high2 = high.fma(input, high2);
      input = FloatVector.broadcast(FLOATS, x[3 * SPAN + i]);
      low3 = low.fma(input, low3);
      high3 = high.fma(input, high3);
      if ((i & runMask) < runMask) continue;
      int at = i / SUB_BLOCK * ROWS + row;
      low0.intoArray(dots, at);
      high0.intoArray(dots, at + LANES);
      low1.intoArray(dots, at + TOKEN_DOTS);
      high1.intoArray(dots, at + TOKEN_DOTS + LANES);
      low2.intoArray(dots, at + 2 * TOKEN_DOTS);
      high2.intoArray(dots, at + 2 * TOKEN_DOTS + LANES);
      low3.intoArray(dots, at + 3 * TOKEN_DOTS);
      high3.intoArray(dots, at + 3 * TOKEN_DOTS + LANES);
      low0 = high0 = low1 = high1 = low2 = high2 = low3 = high3 = FloatVector.zero(FLOATS);
    }
  }
}
