package dev.adder.backend;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.program.Buffer;
import dev.adder.program.Output;
import dev.adder.program.Readout;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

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
    for (int end = end(to); next < end; next++) {
      read(rows, firstRow + next - from);
      for (int i = 0; i < results.length; i++)
        add(readout.pooling().get(i), weight(readout.pooling().get(i), next), results[i]);
    }
  }

  /** Says whether a device can do the work of {@link #add}, which it can for one way of pooling. */
  public static boolean isReducible(Readout readout) {
    return readout.pooling().size() == 1;
  }

  /** Returns what a device should make of those positions instead. */
  public Reduction reduction(int firstRow, int from, int to) {
    Readout.Pooling pooling = readout.pooling().getFirst();
    double weight = weight(pooling, next);
    return new Reduction(
        firstRow + next - from,
        Math.max(0, end(to) - next),
        pooling == Readout.Pooling.MAX,
        (float) weight,
        pooling == Readout.Pooling.MEAN_WEIGHTED_BY_POSITION ? (float) (weight / (next + 1)) : 0);
  }

  /** Takes the row of results that the last {@link #reduction} gave. */
  public void addReduced(MemorySegment rows, int index, int to) {
    if (next >= end(to)) return;
    read(rows, index);
    add(readout.pooling().getFirst(), 1, results[0]);
    next = end(to);
  }

  private int end(int to) {
    return readout.pooling().equals(List.of(Readout.Pooling.FIRST)) ? Math.min(to, first + 1) : to;
  }

  private void read(MemorySegment rows, int index) {
    MemorySegment.copy(buffer.slice(rows, index, 1), JAVA_FLOAT, 0, row, 0, row.length);
  }

  private double weight(Readout.Pooling pooling, int position) {
    int count = length - first;
    return switch (pooling) {
      case FIRST, MAX -> position == first ? 1 : 0;
      case LAST -> position == length - 1 ? 1 : 0;
      case MEAN -> 1.0 / count;
      case SUM_BY_ROOT_OF_LENGTH -> 1 / Math.sqrt(count);
      case MEAN_WEIGHTED_BY_POSITION -> 2 * (position + 1.0) / count / (first + length + 1);
    };
  }

  private void add(Readout.Pooling pooling, double weight, double[] result) {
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
