package dev.adder.vulkan;

import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import java.util.ArrayList;
import java.util.List;

/** Writes the commands that run a whole program on a batch of some shape. */
record Lowering(Parts parts, Cache cache, States states, Gpu.Storage tokens, HostRows hostRows) {
  /** Returns the commands for a chunk of views. */
  List<Command> commands(MemoryPlan.Chunk chunk) {
    var commands = new ArrayList<Command>(List.of(new Command.Barrier("input")));
    for (Buffer input : chunk.from() == 0 ? parts.program().inputRows() : List.<Buffer>of())
      commands.add(
          new Command.Copy(
              parts.staging().storage(),
              hostRows.at(input),
              parts.arena(),
              parts.layout().rows(input, chunk).at(),
              4 * input.size() * chunk.count()));
    parts
        .program()
        .steps()
        .subList(chunk.from(), chunk.to())
        .forEach(new Grids(parts, chunk, commands)::add);
    return commands;
  }

  List<Command> commands(Description.Shape shape) {
    Program program = parts.program();
    var commands = new ArrayList<Command>();
    var products = new Products(parts, commands);
    var attentions = new Attentions(parts, cache, shape, commands);
    List<Rotary> rotaries = program.rotaries();
    int lastOfAll = program.givesLogits() ? program.lastStepOfAllRows() : -1;
    commands.add(new Command.Barrier("input"));
    commands.add(
        new Command.Copy(
            parts.staging().storage(), 0, parts.arena(), ArenaLayout.DESCRIPTION, shape.bytes()));
    program.inputRows().forEach(input -> commands.add(receive(input, shape)));
    for (int i = 0; i < program.steps().size(); i++) {
      boolean last = program.givesLogits() && i == program.steps().size() - 1;
      int rows = last ? shape.outputs() : shape.rows();
      long picks = last ? shape.picks() : 0;
      boolean ends = i == lastOfAll && shape.outputs() == 0;
      switch (program.steps().get(i)) {
        case Step.Experts step -> new Mixtures(parts, products, step, rows, commands).add();
        case Step.Elementwise step -> elementwise(step, rows, commands);
        case Step.Convolve step -> commands.addAll(states.convolve(step, shape));
        case Step.Delta step -> commands.addAll(states.deltaRule(step, shape));
        case Step.Embed step -> {
          if (i > 0) commands.add(new Command.Barrier(step.label()));
          commands.add(receive(step.output(), shape));
        }
        case Step.Inject step -> {
          if (shape.hasPictures()) inject(step, rows, commands);
        }
        case Step.CrossAttention step -> attentions.addAcross(step);
        case Step.HeadLinear step -> projectHeads(step, rows, commands);
        case Step.Clamp step -> clamp(step, rows, commands);
        case GridStep _ -> throw new IllegalStateException("grids come in chunks");
        case Step.Normalise step -> products.normalise(step, rows, picks);
        case Step.Shrink step -> new Adapters(parts, shape, commands).shrink(step);
        case Step.Expand step -> new Adapters(parts, shape, commands).expand(step);
        case Step.Linear step -> {
          int barrier = commands.size();
          products.project(step, rows, picks);
          // Both only read the same input, so they run side by side.
          if (i > 0 && program.steps().get(i - 1) instanceof Step.Shrink) commands.remove(barrier);
        }
        case Step.Attention step ->
            attentions.add(
                step,
                step.rotary() == null ? 0 : shape.turns().get(rotaries.indexOf(step.rotary())),
                !ends);
      }
      if (ends) return commands;
    }
    if (shape.choices() != 0) {
      commands.add(new Command.Barrier("choose"));
      commands.add(
          new Command.Dispatch(
              new Command.Kernel(parts.traits().widest("choose"), List.of()),
              tokens,
              Abi.CHOOSE
                  .create()
                  .set("logits", parts.layout().value(program.outputs().getFirst().buffer()))
                  .set("choices", shape.choices()),
              shape.outputs(),
              1,
              1,
              0));
    }
    return commands;
  }

  private void elementwise(Step.Elementwise step, int rows, List<Command> commands) {
    Norm norm = step.norm();
    int run = step.run();
    Struct.Value job =
        Abi.ELEMENTWISE
            .create()
            .set("input", parts.layout().value(step.input()))
            .set("output", parts.layout().value(step.output()))
            .set("norm", parts.vectors().norm(norm))
            .set("run", run)
            .set("from", step.onlyNormalises() ? 0 : step.from())
            .set("onlyNormalises", step.onlyNormalises())
            .setFloat("scale", step.scale());
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("elementwise", List.of()),
            parts.slabs().getFirst(),
            job,
            rows,
            step.output().width() / run,
            1,
            0));
  }

  private void projectHeads(Step.HeadLinear step, int rows, List<Command> commands) {
    Struct.Value job =
        Abi.BY_HEAD
            .create()
            .set("input", parts.layout().value(step.input()))
            .set("output", parts.layout().value(step.output()))
            .set("weights", parts.vectors().offset(step.weights()))
            .set("leading", step.leading())
            .set("kept", step.kept())
            .set("inputs", step.inputs())
            .set("outputs", step.outputs());
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("byhead", List.of()),
            parts.slabs().getFirst(),
            job,
            step.heads(),
            rows,
            1,
            2L * rows * step.weights().columns()));
  }

  private void clamp(Step.Clamp step, int rows, List<Command> commands) {
    Struct.Value job =
        Abi.CLAMP
            .create()
            .set("input", parts.layout().value(step.input()))
            .set("output", parts.layout().value(step.output()))
            .setFloat("low", step.low())
            .setFloat("high", step.high())
            .set("activation", step.activation().code());
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("clamp", List.of()), parts.slabs().getFirst(), job, rows, 1, 1, 0));
  }

  private void inject(Step.Inject step, int rows, List<Command> commands) {
    Buffer staged = HostRows.staged(step);
    Struct.Value job =
        Abi.INJECT
            .create()
            .set("given", Rows.of(hostRows.at(staged), staged.width()).value())
            .set("output", parts.layout().value(step.output()))
            .set("adds", step.adds());
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("inject", List.of()),
            parts.staging().storage(),
            job,
            rows,
            1,
            1,
            0));
  }

  private Command receive(Buffer buffer, Description.Shape shape) {
    Rows rows = parts.layout().rows(buffer);
    return new Command.Copy(
        parts.staging().storage(),
        hostRows.at(buffer),
        parts.arena(),
        rows.at(),
        (long) shape.rows() * rows.stride());
  }
}
