package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Metadata;
import dev.adder.tensor.Halves;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Joins the codes, scales and zero points in which AWQ, GPTQ and compressed-tensors store a matrix.
 * It becomes one of a format that has the same values: Q4_0, Q5_0 for four bits with zero points,
 * and Q8_0 or W8_G32 for eight.
 */
final class IntegerMatrices {
  private static final int BLOCK = 32;
  private static final Pattern NAMES =
      Pattern.compile("(?s).*\\.(qweight|qzeros|g_idx|weight(_packed|_shape|_zero_point|_g_idx)?)");
  // Which nibble of AWQ's words holds each of eight outputs.
  private static final int[] AWQ_NIBBLES = {0, 4, 1, 5, 2, 6, 3, 7};

  /** A tensor of integers, as 32-bit words or as bytes. */
  private record Part(
      ByteReader file, String name, String type, List<Long> shape, MemorySegment bytes) {
    int word(long index) {
      return bytes.getAtIndex(JAVA_INT_UNALIGNED, index);
    }

    int side(int which) {
      if (shape.size() != 2 || shape.get(which) < 1 || shape.get(which) > 1 << 24)
        throw misshapen();
      return shape.get(which).intValue();
    }

    Part checked(long lines, long columns) {
      if (side(0) != lines
          || side(1) != columns
          || bytes.byteSize() != lines * columns * (type.equals("I8") ? 1 : 4)) throw misshapen();
      return this;
    }

    AdderException misshapen() {
      return file.corrupt("the shape of " + name + " does not fit its matrix");
    }
  }

  /** Gives a number that is stored for a row, and a column or a group of columns. */
  private interface Numbers {
    int at(int row, int column);
  }

  private final Map<String, Part> parts = new LinkedHashMap<>();

  static boolean takes(String name, String type) {
    return (type.equals("I32")
            || type.equals("I8")
            || type.equals("I64") && name.endsWith("_shape"))
        && NAMES.matcher(name).matches();
  }

  void add(ByteReader file, String name, String type, List<Long> shape, MemorySegment bytes) {
    parts.put(name, new Part(file, name, type, shape, bytes));
  }

  void joinInto(TensorTable table, Metadata config) {
    Metadata method = config.object("quantization_config");
    for (Part codes : List.copyOf(parts.values())) {
      String stem = codes.name.substring(0, codes.name.lastIndexOf('.') + 1);
      boolean isTransposed = codes.name.endsWith(".qweight");
      if (!isTransposed
          && !codes.name.endsWith(".weight_packed")
          && !codes.name.endsWith(".weight")) continue;
      Optional<Tensor> scales = table.remove(stem + (isTransposed ? "scales" : "weight_scale"));
      if (scales.isEmpty() || !method.has("quant_method")) continue;
      parts.remove(codes.name);
      table.add(
          codes.file,
          isTransposed
              ? ofAwqOrGptq(stem, codes, scales.get(), method)
              : ofCompressedTensors(stem, codes, scales.get(), method));
    }
    parts.values().forEach(part -> table.addUnreadable(part.file, part.name, part.type));
  }

  private Tensor ofAwqOrGptq(String stem, Part codes, Tensor scales, Metadata method) {
    String kind = method.text("quant_method").toLowerCase(Locale.ROOT);
    String packing =
        method
            .text(kind.equals("awq") ? "version" : "checkpoint_format", method.text("format", ""))
            .toLowerCase(Locale.ROOT);
    int bits = method.integer("bits", 1, 16);
    if (!(kind + " " + packing).matches("awq (gemm)?|gptq (gptq|gptq_v2)?")
        || !codes.type.equals("I32"))
      throw unsupported(codes, "the packing " + kind + " " + packing);
    if (bits != 4 && (bits != 8 || kind.equals("awq"))) throw unsupported(codes, bits + " bits");
    int each = 32 / bits;
    int mask = (1 << bits) - 1;
    int rows = scales.columns();
    long line = rows / each;
    Part zeros = parts.remove(stem + "qzeros");
    if (zeros == null || !zeros.type.equals("I32") || rows % each != 0) throw codes.misshapen();
    zeros.checked(scales.rows(), line);
    if (kind.equals("awq")) {
      Function<Part, Numbers> nibbles =
          part -> (row, at) -> part.word(at * line + row / 8) >> 4 * AWQ_NIBBLES[row % 8] & 15;
      return matrix(
          stem,
          codes.checked(codes.side(0), line),
          codes.side(0),
          scales.transposed(),
          bits,
          nibbles.apply(codes),
          nibbles.apply(zeros),
          false);
    }
    int columns = each * codes.checked(codes.side(0), rows).side(0);
    checkOrder(parts.remove(stem + "g_idx"), columns, scales.rows());
    // The first version stores each zero point less one.
    int less = packing.equals("gptq_v2") ? 0 : 1;
    return matrix(
        stem,
        codes,
        columns,
        scales.transposed(),
        bits,
        (row, column) ->
            codes.word((long) (column / each) * rows + row) >> column % each * bits & mask,
        (row, group) -> (zeros.word(group * line + row / each) >> row % each * bits) + less & mask,
        method.flag("sym", true));
  }

  private Tensor ofCompressedTensors(String stem, Part codes, Tensor scales, Metadata method) {
    int rows = codes.side(0);
    if (scales.rows() != rows) throw unsupported(codes, "scales that span several rows");
    Part zeros = parts.remove(stem + "weight_zero_point");
    Part shape = parts.remove(stem + "weight_shape");
    if (codes.type.equals("I8")) {
      int columns = codes.checked(rows, codes.side(1)).side(1);
      if (zeros != null) zeros.checked(rows, scales.columns());
      return matrix(
          stem,
          codes,
          columns,
          scales,
          8,
          (row, column) -> codes.bytes.get(JAVA_BYTE, (long) row * columns + column),
          (row, group) ->
              zeros == null ? 0 : zeros.bytes.get(JAVA_BYTE, (long) row * scales.columns() + group),
          true);
    }
    long line = codes.checked(rows, codes.side(1)).side(1);
    if (shape == null || shape.bytes.byteSize() != (shape.type.equals("I64") ? 16 : 8))
      throw codes.misshapen();
    int columns = shape.word(shape.bytes.byteSize() / 8);
    int bits = columns == 8 * line ? 4 : columns == 4 * line ? 8 : 0;
    if (bits == 0 || !method.text("quant_method").equals("compressed-tensors"))
      throw unsupported(codes, "this packing");
    int each = 32 / bits;
    int mask = (1 << bits) - 1;
    checkOrder(parts.remove(stem + "weight_g_idx"), columns, scales.columns());
    if (zeros != null
        && !zeros.checked(Math.ceilDiv(rows, each), scales.columns()).type.equals("I32"))
      throw zeros.misshapen();
    return matrix(
        stem,
        codes,
        columns,
        scales,
        bits,
        (row, column) -> codes.word(row * line + column / each) >> column % each * bits & mask,
        (row, group) ->
            zeros == null
                ? 1 << bits - 1
                : zeros.word((long) (row / each) * scales.columns() + group) >> row % each * bits
                    & mask,
        zeros == null);
  }

  private static void checkOrder(@Nullable Part groups, int columns, int count) {
    if (groups == null) return;
    if (groups.bytes.byteSize() != 4L * columns) throw groups.misshapen();
    for (int column = 0; column < columns; column++) {
      if (groups.word(column) != (long) column * count / columns)
        throw unsupported(groups, "columns that are grouped in activation order (desc_act)");
    }
  }

  private static Tensor matrix(
      String stem,
      Part part,
      int columns,
      Tensor scales,
      int bits,
      Numbers codes,
      Numbers zeros,
      boolean isSymmetric) {
    if (scales.columns() < 1 || columns % ((long) BLOCK * scales.columns()) != 0)
      throw unsupported(part, "groups that are no multiple of " + BLOCK);
    if (scales.format() != WeightFormat.F16 && scales.format() != WeightFormat.BF16)
      throw unsupported(part, "scales in " + scales.format());
    if (bits == 8 && !isSymmetric) throw unsupported(part, "eight bits with zero points");
    WeightFormat format =
        bits == 4
            ? isSymmetric ? WeightFormat.Q4_0 : WeightFormat.Q5_0
            : scales.format() == WeightFormat.BF16 ? WeightFormat.W8_G32 : WeightFormat.Q8_0;
    return new Tensor(
        stem + "weight",
        format,
        scales.rows(),
        columns,
        new Joined(part, format, columns, scales, codes, zeros));
  }

  private static AdderException unsupported(Part part, String what) {
    return Status.UNSUPPORTED.error(
        "%s is quantised with %s, which Adder does not read. Use the original model, or a GGUF of"
            + " it.",
        part.file.file(), what);
  }

  private record Joined(
      Part part, WeightFormat format, int columns, Tensor scales, Numbers codes, Numbers zeros)
      implements RowSource {
    @Override
    public MemorySegment read(int first, int count, MemorySegment scratch) {
      var decoder = new RowDecoder(scales);
      float[] own = new float[scales.columns()];
      byte[] bytes = new byte[(int) format.bytes(columns)];
      int[] levels = new int[BLOCK];
      int width = columns / own.length;
      for (int row = first; row < first + count; row++) {
        decoder.decode(row, own);
        for (int column = 0; column < columns; column += BLOCK) {
          int zero = zeros.at(row, column / width);
          for (int i = 0; i < BLOCK; i++) levels[i] = codes.at(row, column + i) - zero;
          write(own[column / width], levels, bytes, (int) format.bytes(column));
        }
        MemorySegment.copy(
            bytes, 0, scratch, JAVA_BYTE, (long) (row - first) * bytes.length, bytes.length);
      }
      return scratch.asSlice(0, (long) count * bytes.length);
    }

    private void write(float scale, int[] levels, byte[] to, int at) {
      short half = format == WeightFormat.W8_G32 ? Halves.toBf16(scale) : Halves.toF16(scale);
      to[at] = (byte) half;
      to[at + 1] = (byte) (half >> 8);
      int offset = format == WeightFormat.Q4_0 ? 8 : format == WeightFormat.Q5_0 ? 16 : 128;
      int all = 0;
      int fifths = 0;
      for (int i = 0; i < BLOCK; i++) {
        all |= levels[i] += offset;
        fifths |= (levels[i] >> 4 & 1) << i;
      }
      if (all < 0 || all >= 2 * offset)
        throw part.file.corrupt(
            part.name + " has zero points, though its configuration calls it symmetric");
      int end = at + format.blockBytes();
      for (int i = 0; offset == 128 && i < BLOCK; i++)
        to[at + 2 + i] = (byte) (format == WeightFormat.Q8_0 ? levels[i] - offset : levels[i]);
      for (int i = 0; offset < 128 && i < 16; i++)
        to[end - 16 + i] = (byte) (levels[i] & 15 | levels[i + 16] << 4);
      for (int i = 0; offset == 16 && i < 4; i++) to[at + 2 + i] = (byte) (fifths >> 8 * i);
    }

    @Override
    public void release(int first, int count) {
      if (count == scales.rows())
        RowSource.contiguous(part.bytes, part.bytes.byteSize()).release(0, 1);
    }
  }
}
