package dev.adder.vulkan;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.DeltaRule;
import dev.adder.program.Step;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The recurrent states, in a buffer for each step that has any, and the dispatches that move them
 * on.
 */
final class States {
  private static final int THREADS = 128;
  private static final Job.Rows NONE = new Job.Rows(0, 0, 0);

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
    Job job =
        withRows(Stream.of(step.input(), step.before(), step.after(), step.output()))
            .add(
                requireNonNull(shape.carried()).rows(),
                parts.vectors().offset(step.taps()),
                step.length())
            .flag(step.activation() == Activation.SILU);
    return dispatch(
        step,
        new Command.Kernel("convolve", List.of()),
        job,
        Math.ceilDiv(step.input().width(), 4 * THREADS),
        shape.rows(),
        0);
  }

  List<Command> recall(Step.Delta step, Description.Shape shape) {
    DeltaRule rule = step.rule();
    Description.Carried carried = requireNonNull(shape.carried());
    Job job =
        withRows(
                Stream.of(
                    step.heads(), step.strengths(), step.decays(), step.gates(), step.output()))
            .add(carried.rows(), carried.firstRows(), rule.keys())
            .flag(rule.tiled())
            .add(parts.vectors().offset(rule.rates()), parts.vectors().offset(rule.biases()));
    return dispatch(
        step,
        new Command.Kernel("delta", List.of(rule.size() / 4)),
        parts.vectors().add(job, rule.norm()),
        rule.values(),
        carried.sequences(),
        8L * shape.rows() * step.stateFloats());
  }

  private Job withRows(Stream<@Nullable Buffer> all) {
    var job = new Job();
    all.forEach(buffer -> job.add(buffer == null ? NONE : parts.layout().rows(buffer)));
    return job;
  }

  private List<Command> dispatch(
      Step step, Command.Kernel kernel, Job job, int x, int y, long work) {
    return List.of(
        new Command.Barrier(step.label()),
        new Command.Dispatch(kernel, requireNonNull(buffers.get(step)), job, x, y, 1, work));
  }
}
