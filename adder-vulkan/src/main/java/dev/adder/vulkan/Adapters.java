package dev.adder.vulkan;

import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.Step;
import java.util.List;

/** Turns the two halves of a low-rank adapter into dispatches. */
record Adapters(Parts parts, Description.Shape shape, List<Command> commands) {
  private static final int MANY_ROWS = 64;
  private static final List<String> PLACES = List.of("a", "b", "c");

  void shrink(Step.Shrink step) {
    int tile = shape.rows() < MANY_ROWS ? 1 : 4;
    Struct.Value job =
        Abi.SHRINK
            .create()
            .set("input", parts.layout().value(step.input()))
            .set("output", parts.layout().value(step.output()))
            .set("down", parts.vectors().offset(step.down()))
            .set("adapters", shape.adapters())
            .set("rows", shape.rows())
            .setFloat("epsilon", step.epsilon());
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("shrink", List.of(tile)),
            parts.slabs().getFirst(),
            job,
            step.output().width() / tile,
            Math.ceilDiv(shape.rows(), tile),
            1,
            (long) shape.rows() * step.input().width() * step.output().width()));
  }

  void expand(Step.Expand step) {
    int together = shape.rows() < MANY_ROWS ? 1 : 8;
    Struct.Value job =
        Abi.EXPAND
            .create()
            .set("shrunk", parts.layout().value(step.shrunk()))
            .set("adapters", shape.adapters())
            .set("rows", shape.rows())
            .set("together", together)
            .setFloat("scale", step.scale());
    for (int i = 0; i < step.targets().size(); i++) {
      Step.Expand.Target target = step.targets().get(i);
      job.set(
          PLACES.get(i),
          Abi.TARGET
              .create()
              .set("sums", parts.layout().value(target.sums()))
              .set("up", parts.vectors().offset(target.up())));
    }
    int widest = step.writes().stream().mapToInt(Buffer::width).max().orElseThrow();
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel(
                "expand", List.of(step.rank(), step.gated() ? 1 : 0, step.activation().code())),
            parts.slabs().getFirst(),
            job,
            Math.ceilDiv(widest, 512),
            Math.ceilDiv(shape.rows(), together),
            step.writes().size(),
            (long) shape.rows() * step.shrunk().width() * widest));
  }
}
