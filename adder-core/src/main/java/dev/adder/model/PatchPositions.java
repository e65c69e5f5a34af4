package dev.adder.model;

import dev.adder.Status;
import dev.adder.io.Resampling;
import dev.adder.picture.Size;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.function.BiFunction;

/** The rows that tell a tower where each patch is. */
public interface PatchPositions {
  /**
   * Returns what gives the row for a line and a column, in a view of some patches. It serves one
   * thread.
   */
  Grid in(Size patches);

  /** Writes one patch's row. */
  interface Grid {
    void write(int line, int column, float[] row);
  }

  /** Stretches a table with a row for each cell of a square. */
  static PatchPositions stretched(Tensor table, BiFunction<Integer, Integer, Resampling> between) {
    int side = (int) Math.sqrt(table.rows());
    return patches -> {
      Resampling down = between.apply(side, patches.height());
      Resampling across = between.apply(side, patches.width());
      var decoder = new RowDecoder(table);
      float[] cell = new float[table.columns()];
      return (line, column, row) -> {
        Arrays.fill(row, 0);
        for (int y = 0; y < down.weights()[line].length; y++) {
          for (int x = 0; x < across.weights()[column].length; x++) {
            add(
                decoder,
                (down.firsts()[line] + y) * side + across.firsts()[column] + x,
                down.weights()[line][y] * across.weights()[column][x],
                cell,
                row);
          }
        }
      };
    };
  }

  /** Adds a row of one table for the column and a row of another for the line. */
  static PatchPositions summed(Tensor ofColumns, Tensor ofLines) {
    return patches -> {
      if (patches.width() > ofColumns.rows() || patches.height() > ofLines.rows())
        throw Status.INVALID_ARGUMENT.error(
            "The picture is too long and narrow for the model. Crop it.");
      var columns = new RowDecoder(ofColumns);
      var lines = new RowDecoder(ofLines);
      float[] cell = new float[ofLines.columns()];
      return (line, column, row) -> {
        columns.decode(column, row);
        add(lines, line, 1, cell, row);
      };
    };
  }

  private static void add(RowDecoder table, int index, float weight, float[] scratch, float[] sum) {
    if (weight == 0) return;
    table.decode(index, scratch);
    for (int i = 0; i < sum.length; i++) sum[i] += weight * scratch[i];
  }
}
