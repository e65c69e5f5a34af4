package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import java.util.stream.IntStream;

/**
 * The two halves of each row's low-rank adapter. Threads share out the weights, so that each reads
 * its part once for all rows.
 */
record AdapterPhases(CpuRunner.Parts parts, KeptRows kept) {
  // As many as stay in the L2 cache, at any usual rank.
  private static final int OUTPUTS_TOGETHER = 16 * Panels.ROWS;
  private static final int SHRUNK_TOGETHER = 4;

  Phase shrink(Step.Shrink step) {
    BoundRows in = BoundRows.of(step.input(), parts.workspace());
    BoundRows out = BoundRows.of(step.output(), parts.workspace());
    long down = parts.memory().vector(step.down());
    int columns = step.input().width();
    int stride = step.input().stride();
    int count = step.output().width();
    return (thread, batch, rows) -> {
      long squares = parts.workspace().row(thread);
      for (int item = parts.team().take(thread, count / SHRUNK_TOGETHER);
          item >= 0;
          item = parts.team().take(thread, count / SHRUNK_TOGETHER)) {
        int first = item * SHRUNK_TOGETHER;
        for (int row = 0; row < rows; row++) {
          int adapter = adapterOf(batch, rows, row);
          if (adapter == 0) continue;
          long x = in.at(row, 0);
          long to = out.at(row, first);
          parts
              .kernels()
              .dotRows(
                  down + 4L * ((adapter - 1L) * count + first) * stride,
                  SHRUNK_TOGETHER,
                  stride,
                  x,
                  columns,
                  to);
          if (!step.isNormed()) continue;
          parts.kernels().dotRows(x, 1, 0, x, columns, squares);
          float factor =
              (float) (1 / Math.sqrt(PlainKernels.get(squares, 0) / columns + step.epsilon()));
          for (int i = 0; i < SHRUNK_TOGETHER; i++)
            PlainKernels.set(to, i, PlainKernels.get(to, i) * factor);
        }
      }
    };
  }

  Phase expand(Step.Expand step) {
    BoundRows shrunk = BoundRows.of(step.shrunk(), parts.workspace());
    BoundRows[] sums =
        step.targets().stream()
            .map(target -> BoundRows.of(target.sums(), parts.workspace()))
            .toArray(BoundRows[]::new);
    long[] ups =
        step.targets().stream().mapToLong(target -> parts.memory().vector(target.up())).toArray();
    int[] strides = step.targets().stream().mapToInt(target -> target.sums().stride()).toArray();
    int items = Math.ceilDiv(IntStream.of(strides).max().orElseThrow(), OUTPUTS_TOGETHER);
    int rank = step.rank();
    Step.Expand.Target gate = step.targets().getFirst();
    var ending =
        new Step.Product(
            new Projection(gate.up(), null),
            step.activation(),
            step.scale(),
            null,
            false,
            gate.sums());
    return (thread, batch, rows) -> {
      for (int item = parts.team().take(thread, items);
          item >= 0;
          item = parts.team().take(thread, items)) {
        int first = item * OUTPUTS_TOGETHER;
        for (int row = 0; row < rows; row++) {
          int adapter = adapterOf(batch, rows, row);
          for (int i = 0; adapter > 0 && i < sums.length; i++) {
            if (first < strides[i])
              parts
                  .kernels()
                  .addRows(
                      ups[i] + 4 * ((adapter - 1L) * rank * strides[i] + first),
                      rank,
                      strides[i],
                      shrunk.at(row, i * rank),
                      Math.min(OUTPUTS_TOGETHER, strides[i] - first),
                      sums[i].at(row, first));
          }
          // Each panel counts as a token, so one call finishes them all.
          if (!step.onlyAdds())
            parts
                .kernels()
                .finish(
                    sums[0].at(row, first),
                    step.gated() ? sums[1].at(row, first) : 0,
                    0,
                    ending,
                    sums[0].at(row, first),
                    Panels.ROWS,
                    Math.min(OUTPUTS_TOGETHER, strides[0] - first) / Panels.ROWS);
        }
      }
    };
  }

  private int adapterOf(Batch batch, int rows, int row) {
    return batch.adapter(rows < batch.rows() ? kept.row(row) : row);
  }
}
