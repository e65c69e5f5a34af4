package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.program.Program;
import dev.adder.program.Step;

/** Gives each thread some channels, which it takes through every row in order. */
final class ConvolvePhase implements Phase {
  private static final int CHANNELS = 16;

  private final Step.Convolve step;
  private final CpuRunner.Parts parts;
  private final long taps;
  private final long stateOffset;
  private final BoundRows input;
  private final BoundRows before;
  private final BoundRows after;
  private final BoundRows output;

  ConvolvePhase(Step.Convolve step, Program program, CpuRunner.Parts parts) {
    this.step = step;
    this.parts = parts;
    taps = parts.memory().vector(step.taps());
    stateOffset = 4 * program.stateOffset(step);
    input = BoundRows.of(step.input(), parts.workspace());
    before = BoundRows.of(step.before(), parts.workspace());
    after = BoundRows.of(step.after(), parts.workspace());
    output = BoundRows.of(step.output(), parts.workspace());
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    int all = step.input().width();
    int first = CHANNELS * parts.team().shareStart(thread, all / CHANNELS);
    int width = CHANNELS * parts.team().shareStart(thread + 1, all / CHANNELS) - first;
    Positions positions = parts.positions();
    Kernels kernels = parts.kernels();
    long offset = stateOffset + 4L * first;
    long earlier = 0;
    for (int row = 0, end = 0, kept = -1; row < rows; row++) {
      if (row == end) earlier = positions.stateBefore(row, offset);
      end = positions.sequenceEnd(row);
      if (row > kept) kept = positions.nextKept(row);
      long state = positions.stateAfter(kept, offset);
      if (before.address() != 0)
        kernels.elementwise(before.at(row, first), 1, input.at(row, first), width, false, 1);
      kernels.convolve(
          input.at(row, first),
          taps + 4L * first,
          earlier,
          state,
          step.length(),
          all,
          width,
          step.activation(),
          output.at(row, first));
      if (after.address() != 0)
        kernels.elementwise(after.at(row, first), 1, output.at(row, first), width, false, 1);
      earlier = state;
    }
  }
}
