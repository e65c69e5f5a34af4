package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/**
 * A layer that guesses the token after next, from the next token and a state. The state comes from
 * the model's residual stream, or for a further guess from the layer itself.
 *
 * @param layer takes the normalised token and state side by side, and perhaps the state alone too;
 *     gives logits and the next state
 * @param tokens gives the model's token for each of those logits
 */
public record DraftHead(
    Program layer,
    Tensor embedding,
    Norm tokenNorm,
    Norm stateNorm,
    Source source,
    IntUnaryOperator tokens) {

  /** How the first state is made. */
  public sealed interface Source {}

  /** By a norm, from the stream after the last layer. */
  public record LastLayer(Norm norm) implements Source {}

  /**
   * By a program, from the streams at some cuts, side by side.
   *
   * @param normsResidual whether the state is normalised where the layer takes it alone
   */
  public record Fused(List<Integer> cuts, Program fusion, boolean normsResidual)
      implements Source {}

  /** Returns the programs that run beside the model's. */
  public List<Program> programs() {
    return source instanceof Fused fused ? List.of(fused.fusion, layer) : List.of(layer);
  }

  public long weightBytes() {
    return programs().stream().mapToLong(Program::weightBytes).sum();
  }

  /**
   * Returns a model's steps before its logits. They give the last stream, and then a copy of it at
   * each cut that the state is made from.
   */
  public Program trunkOf(Program model) {
    Program trunk = model.segment(0, model.cuts().getLast());
    if (!(source instanceof Fused fused)) return trunk;
    int unused =
        1 + trunk.uses().stream().flatMap(List::stream).mapToInt(Buffer::id).max().orElse(0);
    var steps = new ArrayList<>(trunk.steps());
    var copies = new ArrayList<Buffer>();
    for (int cut : fused.cuts) {
      Buffer stream = model.liveAfter(cut - 1).getFirst();
      var copy = new Buffer(unused++, stream.width());
      steps.add(
          cut + copies.size(),
          new Step.Clamp(stream, -Float.MAX_VALUE, Float.MAX_VALUE, Activation.IDENTITY, copy));
      copies.add(copy);
    }
    return new Program(
            trunk.inputs(),
            List.copyOf(steps),
            trunk.outputs(),
            trunk.maxPositions(),
            trunk.roundedCache())
        .alsoGiving(copies);
  }
}
