package dev.adder.vulkan;

import dev.adder.backend.ExpertStacks;
import dev.adder.backend.Struct;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.Mixture;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import java.util.List;
import java.util.function.IntFunction;

/** Turns a mixture of experts into dispatches. A pair is a row with one of its experts. */
record Mixtures(
    Parts parts, Products products, Step.Experts step, int rows, List<Command> commands) {
  // Up to this many pairs for each expert, reading its weights for each is quicker than a tile that
  // is nearly empty.
  private static final int FEW_PAIRS_EACH = 3;

  /** The step's own buffers, each with a row for every pair. */
  record Room(
      Buffer pairs, Buffer sources, Buffer groups, Buffer outer, Buffer inner, Buffer staged) {
    static Room of(Step.Experts step) {
      Mixture mixture = step.mixture();
      int used = mixture.used();
      int inner = used * Buffer.padded(mixture.inner());
      int[] widths = {
        4 * used,
        used,
        4 * (used + Math.ceilDiv(mixture.experts().size(), 64)),
        used * Buffer.padded(step.input().width()),
        inner,
        inner
      };
      IntFunction<Buffer> buffer = i -> ArenaLayout.scratch(step.scores(), 4 + i, widths[i]);
      return new Room(
          buffer.apply(0),
          buffer.apply(1),
          buffer.apply(2),
          buffer.apply(3),
          buffer.apply(4),
          buffer.apply(5));
    }

    List<Buffer> all() {
      return List.of(pairs, sources, groups, outer, inner, staged);
    }
  }

  void add() {
    Mixture mixture = step.mixture();
    Room room = Room.of(step);
    ExpertStacks stacks = parts.weights().experts(step);
    List<Fused.Stack> both = Fused.Stack.of(stacks, mixture.experts().size());
    int pairs = rows * mixture.used();
    boolean sorted = rows > Products.FEW && pairs > FEW_PAIRS_EACH * mixture.experts().size();
    int side =
        Math.min(products.side(both.getFirst().format()), products.side(both.getLast().format()));
    var groups =
        new Products.Groups(
            at(room.groups),
            sorted ? mixture.experts().size() + pairs / side : pairs,
            sorted,
            parts.vectors().offset(stacks.ups().bias()),
            mixture.upActivation());
    Rows input = parts.layout().rows(step.input());
    Rows outer = Rows.of(at(room.outer), input.width());
    Rows inner = Rows.of(at(room.inner), mixture.inner());
    Rows staged = Rows.of(at(room.staged), mixture.inner());

    route(room);
    if (sorted) {
      dispatch(
          "sort",
          Abi.SORT
              .create()
              .set("pairs", at(room.pairs))
              .set("count", pairs)
              .set("used", mixture.used())
              .set("sources", at(room.sources))
              .set("groups", groups.at())
              .set("side", side),
          mixture.experts().size(),
          1);
      products.stageFor(both.getFirst(), input, step.norm(), at(room.sources), outer, pairs);
    }
    products.multiply(
        both.getFirst(),
        ending(stacks.gates(), mixture.activation()),
        groups,
        sorted ? outer : input,
        sorted ? null : step.norm(),
        inner,
        pairs);
    if (sorted) products.stageFor(both.getLast(), inner, null, 0, staged, pairs);
    products.multiply(
        both.getLast(),
        ending(stacks.downs(), Activation.IDENTITY),
        groups,
        sorted ? staged : inner,
        null,
        outer,
        pairs);
    dispatch(
        "join",
        Abi.JOIN
            .create()
            .set("results", outer.value())
            .set("output", parts.layout().value(step.output()))
            .set("pairs", at(room.pairs))
            .set("used", mixture.used())
            .set("accumulates", step.accumulates()),
        Math.ceilDiv(input.width(), 512),
        rows);
  }

  private void route(Room room) {
    Mixture.Routing routing = step.mixture().routing();
    dispatch(
        "route",
        Abi.ROUTE
            .create()
            .set("scores", parts.layout().value(step.scores()))
            .set("used", step.mixture().used())
            .set("runs", routing.groups())
            .set("usedRuns", routing.usedGroups())
            .set("sigmoids", routing.sigmoid())
            .set("renormalised", routing.renormalised())
            .set("preferences", parts.vectors().offset(routing.preferences()))
            .set("gains", parts.vectors().offset(routing.gains()))
            .set("pairs", at(room.pairs))
            .set("groups", at(room.groups)),
        rows,
        1);
  }

  private Step.Product ending(Projection stack, Activation activation) {
    return new Step.Product(stack, activation, 1, null, false, step.output());
  }

  private long at(Buffer buffer) {
    return parts.layout().rows(buffer).at();
  }

  private void dispatch(String kernel, Struct.Value job, int x, int y) {
    commands.add(new Command.Barrier("experts: " + kernel));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel(kernel, List.of()), parts.slabs().getFirst(), job, x, y, 1, 0));
  }
}
