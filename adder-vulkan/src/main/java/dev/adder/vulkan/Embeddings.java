package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Batch;
import dev.adder.backend.EmbeddingRows;
import dev.adder.io.Parallel;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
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

  private final List<EmbeddingRows> tables;
  private final MemorySegment to;

  Embeddings(Step.Embed step, MemorySegment to) {
    tables = Stream.generate(() -> new EmbeddingRows(step, false)).limit(SHARES).toList();
    this.to = to;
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
            float[] values = tables.get(share).get(batch.token(row), batch.position(row));
            MemorySegment.copy(
                values,
                0,
                to,
                JAVA_FLOAT,
                4L * Job.Rows.padded(values.length) * row,
                values.length);
          }
        });
  }
}
