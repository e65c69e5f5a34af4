package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static dev.adder.backend.cpu.VectorCodeTile.TOKEN_DOTS;
import static dev.adder.backend.cpu.VectorProducts.FLOATS;
import static dev.adder.backend.cpu.VectorProducts.LANES;
import static dev.adder.backend.cpu.VectorProducts.ORDER;
import static dev.adder.backend.cpu.VectorScales.SPAN;
import static dev.adder.tensor.BlockLayout.SUB_BLOCK;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.IndexedLayout;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import jdk.incubator.vector.FloatVector;
import org.jspecify.annotations.Nullable;

/**
 * Quantised weights times 8-bit inputs on the Vector API, led by the format's {@link BlockLayout}.
 * Codes are multiplied exactly, and then scaled for each run of columns. It serves one thread.
 *
 * <p>The loops of these classes are long, and pass no vector to a helper: the JIT makes a short
 * loop cost more than its work, and boxes the vectors of a call that it does not inline.
 */
final class VectorQuantised {
  // Below this, a tile costs more than it saves.
  private static final int FEWEST_FOR_TILE = 6;

  /** Unpacks some columns of a span. */
  private interface Decoder {
    void decode(long span, int columns);
  }

  private final WeightFormat format;
  private final Decoder codes;
  private final Decoder groups;
  // These two are [group][row].
  private final float[] scales = new float[SPAN / SUB_BLOCK * ROWS];
  private final float[] biases = new float[scales.length];
  private final VectorCodeTile tile;
  private final @Nullable VectorShortDots shorts;
  private final int groupShift;
  private final int runColumns;
  private final int[][] inputs = new int[4][RoundedInput.word(SPAN)];
  private final float[] ofShorts = new float[TOKEN_DOTS];
  // A tile never writes the first sixteen of a run of 32, which so stay zero.
  private final float[] ofTile = new float[4 * TOKEN_DOTS];

  VectorQuantised(WeightFormat format) {
    this.format = format;
    int groupWeights =
        format.hasCodebook()
            ? IndexedLayout.of(format).groupWeights()
            : BlockLayout.of(format).groupWeights();
    groupShift = Integer.numberOfTrailingZeros(groupWeights);
    runColumns = Math.min(Panels.GROUP, groupWeights);
    if (format.hasCodebook()) {
      var indexed = new IndexedSpan(format);
      var own = new VectorCodeTile(new PackedCode[0], new int[0], runColumns);
      tile = own;
      codes = (span, _) -> own.decode(span, indexed);
      groups = (span, _) -> indexed.scales(span, scales);
      shorts = null;
      return;
    }
    BlockLayout layout = BlockLayout.of(format);
    List<BlockLayout.Code> block = layout.codes();
    PackedCode[] packed =
        IntStream.range(0, SPAN)
            .mapToObj(i -> PackedCode.of(format, i / block.size(), block.get(i % block.size())))
            .toArray(PackedCode[]::new);
    tile = new VectorCodeTile(packed, layout.levels(), runColumns);
    codes = tile::decode;
    groups = new VectorScales(format, scales, biases)::decode;
    boolean bytewise = packed[1].highShift() == packed[0].highShift() + 8;
    shorts = bytewise && layout.levels().length == 0 ? new VectorShortDots(packed) : null;
  }

  void multiply(long panel, int columns, long input, int tokens, long sums) {
    ALL.asSlice(sums, 4L * ROWS * tokens).fill((byte) 0);
    VectorShortDots few = tokens < FEWEST_FOR_TILE ? shorts : null;
    int step = few == null ? 4 : 1;
    for (int first = 0; first < columns; first += SPAN) {
      int count = Math.min(SPAN, columns - first);
      long span = panel + ROWS * format.bytes(first);
      if (few == null) codes.decode(span, count);
      for (int token = 0; token < tokens; token += step) {
        int width = Math.min(step, tokens - token);
        for (int i = 0; i < width; i++) {
          long own = RoundedInput.address(input, first, token + i, tokens);
          MemorySegment.copy(ALL, JAVA_INT_UNALIGNED, own, inputs[i], 0, inputs[i].length);
          if (few == null) tile.take(i, own, count);
        }
        if (few != null) few.multiply(span, count, inputs[0], ofShorts);
        for (int row = 0; few == null && row < ROWS; row += 2 * LANES)
          tile.multiply(count, row, ofTile);
        // The codes come first, since they read memory in order.
        if (token == 0) groups.decode(span, count);
        for (int i = 0; i < width; i++) {
          for (int row = 0; row < ROWS; row += 2 * LANES)
            addUp(
                few == null ? ofTile : ofShorts,
                i,
                few == null ? 0 : few.offset(),
                count,
                row,
                sums + 4L * ((token + i) * ROWS + row));
        }
      }
    }
  }

  private void addUp(float[] dots, int token, int offset, int columns, int row, long sums) {
    int[] input = inputs[token];
    boolean whole = runColumns == Panels.GROUP;
    FloatVector low = FloatVector.fromMemorySegment(FLOATS, ALL, sums, ORDER);
    FloatVector high = FloatVector.fromMemorySegment(FLOATS, ALL, sums + 4L * LANES, ORDER);
    for (int column = 0; column < columns; column += runColumns) {
      int own = (column >> 5) * RoundedInput.GROUP_WORDS;
      int all = input[own + RoundedInput.MINUS_SUM];
      int half = input[own + RoundedInput.MINUS_FIRST_SUM];
      int minusSum = whole ? all : (column & SUB_BLOCK) == 0 ? half : all - half;
      int at = token * TOKEN_DOTS + column * (ROWS / SUB_BLOCK) + row;
      FloatVector a = FloatVector.fromArray(FLOATS, dots, at).add((float) (offset * minusSum));
      FloatVector b =
          FloatVector.fromArray(FLOATS, dots, at + LANES).add((float) (offset * minusSum));
      if (whole) {
        a = a.add(FloatVector.fromArray(FLOATS, dots, at + ROWS));
        b = b.add(FloatVector.fromArray(FLOATS, dots, at + ROWS + LANES));
      }
      int group = (column >> groupShift) * ROWS + row;
      FloatVector total = FloatVector.broadcast(FLOATS, (float) -minusSum);
      FloatVector scale =
          FloatVector.broadcast(FLOATS, Float.intBitsToFloat(input[own + RoundedInput.SCALE]));
      FloatVector bias = FloatVector.fromArray(FLOATS, biases, group).mul(total);
      low = a.fma(FloatVector.fromArray(FLOATS, scales, group), bias).fma(scale, low);
      bias = FloatVector.fromArray(FLOATS, biases, group + LANES).mul(total);
      high = b.fma(FloatVector.fromArray(FLOATS, scales, group + LANES), bias).fma(scale, high);
    }
    low.intoMemorySegment(ALL, sums, ORDER);
    high.intoMemorySegment(ALL, sums + 4L * LANES, ORDER);
  }
}
