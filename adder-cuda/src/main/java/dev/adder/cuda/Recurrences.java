package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.adder.backend.Batch;
import dev.adder.program.DeltaRule;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/** Launches recurrent.cuh's kernels. A program's delta rules differ only in their weights. */
final class Recurrences {
  static final int ROW_BYTES = 32;

  private final Prefill owner;
  private final MemorySegment listed;
  private final long carried;
  private int sequences;

  Recurrences(Prefill owner, int rows) {
    this.owner = owner;
    listed = Arena.ofAuto().allocate((long) ROW_BYTES * rows, 8);
    carried = owner.gpu.allocate(listed.byteSize());
  }

  static void includeIn(Sources source, Program program) {
    program.steps().stream()
        .filter(Step.Delta.class::isInstance)
        .findFirst()
        .ifPresent(step -> source.define("DELTA_SHAPE", shape(((Step.Delta) step).rule())));
    source.include("recurrent.cuh");
  }

  /** Returns the arguments of delta.cuh's template. */
  static String shape(DeltaRule rule) {
    return rule.keys() + ", " + rule.values() + ", " + rule.size() + ", " + rule.tiled();
  }

  /** Tells the device where each row's states are. */
  void prepare(Batch batch) {
    Pages pages = owner.parts.pages();
    sequences = 0;
    for (int first = 0, end; first < batch.rows(); first = end) {
      end = batch.sequenceEnd(first);
      listed.set(JAVA_INT, (long) ROW_BYTES * sequences++ + 24, first);
      for (int row = first; row < end; row++) {
        long at = (long) ROW_BYTES * row;
        listed.set(JAVA_LONG, at, pages.state(batch.stateBefore(first)));
        listed.set(JAVA_LONG, at + 8, pages.state(batch.stateAfter(row)));
        listed.set(JAVA_INT, at + 16, first);
        listed.set(JAVA_INT, at + 20, end);
      }
    }
    owner.gpu.upload(carried, listed.asSlice(0, (long) ROW_BYTES * batch.rows()));
  }

  void convolve(Step.Convolve step, int rows) {
    int width = step.input().width();
    owner.gpu.launch(
        owner.kernel("convolve"),
        Math.ceilDiv(width, Stepper.THREADS),
        rows,
        Stepper.THREADS,
        owner.address(step.input(), 0),
        step.before() == null ? 0 : owner.address(step.before(), 0),
        step.after() == null ? 0 : owner.address(step.after(), 0),
        owner.vector(step.taps()),
        carried,
        owner.address(step.output(), 0),
        width,
        step.length(),
        owner.layout.stateOffset(step),
        step.activation().code());
  }

  void recall(Step.Delta step) {
    DeltaRule rule = step.rule();
    owner.gpu.launch(
        owner.kernel("delta"),
        rule.values(),
        sequences,
        256,
        owner.address(step.heads(), 0),
        owner.address(step.strengths(), 0),
        owner.address(step.decays(), 0),
        owner.address(step.gates(), 0),
        owner.vector(rule.rates()),
        owner.vector(rule.biases()),
        owner.vector(rule.norm().weight()),
        carried,
        owner.address(step.output(), 0),
        owner.layout.stateOffset(step),
        Stepper.bits(rule.norm().epsilon()));
  }
}
