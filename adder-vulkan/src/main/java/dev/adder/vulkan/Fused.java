package dev.adder.vulkan;

import dev.adder.backend.ExpertStacks;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * Products of one input that one dispatch computes: a gate with its up, or plain ones side by side.
 */
record Fused(List<Step.Product> products) {
  /** Matrices of one format that lie on the device as one, each padded to 32 rows. */
  record Stack(List<Tensor> matrices, boolean gated, int experts) {
    Stack(List<Tensor> matrices, boolean gated) {
      this(matrices, gated, 0);
    }

    /** Returns the gates with their ups, and the downs, of all of a mixture's experts. */
    static List<Stack> of(ExpertStacks stacks, int experts) {
      return List.of(
          new Stack(List.of(stacks.gates().weight(), stacks.ups().weight()), true, experts),
          new Stack(List.of(stacks.downs().weight()), false, experts));
    }

    int expertPanels() {
      return experts == 0 ? 0 : panels() / experts;
    }

    int panels() {
      return matrices.stream().mapToInt(matrix -> Buffer.padded(matrix.rows())).sum()
          / Packing.PANEL;
    }

    int units() {
      return Math.ceilDiv(matrices.getFirst().columns(), Packing.UNIT);
    }

    WeightFormat format() {
      return matrices.getFirst().format();
    }
  }

  static List<Fused> of(Step step) {
    var groups = new ArrayList<List<Step.Product>>();
    for (Step.Product product : step.products()) {
      if (groups.isEmpty() || !areAlike(groups.getLast().getLast(), product))
        groups.add(new ArrayList<>());
      groups.getLast().add(product);
    }
    return groups.stream().map(Fused::new).toList();
  }

  /** Returns one stack, or two if the gate and up have to be multiplied apart. */
  List<Stack> stacks() {
    List<Tensor> matrices =
        products.stream().flatMap(product -> product.matrices().stream()).toList();
    boolean gated = first().factor() != null;
    boolean apart =
        gated
            && (matrices.getFirst().format() != matrices.getLast().format()
                || Boolean.getBoolean("adder.vulkan.unfusedFfn"));
    return apart
        ? matrices.stream().map(matrix -> new Stack(List.of(matrix), false)).toList()
        : List.of(new Stack(matrices, gated));
  }

  Step.Product first() {
    return products.getFirst();
  }

  /**
   * Returns the column at which a product's outputs start, or with their count the width of all.
   */
  int column(int product) {
    return products.stream()
        .limit(product)
        .mapToInt(each -> Buffer.padded(each.output().width()))
        .sum();
  }

  private static boolean areAlike(Step.Product a, Step.Product b) {
    return Stream.of(a, b)
            .allMatch(
                each ->
                    each.factor() == null
                        && !each.accumulate()
                        && each.activation() == Activation.IDENTITY
                        && each.scale() == 1)
        && a.projection().weight().format() == b.projection().weight().format();
  }
}
