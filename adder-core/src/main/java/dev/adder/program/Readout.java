package dev.adder.program;

import java.util.List;

/**
 * How the host makes one vector, or one score, of a sequence's rows.
 *
 * @param pooling the ways to pool them, whose results are put end to end
 * @param poolsPrompt false if the rows of a prompt such as "query: " are left out
 * @param scores whether the head gives a pair's relevance, as a logit
 */
public record Readout(
    List<Pooling> pooling, boolean poolsPrompt, List<Layer> head, boolean scores) {
  public enum Pooling {
    FIRST,
    LAST,
    MAX,
    MEAN,
    SUM_BY_ROOT_OF_LENGTH,
    MEAN_WEIGHTED_BY_POSITION
  }

  /** One function of a pooled vector. */
  public sealed interface Layer {}

  public record Dense(Projection projection, Activation activation) implements Layer {}

  public record LayerNorm(Norm norm) implements Layer {}

  public record UnitLength() implements Layer {}

  public static Readout scoring(Pooling pooling, Layer... head) {
    return new Readout(List.of(pooling), true, List.of(head), true);
  }

  /** Says whether nothing but a sequence's first row is read. */
  public boolean takesFirstRow() {
    return poolsPrompt && pooling.equals(List.of(Pooling.FIRST));
  }

  public boolean takesLastRow() {
    return pooling.equals(List.of(Pooling.LAST));
  }

  /** Returns the width of the result, given that of the rows. */
  public int width(int rowWidth) {
    int width = rowWidth * pooling.size();
    for (Layer layer : head) {
      if (layer instanceof Dense dense) width = dense.projection.weight().rows();
    }
    return width;
  }
}
