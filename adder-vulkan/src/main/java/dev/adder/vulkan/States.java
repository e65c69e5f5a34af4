package dev.adder.vulkan;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Struct;
import dev.adder.program.Activation;
import dev.adder.program.DeltaRule;
import dev.adder.program.Step;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * The recurrent states, in a buffer for each step that has any, and the dispatches that move them
 * on.
 */
final class States {
  private static final int THREADS = 128;

  private final Parts parts;
  private final Map<Step, Gpu.Storage> buffers = new LinkedHashMap<>();

  States(Parts parts, Gpu gpu, int count) {
    this.parts = parts;
    for (Step step : parts.program().steps()) {
      if (step.stateFloats() > 0) buffers.put(step, gpu.allocate(4L * step.stateFloats() * count));
    }
  }

  /** Copies a state to or from the start of the staging buffer. */
  List<Command> copy(int state, boolean out) {
    var commands = new ArrayList<Command>(List.of(new Command.Barrier("state")));
    Gpu.Storage staging = parts.staging().storage();
    buffers.forEach(
        (step, own) -> {
          long bytes = 4L * step.stateFloats();
          long at = 4 * parts.program().stateOffset(step);
          commands.add(
              out
                  ? new Command.Copy(own, state * bytes, staging, at, bytes)
                  : new Command.Copy(staging, at, own, state * bytes, bytes));
        });
    return commands;
  }

  List<Command> convolve(Step.Convolve step, Description.Shape shape) {
    ArenaLayout layout = parts.layout();
    Struct.Value job =
        Abi.CONVOLVE
            .create()
            .set("input", layout.value(step.input()))
            .set("before", layout.value(step.before()))
            .set("after", layout.value(step.after()))
            .set("output", layout.value(step.output()))
            .set("carried", requireNonNull(shape.carried()).rows())
            .set("taps", parts.vectors().offset(step.taps()))
            .set("length", step.length())
            .set("activates", step.activation() == Activation.SILU);
    return dispatch(
        step,
        new Command.Kernel("convolve", List.of()),
        job,
        Math.ceilDiv(step.input().width(), 4 * THREADS),
        shape.rows(),
        0);
  }

  List<Command> deltaRule(Step.Delta step, Description.Shape shape) {
    DeltaRule rule = step.rule();
    Description.Carried carried = requireNonNull(shape.carried());
    ArenaLayout layout = parts.layout();
    Struct.Value job =
        Abi.DELTA
            .create()
            .set("heads", layout.value(step.heads()))
            .set("strengths", layout.value(step.strengths()))
            .set("decays", layout.value(step.decays()))
            .set("gates", layout.value(step.gates()))
            .set("output", layout.value(step.output()))
            .set("carried", carried.rows())
            .set("sequences", carried.firstRows())
            .set("keys", rule.keys())
            .set("tiled", rule.tiled())
            .set("skips", parts.vectors().offset(rule.skips()))
            .set("rates", parts.vectors().offset(rule.rates()))
            .set("biases", parts.vectors().offset(rule.biases()))
            .set("norm", parts.vectors().norm(rule.norm()));
    return dispatch(
        step,
        new Command.Kernel("delta", List.of(rule.size() / 4, rule.valueSize())),
        job,
        rule.values(),
        carried.sequences(),
        8L * shape.rows() * step.stateFloats());
  }

  private List<Command> dispatch(
      Step step, Command.Kernel kernel, Struct.Value job, int x, int y, long work) {
    return List.of(
        new Command.Barrier(step.label()),
        new Command.Dispatch(kernel, requireNonNull(buffers.get(step)), job, x, y, 1, work));
  }
}
