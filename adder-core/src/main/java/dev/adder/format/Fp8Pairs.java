package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.adder.io.ByteReader;
import dev.adder.tensor.Fp8;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.stream.LongStream;

/**
 * Joins each matrix of 8-bit floats with the tensor that scales it, NAME_scale or NAME_scale_inv.
 * That has one value for the whole matrix, for each row, or for each block.
 */
final class Fp8Pairs {
  static final String TYPE = "F8_E4M3";
  private static final int USUAL_BLOCK = 128;
  private static final int BLOCK = WeightFormat.FP8.blockWeights();
  private static final long EACH_BYTE = 0x0101010101010101L;

  private record Codes(ByteReader file, long[] shape, MemorySegment bytes) {}

  private final Map<String, Codes> matrices = new LinkedHashMap<>();

  void add(ByteReader file, String name, long[] shape, MemorySegment bytes) {
    matrices.put(name, new Codes(file, shape, bytes));
  }

  void joinInto(TensorTable table) {
    matrices.forEach(
        (name, codes) -> {
          Optional<Tensor> scales =
              table.remove(name + "_scale").or(() -> table.remove(name + "_scale_inv"));
          scales
              .flatMap(it -> join(name, codes, it))
              .ifPresentOrElse(
                  matrix -> table.add(codes.file, matrix),
                  () ->
                      table.addUnreadable(
                          codes.file,
                          name,
                          TYPE
                              + (scales.isEmpty()
                                  ? " with no scale"
                                  : " in runs that are no multiple of " + BLOCK)));
        });
  }

  private static Optional<Tensor> join(String name, Codes codes, Tensor stored) {
    long[] shape = codes.shape;
    if (LongStream.of(shape).anyMatch(size -> size < 1 || size > 1 << 24)
        || shape[0] * shape[1] != codes.bytes.byteSize())
      throw codes.file.corrupt("the shape and the size of " + name + " disagree");
    int rows = (int) shape[0];
    int columns = (int) shape[1];
    boolean isList = stored.rows() == 1 && stored.columns() == rows;
    Tensor scales = isList ? stored.transposed() : stored;
    int height = extent(rows, scales.rows());
    int width = extent(columns, scales.columns());
    if (height == 0 || width == 0) throw codes.file.corrupt(name + " and its scales disagree");
    if (columns % BLOCK != 0 || width % BLOCK != 0) return Optional.empty();
    return Optional.of(
        new Tensor(
            name,
            WeightFormat.FP8,
            rows,
            columns,
            new Joined(name, codes, columns, scales, height, width)));
  }

  // How much of a side each scale covers, or zero if that is not clear.
  private static int extent(int side, int scales) {
    if (scales > 1 && scales == Math.ceilDiv(side, USUAL_BLOCK)) return USUAL_BLOCK;
    return scales > 0 && side % scales == 0 ? side / scales : 0;
  }

  private record Joined(String name, Codes codes, int columns, Tensor scales, int height, int width)
      implements RowSource {
    @Override
    public MemorySegment read(int first, int count, MemorySegment scratch) {
      var decoder = new RowDecoder(scales);
      float[] own = new float[scales.columns()];
      long to = 0;
      long marks = 0;
      for (int row = first; row < first + count; row++) {
        if (row == first || row % height == 0) decoder.decode(row / height, own);
        for (int column = 0; column < columns; column += 8, to += 8) {
          if (column % BLOCK == 0) {
            scratch.set(JAVA_FLOAT_UNALIGNED, to, own[column / width]);
            to += Fp8.SCALE_BYTES;
          }
          long eight = codes.bytes.get(JAVA_LONG_UNALIGNED, (long) row * columns + column);
          scratch.set(JAVA_LONG_UNALIGNED, to, eight);
          // Only the code for NaN, whose lower bits are all set, carries into its top bit.
          marks |= (eight & 0x7f * EACH_BYTE) + EACH_BYTE;
        }
      }
      if ((marks & EACH_BYTE << 7) != 0) throw codes.file.corrupt(name + " holds NaN");
      return scratch.asSlice(0, to);
    }

    @Override
    public void release(int first, int count) {
      RowSource.contiguous(codes.bytes, columns).release(first, count);
    }
  }
}
