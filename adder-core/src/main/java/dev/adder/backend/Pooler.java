package dev.adder.backend;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.program.Buffer;
import dev.adder.program.Output;
import dev.adder.program.Readout;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Makes one vector of a sequence's rows, which may come a part at a time. */
public final class Pooler {
  private final Readout readout;
  private final Buffer buffer;
  private final int first;
  private final int length;
  private final double[][] results;
  private final float[] row;
  private int next;

  /** Prepares for a sequence whose first tokens are a prompt. */
  public Pooler(Output.Pooled output, int promptLength, int length) {
    this.length = length;
    readout = output.readout();
    buffer = output.buffer();
    first =
        readout.takesLastRow()
            ? length - 1
            : readout.poolsPrompt() ? 0 : Math.min(promptLength, length - 1);
    next = first;
    row = new float[buffer.width()];
    results = new double[readout.pooling().size()][row.length];
  }

  /**
   * Takes some positions, which start at a row of a batch's results. Any that came before count
   * once.
   */
  public void add(MemorySegment rows, int firstRow, int from, int to) {
    for (; next < (readout.takesFirstRow() ? 1 : to); next++) {
      MemorySegment.copy(
          buffer.slice(rows, firstRow + next - from, 1), JAVA_FLOAT, 0, row, 0, row.length);
      for (int i = 0; i < results.length; i++) add(readout.pooling().get(i), results[i]);
    }
  }

  private void add(Readout.Pooling pooling, double[] result) {
    int count = length - first;
    double weight =
        switch (pooling) {
          case FIRST, MAX -> next == first ? 1 : 0;
          case LAST -> next == length - 1 ? 1 : 0;
          case MEAN -> 1.0 / count;
          case SUM_BY_ROOT_OF_LENGTH -> 1 / Math.sqrt(count);
          case MEAN_WEIGHTED_BY_POSITION -> 2 * (next + 1.0) / count / (first + length + 1);
        };
    if (pooling == Readout.Pooling.MAX && next > first)
      Arrays.setAll(result, i -> Math.max(result[i], row[i]));
    else for (int i = 0; i < row.length; i++) result[i] += weight * row[i];
  }

  public float[] vector() {
    float[] vector = new float[results.length * row.length];
    for (int i = 0; i < vector.length; i++)
      vector[i] = (float) results[i / row.length][i % row.length];
    return vector;
  }
}
