package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.program.Step;
import org.jspecify.annotations.Nullable;

/** Adds one buffer to another or multiplies it in, sharing out the rows. */
record ElementwisePhase(
    Step.Elementwise step,
    CpuRunner.Parts parts,
    @Nullable BoundNorm norm,
    BoundRows input,
    BoundRows output)
    implements Phase {
  ElementwisePhase(Step.Elementwise step, CpuRunner.Parts parts) {
    this(
        step,
        parts,
        BoundNorm.of(step.norm(), parts.kernels(), parts.memory()),
        BoundRows.of(step.input(), parts.workspace()),
        BoundRows.of(step.output(), parts.workspace()));
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    Team team = parts.team();
    int width = step.output().width();
    int run = norm == null ? width : norm.norm().weight().columns();
    for (int row = team.shareStart(thread, rows); row < team.shareStart(thread + 1, rows); row++) {
      for (int at = 0; at < width; at += run) {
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
