package dev.adder.quantise;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.adder.quantise.Group.Grid;
import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.Fp8;
import dev.adder.tensor.Halves;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Rounds a matrix to another format as its rows are read. It is quickest for {@link #ROWS} at a
 * time.
 */
public record Rounding(Tensor original, WeightFormat format, Feedback feedback)
    implements RowSource {
  static final int ROWS = 512;
  // Columns are rounded a stretch at a time, which stays in the cache; it is whole blocks of any
  // format.
  private static final int STRETCH = 256;

  static Tensor apply(Tensor tensor, WeightFormat format, Feedback feedback) {
    return format == tensor.format()
        ? tensor
        : new Tensor(
            tensor.name(),
            format,
            tensor.rows(),
            tensor.columns(),
            new Rounding(tensor, format, feedback));
  }

  public static Tensor apply(Tensor tensor, WeightFormat format) {
    return apply(tensor, format, Feedback.none(tensor.columns(), 1));
  }

  @Override
  public MemorySegment read(int first, int count, MemorySegment scratch) {
    long rowBytes = format.bytes(original.columns());
    for (int done = 0; done < count; done += ROWS) {
      try (Arena arena = Arena.ofConfined()) {
        Tensor piece = original.piece(first + done, Math.min(ROWS, count - done), arena);
        MemorySegment out = scratch.asSlice(done * rowBytes);
        int stretch = Math.max(STRETCH, feedback.span());
        if (!format.hasIntegerLevels()) narrow(piece, out);
        for (int from = 0; format.hasIntegerLevels() && from < piece.columns(); from += stretch) {
          float[][] x = columnsOf(piece, from, Math.min(stretch, piece.columns() - from));
          byte[] blocks = format.hasCodebook() ? index(x, from) : quantise(x, from);
          int length = blocks.length / piece.rows();
          for (int row = 0; row < piece.rows(); row++)
            MemorySegment.copy(
                blocks, row * length, out, JAVA_BYTE, row * rowBytes + format.bytes(from), length);
        }
      }
    }
    return scratch.asSlice(0, count * rowBytes);
  }

  @Override
  public void release(int first, int count) {
    original.source().release(first, count);
  }

  private void narrow(Tensor piece, MemorySegment out) {
    var decoder = new RowDecoder(piece);
    float[] values = new float[piece.columns()];
    short[] halves = new short[values.length];
    for (int row = 0; row < piece.rows(); row++) {
      decoder.decode(row, values);
      long at = row * format.bytes(values.length);
      if (format == WeightFormat.FP8) {
        Fp8.encodeRow(values, out.asSlice(at));
        continue;
      }
      if (format == WeightFormat.F32) {
        MemorySegment.copy(values, 0, out, JAVA_FLOAT_UNALIGNED, at, values.length);
        continue;
      }
      for (int i = 0; i < values.length; i++)
        halves[i] = format == WeightFormat.F16 ? Halves.toF16(values[i]) : Halves.toBf16(values[i]);
      MemorySegment.copy(halves, 0, out, JAVA_SHORT_UNALIGNED, at, halves.length);
    }
  }

  private byte[] index(float[][] x, int from) {
    Feedback byUnits = feedback.byUnits();
    float[] importance = Arrays.copyOfRange(byUnits.importance(), from, from + x.length);
    return new IndexedRounding(format, x, importance).round(byUnits, from);
  }

  private byte[] quantise(float[][] x, int from) {
    BlockLayout layout = BlockLayout.of(format);
    var levels = new Levels(format);
    int rows = x[0].length;
    float[] importance = Arrays.copyOfRange(feedback.importance(), from, from + x.length);
    int block = format.blockWeights();
    int width = layout.groupWeights();
    int[][][] bytes = new int[x.length / block][format.blockBytes()][rows];
    var grids = new ArrayList<Grid>();
    for (int first = 0; first < x.length; first += block) {
      var groups = new ArrayList<Group>();
      for (int at = first; at < first + block; at += width)
        groups.add(new Group(x, importance, at, at + width, levels));
      grids.addAll(new BlockScales(layout, bytes[first / block]).choose(groups));
    }
    List<float[]> inverses = grids.stream().map(grid -> Lanes.inverses(grid.scale())).toList();
    float[][] errors = new float[x.length][];
    float[] level = new float[rows];
    for (int place = 0; place < x.length; place++) {
      int column = feedback.order()[from + place] - from;
      float[] shares = feedback.shares()[from + place];
      Grid grid = grids.get(column / width);
      System.arraycopy(x[column], 0, level, 0, level.length);
      Lanes.addScaled(level, errors, shares, shares.length);
      levels.nearest(level, grid.bias(), inverses.get(column / width), level);
      Lanes.errors(x[column], level, grid.scale(), grid.bias(), x[column]);
      errors[shares.length] = x[column];
      levels.toCodes(level);
      Lanes.store(layout.codes().get(column % block), level, bytes[column / block]);
    }
    return rowByRow(bytes);
  }

  private static float[][] columnsOf(Tensor piece, int from, int width) {
    WeightFormat stored = piece.format();
    var decoder =
        new RowDecoder(
            new Tensor(
                piece.name(),
                stored,
                piece.rows(),
                width,
                (row, _, scratch) ->
                    piece
                        .source()
                        .read(row, 1, scratch)
                        .asSlice(stored.bytes(from), stored.bytes(width))));
    float[][] x = new float[width][piece.rows()];
    float[][] rows = new float[8][width];
    int row = 0;
    for (; row + rows.length <= piece.rows(); row += rows.length) {
      for (int i = 0; i < rows.length; i++) decoder.decode(row + i, rows[i]);
      Lanes.transposeEight(rows, x, row);
    }
    for (; row < piece.rows(); row++) {
      decoder.decode(row, rows[0]);
      for (int column = 0; column < width; column++) x[column][row] = rows[0][column];
    }
    return x;
  }

  private byte[] rowByRow(int[][][] blocks) {
    int size = format.blockBytes();
    int length = blocks.length * size;
    int rows = blocks[0][0].length;
    byte[] all = new byte[rows * length];
    for (int at = 0; at < length; at++) {
      int[] bytes = blocks[at / size][at % size];
      for (int row = 0; row < rows; row++) all[row * length + at] = (byte) bytes[row];
    }
    return all;
  }
}
