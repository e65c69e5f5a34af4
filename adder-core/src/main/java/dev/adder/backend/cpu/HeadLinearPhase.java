package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;

import dev.adder.backend.Batch;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;

/** Shares out the heads. A thread takes one through every row, while its matrix is in the cache. */
record HeadLinearPhase(
    Step.HeadLinear step, CpuRunner.Parts parts, long weights, BoundRows input, BoundRows output)
    implements Phase {
  HeadLinearPhase(Step.HeadLinear step, CpuRunner.Parts parts) {
    this(
        step,
        parts,
        parts.memory().vector(step.weights()),
        BoundRows.of(step.input(), parts.workspace()),
        BoundRows.of(step.output(), parts.workspace()));
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    int inputs = step.inputs();
    int outputs = step.outputs();
    for (int head = parts.team().take(thread, step.heads());
        head >= 0;
        head = parts.team().take(thread, step.heads())) {
      for (int row = 0; row < rows; row++) {
        long from = input.at(row, head * (step.leading() + inputs));
        long to = output.at(row, head * (step.kept() + outputs));
        long sums = to + 4L * step.kept();
        MemorySegment.copy(ALL, from, ALL, to, 4L * step.kept());
        ALL.asSlice(sums, 4L * outputs).fill((byte) 0);
        parts
            .kernels()
            .addRows(
                weights + 4L * head * inputs * outputs,
                inputs,
                outputs,
                from + 4L * step.leading(),
                outputs,
                sums);
      }
    }
  }
}
