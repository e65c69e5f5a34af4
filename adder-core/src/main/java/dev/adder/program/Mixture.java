package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A feed-forward block of which each token uses only some experts, all of one shape. An expert
 * gives {@code down(activation(gate(x)) * upActivation(up(x)))}.
 *
 * @param used how many experts a token takes: those with the highest scores, the first among equals
 */
public record Mixture(
    List<Expert> experts,
    int used,
    Routing routing,
    Activation activation,
    Activation upActivation) {
  /** One gated feed-forward block. */
  public record Expert(Projection gate, Projection up, Projection down) {
    public List<Projection> projections() {
      return List.of(gate, up, down);
    }

    public List<Tensor> matrices() {
      return List.of(gate.weight(), up.weight(), down.weight());
    }
  }

  /**
   * How scores become weights.
   *
   * @param sigmoid whether each score passes a sigmoid, rather than all a softmax
   * @param renormalised whether the chosen experts' weights are made to sum to one
   * @param preferences added to the sigmoids for the choice, but not for the weights
   * @param gains each expert's factor on its final weight
   * @param groups how many runs the experts are cut into, at most 32
   * @param usedGroups from how many a token may choose: those whose best expert ranks highest, or
   *     with sigmoids their best two together
   */
  public record Routing(
      boolean sigmoid,
      boolean renormalised,
      @Nullable Tensor preferences,
      @Nullable Tensor gains,
      int groups,
      int usedGroups) {
    public Routing(
        boolean sigmoid,
        boolean renormalised,
        @Nullable Tensor preferences,
        @Nullable Tensor gains) {
      this(sigmoid, renormalised, preferences, gains, 1, 1);
    }

    public static Routing softmax(boolean renormalised) {
      return new Routing(false, renormalised, null, null);
    }
  }

  public int inner() {
    return experts.getFirst().gate.weight().rows();
  }

  /** Returns as many matrices as one token is multiplied by. */
  public List<Tensor> typicalMatrices() {
    return experts.stream().limit(used).flatMap(expert -> expert.matrices().stream()).toList();
  }

  /** Says whether all experts have the same formats, and their gates those of their ups. */
  public boolean isUniform() {
    Expert first = experts.getFirst();
    return experts.stream()
        .allMatch(
            each ->
                each.gate.weight().format() == first.gate.weight().format()
                    && each.up.weight().format() == first.gate.weight().format()
                    && each.down.weight().format() == first.down.weight().format());
  }

  Stream<@Nullable Tensor> tensors() {
    return Stream.concat(
        Stream.of(routing.preferences, routing.gains),
        experts.stream()
            .flatMap(expert -> expert.projections().stream())
            .flatMap(each -> Stream.of(each.weight(), each.bias())));
  }
}
