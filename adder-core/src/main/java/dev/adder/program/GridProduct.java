package dev.adder.program;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A linear step over a grid, or a convolution, which kernels treat alike. Its weights are FP32, and
 * may take only the start of each row.
 *
 * @param reach one for a convolution, and otherwise zero
 */
public record GridProduct(Buffer input, @Nullable Norm norm, int reach, Step.Product product) {
  /** Takes a step that has one product. */
  public static GridProduct of(Step step) {
    return new GridProduct(
        step.reads().getFirst(),
        step instanceof Step.Linear linear ? linear.norm() : null,
        step instanceof Step.Linear ? 0 : 1,
        step.products().getFirst());
  }

  public static List<GridProduct> all(Program program) {
    return program.steps().stream()
        .filter(step -> !step.products().isEmpty())
        .map(GridProduct::of)
        .toList();
  }

  public Projection projection() {
    return product.projection();
  }

  public Buffer output() {
    return product.output();
  }
}
