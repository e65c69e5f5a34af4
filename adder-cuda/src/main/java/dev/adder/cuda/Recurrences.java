package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.DeltaRule;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Launches recurrent.cuh's kernels. */
final class Recurrences {
  private static final int ROW_BYTES = Abi.CARRIED.bytes();
  private static final int BEFORE = Abi.CARRIED.offset("before");
  private static final int AFTER = Abi.CARRIED.offset("after");
  private static final int FIRST = Abi.CARRIED.offset("first");
  private static final int END = Abi.CARRIED.offset("end");
  private static final int FIRST_OF_NTH = Abi.CARRIED.offset("first_of_nth");

  private final Gpu.Kernel convolve;
  private final IdentityHashMap<DeltaRule, Gpu.Kernel> deltas = new IdentityHashMap<>();

  private final Prefill owner;
  private final MemorySegment listed;
  private final long carried;
  private int sequences;

  Recurrences(Prefill owner, int rows) {
    this.owner = owner;
    listed = Arena.ofAuto().allocate((long) ROW_BYTES * rows, 8);
    carried = owner.gpu.allocate(listed.byteSize());
    convolve = load(Sources.of(owner.layout), "convolve");
    var byShape = new HashMap<String, Gpu.Kernel>();
    for (Step.Delta step : owner.layout.program().stepsOf(Step.Delta.class))
      deltas.put(
          step.rule(),
          byShape.computeIfAbsent(
              shape(step.rule()),
              shape -> load(Sources.of(owner.layout).define("DELTA_SHAPE", shape), "delta")));
  }

  private Gpu.Kernel load(Sources source, String name) {
    return owner.gpu.kernel(owner.gpu.module(source.include("recurrent.cuh").toString()), name, 0);
  }

  /** Returns the arguments of delta.cuh's template. */
  static String shape(DeltaRule rule) {
    return Stream.of(
            rule.keys(), rule.values(), rule.size(), rule.valueSize(), rule.tiled(), rule.isMamba())
        .map(String::valueOf)
        .collect(Collectors.joining(", "));
  }

  /** Tells the device where each row's states are. */
  void prepare(Batch batch) {
    Pages pages = owner.parts.pages();
    sequences = 0;
    for (int first = 0, end; first < batch.rows(); first = end) {
      end = batch.sequenceEnd(first);
      listed.set(JAVA_INT, (long) ROW_BYTES * sequences++ + FIRST_OF_NTH, first);
      for (int row = first; row < end; row++) {
        long at = (long) ROW_BYTES * row;
        listed.set(JAVA_LONG, at + BEFORE, pages.state(batch.stateBefore(first)));
        listed.set(JAVA_LONG, at + AFTER, pages.state(batch.stateAfter(row)));
        listed.set(JAVA_INT, at + FIRST, first);
        listed.set(JAVA_INT, at + END, end);
      }
    }
    owner.gpu.upload(carried, listed.asSlice(0, (long) ROW_BYTES * batch.rows()));
  }

  void convolve(Step.Convolve step, int rows) {
    int width = step.input().width();
    owner.gpu.launch(
        convolve,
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

  void deltaRule(Step.Delta step) {
    DeltaRule rule = step.rule();
    owner.gpu.launch(
        requireNonNull(deltas.get(rule)),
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
        owner.vector(rule.skips()),
        carried,
        owner.address(step.output(), 0),
        owner.layout.stateOffset(step),
        Stepper.bits(rule.norm().epsilon()));
  }
}
