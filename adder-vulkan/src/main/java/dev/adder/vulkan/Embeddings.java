package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Batch;
import dev.adder.backend.EmbeddingRows;
import dev.adder.io.Parallel;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Looks embeddings up on the host, so that their table takes none of the device's memory. */
final class Embeddings {
  private static final int FEWEST_SHARED_ROWS = 64;
  private static final int SHARES = Math.min(8, Runtime.getRuntime().availableProcessors());

  /** Work on some of a batch's rows. */
  interface Share {
    void run(int share, int from, int until);
  }

  private record Table(Step.Embed step, long at, List<EmbeddingRows> readers) {}

  private final List<Table> tables = new ArrayList<>();
  private final MemorySegment to;

  /** Takes the staging buffer, and where the embeddings start in it. */
  Embeddings(Program program, int rows, MemorySegment to, long start) {
    this.to = to;
    long at = start;
    for (Step.Embed step : stepsOf(program)) {
      tables.add(
          new Table(
              step,
              at,
              Stream.generate(() -> new EmbeddingRows(step, false)).limit(SHARES).toList()));
      at += rows * rowBytes(step);
    }
  }

  static long bytes(Program program, int rows) {
    return rows * stepsOf(program).stream().mapToLong(Embeddings::rowBytes).sum();
  }

  private static List<Step.Embed> stepsOf(Program program) {
    return program.steps().stream()
        .filter(Step.Embed.class::isInstance)
        .map(Step.Embed.class::cast)
        .toList();
  }

  private static long rowBytes(Step.Embed step) {
    return 4L * Job.Rows.padded(step.output().width());
  }

  long at(Step.Embed step) {
    return tables.stream().filter(table -> table.step.equals(step)).findFirst().orElseThrow().at;
  }

  /** Divides a prompt's rows among some threads, since the device waits meanwhile. */
  static void inShares(int rows, Share work) {
    int shares = Math.clamp(rows / FEWEST_SHARED_ROWS, 1, SHARES);
    if (shares == 1) work.run(0, 0, rows);
    else
      Parallel.forEach(
          shares, shares, i -> work.run(i, i * rows / shares, (i + 1) * rows / shares));
  }

  void write(Batch batch) {
    inShares(
        batch.rows(),
        (share, from, until) -> {
          for (int row = from; row < until; row++) {
            for (Table table : tables) {
              float[] values = table.readers.get(share).get(batch.token(row), batch.position(row));
              MemorySegment.copy(
                  values, 0, to, JAVA_FLOAT, table.at + rowBytes(table.step) * row, values.length);
            }
          }
        });
  }
}
