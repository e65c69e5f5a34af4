package dev.adder.program;

import dev.adder.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** One operation on each of some views. Only attention may look beyond its own view. */
public sealed interface ViewStep {
  /** The size of every attention head. */
  int HEAD = 64;

  Grid input();

  /** Returns the grid that is written, which for attention is the input. */
  Grid output();

  /** Layer normalisation of each row. */
  record Normalise(Grid input, Norm norm, Grid output) implements ViewStep {}

  /** Normalises groups of neighbouring channels over a whole view, and then applies ReLU. */
  record NormaliseGroups(Grid input, Norm norm, int groups, Grid output) implements ViewStep {}

  /**
   * Projects the start of each row, normalised first if there is a norm. With a reach of one, it
   * projects the 3 x 3 cells around, whole and line by line, and edges repeat. Weights are FP32.
   *
   * @param precise whether it must not be computed in 16 bits
   */
  record Project(
      Grid input,
      @Nullable Norm norm,
      int reach,
      Projection projection,
      Activation activation,
      @Nullable Blend blend,
      boolean precise,
      Grid output)
      implements ViewStep {}

  /** Makes a projection's output {@code keep * output + gain * result}, channel by channel. */
  record Blend(Tensor keep, Tensor gain) {}

  /**
   * Takes rows of queries, keys and values, normalises and rotates the first two by head, and keeps
   * the last two for {@link Attend}. The first half of a head turns with its cell's line, and the
   * second with its column, both counted from one; leading rows do not turn.
   */
  record PrepareHeads(
      Grid input,
      @Nullable Norm queryNorm,
      @Nullable Norm keyNorm,
      @Nullable Rotary rotary,
      boolean acrossViews)
      implements ViewStep {
    @Override
    public Grid output() {
      return input;
    }
  }

  /** Replaces each query by its attention to every row of its view, or of all views. */
  record Attend(Grid input, boolean acrossViews) implements ViewStep {
    @Override
    public Grid output() {
      return input;
    }
  }

  /**
   * Adds a table to the cells, if there is one, and gives them new leading rows: one set for the
   * first view, and one for the others.
   */
  record Lead(Grid input, @Nullable Tensor table, Tensor first, Tensor others, Grid output)
      implements ViewStep {}

  /** Cuts each cell's values in four, for 2 x 2 cells, line by line. */
  record Spread(Grid input, Grid output) implements ViewStep {}

  /**
   * Resizes the cells bilinearly, and appends two channels: where each one's centre is, from {@code
   * -right} to {@code right} and from {@code -bottom} to {@code bottom}.
   */
  record Resize(Grid input, float right, float bottom, Grid output) implements ViewStep {}
}
