package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The steps that care where in its grid a cell is. Each row of a batch is then a view: one image.
 */
public sealed interface GridStep extends Step.WithOutput {
  /** The size of every attention head over grids. */
  int HEAD = 64;

  Buffer input();

  @Override
  default List<Buffer> reads() {
    return List.of(input());
  }

  @Override
  default List<Tensor> tensors() {
    return List.of();
  }

  @Override
  default String label() {
    return getClass().getSimpleName().replaceAll("(?<=.)(?=[A-Z])", " ").toLowerCase(Locale.ROOT);
  }

  /** Returns the attention heads of a buffer whose rows hold queries, keys and values. */
  static int heads(Buffer packed) {
    return packed.width() / 3 / HEAD;
  }

  /** Projects the 3 x 3 cells around each, whole and line by line. Edges repeat. */
  record Convolve2d(Buffer input, Product product) implements GridStep {
    @Override
    public Buffer output() {
      return product.output();
    }

    @Override
    public List<Product> products() {
      return List.of(product);
    }

    @Override
    public List<Buffer> reads() {
      return product.accumulate() ? List.of(input, output()) : List.of(input);
    }

    @Override
    public List<Tensor> tensors() {
      return product.tensors();
    }
  }

  /** Normalises groups of neighbouring channels over a whole view, and then applies ReLU. */
  record GroupNorm(Buffer input, Norm norm, int groups, Buffer output) implements GridStep {
    @Override
    public List<Tensor> tensors() {
      return Norm.tensorsOf(norm);
    }
  }

  /**
   * Takes rows of queries, keys and values, normalises and rotates the first two by head, and keeps
   * the last two for {@link Attend}. The first half of a head turns with its cell's line, and the
   * second with its column, both counted from one; leading rows do not turn.
   *
   * @param turns the rotary's table, for every line and column
   */
  record PrepareHeads(
      Buffer input,
      @Nullable Norm queryNorm,
      @Nullable Norm keyNorm,
      @Nullable Rotary rotary,
      @Nullable Tensor turns,
      boolean acrossViews)
      implements GridStep {
    @Override
    public Buffer output() {
      return input;
    }

    @Override
    public List<Tensor> tensors() {
      return Stream.concat(Norm.tensorsOf(queryNorm, keyNorm).stream(), Stream.ofNullable(turns))
          .toList();
    }
  }

  /** Replaces each query by its attention to every row of its view, or of all views. */
  record Attend(Buffer input, boolean acrossViews) implements GridStep {
    @Override
    public Buffer output() {
      return input;
    }

    @Override
    public boolean mixesRows() {
      return acrossViews;
    }
  }

  /**
   * Adds a table to the cells, if there is one, and gives them new leading rows: one set for the
   * first view, and one for the others.
   */
  record Prepend(Buffer input, @Nullable Tensor table, Tensor first, Tensor others, Buffer output)
      implements GridStep {
    @Override
    public List<Tensor> tensors() {
      return Stream.concat(Stream.ofNullable(table), Stream.of(first, others)).toList();
    }
  }

  /** Cuts each cell's values in four, for 2 x 2 cells, line by line. */
  record PixelShuffle(Buffer input, Buffer output) implements GridStep {}

  /**
   * Resizes the cells bilinearly, and appends two channels: where each one's centre is, from {@code
   * -right} to {@code right} and from {@code -bottom} to {@code bottom}.
   */
  record Resize(Buffer input, float right, float bottom, Buffer output) implements GridStep {}
}
