package dev.adder.program;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.tensor.Tensor;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.IntUnaryOperator;

/**
 * A layer that guesses the token after next, from the next token and a state. The state comes from
 * the model's residual stream, or for a further guess from the layer itself.
 *
 * @param layer takes the token's embedding and the state side by side, and perhaps the state alone
 *     too; gives logits and the next state
 * @param tokens gives the model's token for each of those logits
 */
public record DraftHead(Program layer, Tensor embedding, Source source, IntUnaryOperator tokens) {
  /** How the first state is made. */
  public sealed interface Source {}

  /** By a norm, from the stream after the last layer. */
  public record LastLayer(Norm norm) implements Source {}

  /** By a program, from the streams at some cuts, side by side. */
  public record Fused(List<Integer> cuts, Program fusion) implements Source {}

  public static AdderException ofAnotherModel(Path head) {
    return Status.INVALID_ARGUMENT.error(
        "%s is a draft head for another model. Name the one that was trained for this, or use"
            + " --draft ngram.",
        head);
  }

  /** Returns the programs that run beside the model's. */
  public List<Program> programs() {
    return source instanceof Fused fused ? List.of(fused.fusion, layer) : List.of(layer);
  }

  public long weightBytes() {
    return programs().stream().mapToLong(Program::weightBytes).sum();
  }

  /** Returns a model that also gives, for every row, what the first state is made from. */
  public Program tap(Program model) {
    List<Integer> cuts =
        source instanceof Fused fused ? fused.cuts : List.of(model.cuts().getLast());
    int unused =
        1
            + model.steps().stream()
                .flatMap(step -> step.buffers().stream())
                .mapToInt(Buffer::id)
                .max()
                .orElse(0);
    var steps = new ArrayList<>(model.steps());
    var outputs = new ArrayList<>(model.outputs());
    for (int i = 0; i < cuts.size(); i++) {
      Buffer stream = model.liveAfter(cuts.get(i) - 1).getFirst();
      var tap = new Buffer(unused + i, stream.width());
      steps.add(
          cuts.get(i) + i,
          source instanceof LastLayer(Norm norm)
              ? new Step.Normalise(stream, norm, tap)
              : new Step.Clamp(
                  stream, -Float.MAX_VALUE, Float.MAX_VALUE, Activation.IDENTITY, tap));
      outputs.add(new Output.Tap(tap));
    }
    return new Program(
        model.inputs(),
        List.copyOf(steps),
        List.copyOf(outputs),
        model.maxPositions(),
        model.roundedCache());
  }
}
