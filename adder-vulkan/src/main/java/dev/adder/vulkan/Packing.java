package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.backend.Struct;
import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.Codebook;
import dev.adder.tensor.IndexedLayout;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A weight format as formats.slang and pack.slang see it, worked out from its block's layout.
 *
 * @param constants the kernels' constants from 1 to 11
 */
record Packing(WeightFormat format, int lowBits, int highBits, List<Integer> constants) {
  static final int PANEL = 8;
  static final int UNIT = 32;
  static final int TABLE_BYTES = 2048;

  private static final int FP8_CODES = 2;
  private static final int INDEXED = 4;
  private static final int SIGNS = 64;
  private static final int SCALE_PARTS = 96;
  private static final int SUB_SCALES = 256;
  private static final int SUB_BIASES = 272;

  static Packing of(WeightFormat format) {
    if (!format.isQuantised()) {
      int bits = 8 * format.blockBytes();
      return new Packing(
          format,
          bits,
          0,
          List.of(bits, 0, format == WeightFormat.BF16 ? 1 : 0, 1, 0, 0, 0, 0, 0, 0, 0));
    }
    // Its scale takes the room of a scale and a bias.
    if (format == WeightFormat.FP8)
      return new Packing(
          format,
          8,
          0,
          List.of(8, 0, FP8_CODES, format.blockWeights() / UNIT, 1, 0, 0, 0, 0, 0, 0));
    if (format.hasCodebook()) return indexed(format);
    BlockLayout layout = BlockLayout.of(format);
    BlockLayout.Code code = layout.codes().getFirst();
    int low = code.low().width();
    int fine =
        layout.subScales().isEmpty()
            ? 0
            : layout.subBiases().isEmpty() ? 1 : layout.groupWeights() == UNIT ? 2 : 3;
    var constants =
        new ArrayList<>(
            List.of(
                low,
                code.high().width(),
                layout.scaleType() == BlockLayout.ScaleType.F16 ? 0 : 1,
                format.blockWeights() / UNIT,
                layout.biasAt() < 0 ? 0 : 1,
                fine,
                low == 8 ? 0 : code.offset()));
    int[] levels = new int[4];
    for (int i = 0; i < layout.levels().length; i++)
      levels[i / 4] |= (layout.levels()[i] & 0xff) << i % 4 * 8;
    IntStream.of(levels).forEach(constants::add);
    return new Packing(format, low, code.high().width(), List.copyOf(constants));
  }

  private static Packing indexed(WeightFormat format) {
    IndexedLayout layout = IndexedLayout.of(format);
    Codebook book = layout.codebook();
    int high = book.width() == 4 ? 1 : 0;
    return new Packing(
        format,
        2,
        high,
        List.of(
            2,
            high,
            0,
            IndexedLayout.WEIGHTS / UNIT,
            0,
            INDEXED,
            book.hasSigns() ? 0 : Codebooks.RAISED_BY,
            0,
            Codebooks.offset(book),
            Float.floatToIntBits(layout.unit()),
            0));
  }

  Command.Kernel kernel(String name, int... more) {
    return new Command.Kernel(
        name, Stream.concat(constants.stream(), IntStream.of(more).boxed()).toList());
  }

  long panelBytes(int units) {
    long codes = 4L * (lowBits + highBits) * units * PANEL;
    if (!format.isQuantised()) return codes;
    if (format.hasCodebook()) return codes + PANEL * (2L * units + units / 4);
    BlockLayout layout = BlockLayout.of(format);
    long blocks = (long) units * UNIT / format.blockWeights();
    return codes
        + PANEL
            * ((layout.subScales().isEmpty() ? 0 : 2L * units)
                + (biasAt(layout) < 0 ? 2 : 4) * blocks);
  }

  /** Writes where a block keeps each number, and adds the rest of its description to a job. */
  void describe(MemorySegment table, Struct.Value job) {
    if (!format.isQuantised()) return;
    if (format.hasCodebook()) {
      IndexedLayout layout = IndexedLayout.of(format);
      write(layout.indices(), table, 0);
      write(layout.signs(), table, SIGNS);
      write(layout.subScales(), table, SUB_SCALES);
      for (int i = 0; i < 4; i++)
        table.setAtIndex(
            JAVA_INT,
            SCALE_PARTS + i,
            i < layout.scale().size() ? place(layout.scale().get(i)) : 0);
      return;
    }
    BlockLayout layout = BlockLayout.of(format);
    write(layout.codes(), table, 0);
    write(layout.subScales(), table, SUB_SCALES);
    write(layout.subBiases(), table, SUB_BIASES);
    BlockLayout.Code code = layout.codes().getFirst();
    BlockLayout.Code sub = layout.subScales().isEmpty() ? code : layout.subScales().getFirst();
    // Codes of eight bits become signed bytes.
    job.set("flip", lowBits == 8 ? code.flip() ^ code.offset() : code.flip())
        .set("subFlip", sub.flip())
        .set("subOffset", sub.offset())
        .set("scaleAt", layout.scaleAt())
        .set("biasAt", biasAt(layout))
        .set("exponentScale", layout.scaleType() == BlockLayout.ScaleType.EXPONENT);
  }

  private int biasAt(BlockLayout layout) {
    return format == WeightFormat.FP8 ? layout.scaleAt() + 2 : layout.biasAt();
  }

  private static void write(List<BlockLayout.Code> codes, MemorySegment table, long first) {
    for (int i = 0; i < codes.size(); i++)
      table.setAtIndex(
          JAVA_INT, first + i, place(codes.get(i).low()) | place(codes.get(i).high()) << 16);
  }

  private static int place(BlockLayout.Bits bits) {
    return bits.at() | bits.shift() << 8 | bits.width() << 12;
  }
}
