package dev.adder.backend.cpu;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Step;
import java.util.List;
import java.util.stream.IntStream;

/** Adds one buffer to another or multiplies it in, sharing out the rows. */
record ElementwisePhase(
    Step.Elementwise step,
    CpuRunner.Parts parts,
    List<BoundNorm> norms,
    BoundRows input,
    BoundRows output)
    implements Phase {
  ElementwisePhase(Step.Elementwise step, CpuRunner.Parts parts) {
    this(
        step,
        parts,
        IntStream.range(
                0,
                step.norm() == null
                    ? 0
                    : step.onlyNormalises() ? step.output().width() / step.run() : 1)
            .mapToObj(
                i ->
                    requireNonNull(
                        BoundNorm.of(step.normAt(i * step.run()), parts.kernels(), parts.memory())))
            .toList(),
        BoundRows.of(step.input(), parts.workspace()),
        BoundRows.of(step.output(), parts.workspace()));
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    Team team = parts.team();
    int width = step.output().width();
    int run = step.run();
    for (int row = team.shareStart(thread, rows); row < team.shareStart(thread + 1, rows); row++) {
      for (int at = 0; at < width; at += run) {
        BoundNorm norm = norms.isEmpty() ? null : norms.get(at / run % norms.size());
        if (norm != null && step.onlyNormalises()) {
          norm.apply(output.at(row, at), output.at(row, at));
          continue;
        }
        long values = input.at(row, step.from() + at);
        if (norm != null) {
          norm.apply(values, parts.workspace().row(thread));
          values = parts.workspace().row(thread);
        }
        parts
            .kernels()
            .elementwise(
                values,
                step.input().width() == 1 ? 0 : 1,
                output.at(row, at),
                run,
                norm != null,
                step.scale());
      }
    }
  }
}
