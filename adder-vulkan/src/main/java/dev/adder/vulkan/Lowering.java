package dev.adder.vulkan;

import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import java.util.ArrayList;
import java.util.List;

/** Writes the commands that run a whole program on a batch of some shape. */
record Lowering(
    Parts parts, Cache cache, States states, Gpu.Storage tokens, Embeddings embeddings) {
  List<Command> commands(Description.Shape shape) {
    Program program = parts.program();
    var commands = new ArrayList<Command>();
    var products = new Products(parts, commands);
    var attentions = new Attentions(parts, cache, shape, commands);
    List<Rotary> rotaries = program.rotaries();
    int lastMixer = program.lastMixer();
    for (int i = 0; i < program.steps().size(); i++) {
      boolean last = i == program.steps().size() - 1;
      int rows = last ? shape.outputs() : shape.rows();
      long picks = last ? shape.picks() : 0;
      boolean ends = i == lastMixer && shape.outputs() == 0;
      switch (program.steps().get(i)) {
        case Step.Experts step -> new Mixtures(parts, products, step, rows, commands).add();
        case Step.Blend step -> blend(step, rows, commands);
        case Step.Convolve step -> commands.addAll(states.convolve(step, shape));
        case Step.Delta step -> commands.addAll(states.recall(step, shape));
        case Step.Embed step -> receive(step, shape, commands);
        case Step.Normalise step -> products.normalise(step, rows, picks);
        case Step.Linear step -> products.project(step, rows, picks);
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
              new Job().add(parts.layout().rows(program.logits())).add(shape.choices()),
              shape.outputs(),
              1,
              1,
              0));
    }
    return commands;
  }

  private void blend(Step.Blend step, int rows, List<Command> commands) {
    Norm norm = step.norm();
    int run = norm == null ? step.output().width() : norm.weight().columns();
    Job job =
        parts
            .vectors()
            .add(
                new Job()
                    .add(parts.layout().rows(step.input()))
                    .add(parts.layout().rows(step.output())),
                norm)
            .add(run, step.from())
            .real(step.scale());
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("blend", List.of()),
            parts.slabs().getFirst(),
            job,
            rows,
            step.output().width() / run,
            1,
            0));
  }

  private void receive(Step.Embed step, Description.Shape shape, List<Command> commands) {
    Job.Rows output = parts.layout().rows(step.output());
    Gpu.Storage staging = parts.staging().storage();
    commands.add(new Command.Barrier(step.label()));
    if (commands.size() == 1)
      commands.add(
          new Command.Copy(staging, 0, parts.arena(), ArenaLayout.DESCRIPTION, shape.bytes()));
    commands.add(
        new Command.Copy(
            staging,
            embeddings.at(step),
            parts.arena(),
            output.at(),
            (long) shape.rows() * output.stride()));
  }
}
