package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Batch;
import dev.adder.job.JobOutput;
import dev.adder.program.Output;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** Makes one vector of each sequence's rows in a program's output. It serves one thread. */
final class Pooler {
  private final Output.Rows output;
  private final MemorySegment rows;
  private final float[] row;

  Pooler(Output.Rows output, int capacity, Batch batch) {
    this.output = output;
    row = new float[output.buffer().width()];
    rows = Arena.ofAuto().allocate(JAVA_FLOAT, capacity * output.buffer().size());
    batch.exchange(List.of(), List.of(rows));
  }

  /** Pools some rows of the batch that has just run. */
  JobOutput.Pooled pool(int firstRow, int count) {
    int pooled = output.pooling() == Output.Pooling.FIRST ? 1 : count;
    double[] mean = new double[row.length];
    for (int at = firstRow; at < firstRow + pooled; at++) {
      MemorySegment.copy(rows, JAVA_FLOAT, 4 * output.buffer().size() * at, row, 0, row.length);
      for (int i = 0; i < mean.length; i++) mean[i] += row[i];
    }
    Arrays.setAll(mean, i -> mean[i] / pooled);
    return new JobOutput.Pooled(mean);
  }
}
