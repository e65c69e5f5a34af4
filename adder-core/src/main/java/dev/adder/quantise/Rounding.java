package dev.adder.quantise;

import java.util.ArrayList;
import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.Halves;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;
import java.util.List;
import java.lang.foreign.MemorySegment;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;

import dev.adder.quantise.Group.Grid;

/** Rounds a matrix to another format as its rows are read. It is quickest for {@link #ROWS} at a time. */
record Rounding(Tensor original, WeightFormat format, Feedback feedback) implements RowSource {
  static final int ROWS = 256;

  static Tensor apply(Tensor tensor, WeightFormat format, Feedback feedback) {
    return format == tensor.format() ? tensor : new Tensor(tensor.name(), format, tensor.rows(), tensor.columns(), new Rounding(tensor, format, feedback));
  }

  static Tensor apply(Tensor tensor, WeightFormat format) { return apply(tensor, format, Feedback.none(tensor.columns())); }

  @Override public MemorySegment read(int first, int count, MemorySegment scratch) {
    long rowBytes = format.bytes(original.columns());
    for (int done = 0; done < count; done += ROWS) {
      Tensor piece = original.piece(first + done, Math.min(ROWS, count - done));
      if (format.isQuantised()) quantise(piece, scratch.asSlice(done * rowBytes));
      else narrow(piece, scratch.asSlice(done * rowBytes));
    }
    return scratch.asSlice(0, count * rowBytes);
  }

  @Override public void release(int first, int count) { original.source().release(first, count); }

  private void narrow(Tensor piece, MemorySegment out) {
    var decoder = new RowDecoder(piece);
    float[] values = new float[piece.columns()];
    short[] halves = new short[values.length];
    for (int row = 0; row < piece.rows(); row++) {
      decoder.decode(row, values);
      long at = row * format.bytes(values.length);
      if (format == WeightFormat.F32) { MemorySegment.copy(values, 0, out, JAVA_FLOAT_UNALIGNED, at, values.length); continue; }
      for (int i = 0; i < values.length; i++) halves[i] = format == WeightFormat.F16 ? Halves.toF16(values[i]) : Halves.toBf16(values[i]);
      MemorySegment.copy(halves, 0, out, JAVA_SHORT_UNALIGNED, at, halves.length);
    }
  }

  private void quantise(Tensor piece, MemorySegment out) {
    BlockLayout layout = BlockLayout.of(format);
    var levels = new Levels(format);
    float[][] x = columnsOf(piece);
    int block = format.blockWeights();
    int width = layout.groupWeights();
    int[][][] bytes = new int[x.length / block][format.blockBytes()][piece.rows()];
    var grids = new ArrayList<Grid>();
    for (int first = 0; first < x.length; first += block) {
      var groups = new ArrayList<Group>();
      for (int at = first; at < first + block; at += width) groups.add(new Group(x, feedback.importance(), at, at + width, levels));
      grids.addAll(new BlockScales(layout, bytes[first / block]).choose(groups));
    }
    List<float[]> inverses = grids.stream().map(grid -> Lanes.inverses(grid.scale())).toList();
    float[][] errors = new float[x.length][];
    float[] level = new float[piece.rows()];
    for (int place = 0; place < x.length; place++) {
      int column = feedback.order()[place];
      float[] shares = feedback.shares()[place];
      Grid grid = grids.get(column / width);
      System.arraycopy(x[column], 0, level, 0, level.length);
      Lanes.addScaled(level, errors, shares, shares.length);
      levels.nearest(level, grid.bias(), inverses.get(column / width), level);
      Lanes.errors(x[column], level, grid.scale(), grid.bias(), x[column]);
      errors[shares.length] = x[column];
      levels.toCodes(level);
      Lanes.store(layout.codes().get(column % block), level, bytes[column / block]);
    }
    writeRows(bytes, out);
  }

  private static float[][] columnsOf(Tensor piece) {
    var decoder = new RowDecoder(piece);
    float[][] x = new float[piece.columns()][piece.rows()];
    float[][] rows = new float[16][piece.columns()];
    for (int first = 0; first < piece.rows(); first += rows.length) {
      int count = Math.min(rows.length, piece.rows() - first);
      for (int i = 0; i < count; i++) decoder.decode(first + i, rows[i]);
      for (int column = 0; column < x.length; column++) {
        float[] to = x[column];
        for (int i = 0; i < count; i++) to[first + i] = rows[i][column];
      }
    }
    return x;
  }

  private static void writeRows(int[][][] blocks, MemorySegment out) {
    int size = blocks[0].length;
    int rows = blocks[0][0].length;
    byte[] all = new byte[rows * blocks.length * size];
    for (int block = 0; block < blocks.length; block++) {
      int[][] bytes = blocks[block];
      for (int row = 0; row < rows; row++) {
        int at = (row * blocks.length + block) * size;
        for (int i = 0; i < size; i++) all[at + i] = (byte) bytes[i][row];
      }
    }
    out.copyFrom(MemorySegment.ofArray(all));
  }
}
