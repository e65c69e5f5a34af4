package dev.adder.program;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One fused operation on every row of a batch. */
public sealed interface Step {
  /** Returns every buffer that the step reads or writes. */
  List<Buffer> buffers();

  /** Returns the step's matrices and vectors. */
  default List<Tensor> tensors() {
    Stream<@Nullable Tensor> all =
        switch (this) {
          case Embed embed -> Stream.of(embed.tokens, embed.positions);
          case Normalise normalise -> tensorsOf(normalise.norm);
          case Experts experts ->
              Stream.concat(
                  tensorsOf(experts.norm),
                  experts.mixture.experts().stream().flatMap(expert -> expert.matrices().stream()));
          case Attention attention ->
              Stream.concat(tensorsOf(attention.queryNorm), tensorsOf(attention.keyNorm));
          case Linear linear ->
              Stream.concat(
                  tensorsOf(linear.norm),
                  linear.products.stream()
                      .flatMap(
                          product ->
                              Stream.of(
                                  product.projection.weight(),
                                  product.projection.bias(),
                                  product.factor)));
        };
    return all.filter(Objects::nonNull).toList();
  }

  private static Stream<@Nullable Tensor> tensorsOf(@Nullable Norm norm) {
    return norm == null ? Stream.empty() : Stream.of(norm.weight(), norm.bias());
  }

  /** Names the step in a profile, alike for steps that do the same work. */
  default String label() {
    return switch (this) {
      case Embed _ -> "embed";
      case Normalise _ -> "norm";
      case Attention _ -> "attention";
      case Experts _ -> "experts";
      case Linear linear -> {
        List<Tensor> matrices =
            linear.products.stream().flatMap(product -> product.matrices().stream()).toList();
        yield "linear "
            + linear.input.width()
            + " to "
            + matrices.stream()
                .map(matrix -> Integer.toString(matrix.rows()))
                .collect(Collectors.joining("+"));
      }
    };
  }

  /** Looks up each token's row, scales it, and adds its position's row if there is such a table. */
  record Embed(Tensor tokens, @Nullable Tensor positions, float scale, Buffer output)
      implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(output);
    }
  }

  /** Normalises a buffer into another. */
  record Normalise(Buffer input, Norm norm, Buffer output) implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(input, output);
    }
  }

  /** Projects one input, normalised first if there is a norm, to each of several outputs. */
  record Linear(Buffer input, @Nullable Norm norm, List<Product> products) implements Step {
    @Override
    public List<Buffer> buffers() {
      return Stream.concat(Stream.of(input), products.stream().map(Product::output)).toList();
    }
  }

  /**
   * Attends. Queries and keys are normalised by head and rotated, which may overwrite them; then
   * keys and values join those of earlier positions in the KV slot.
   */
  record Attention(
      Buffer queries,
      Buffer keys,
      Buffer values,
      Heads heads,
      @Nullable Norm queryNorm,
      @Nullable Norm keyNorm,
      @Nullable Rotary rotary,
      int slot,
      Buffer output)
      implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(queries, keys, values, output);
    }
  }

  /**
   * Adds to the stream what the experts that a router's scores pick make of its normalised values.
   */
  record Experts(Buffer stream, Norm norm, Buffer scores, Mixture mixture) implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(stream, scores);
    }

    /** Returns the error of a back end that has no kernels for this step. */
    public static AdderException unsupported() {
      return Status.UNSUPPORTED.error("Mixtures of experts run only on the CPU. Use --device cpu.");
    }
  }

  /**
   * One output of a {@link Linear} step: {@code activation(projection(x)) * scale * factor(x)},
   * stored or added to the output. A gated FFN's gate is the projection, and its up the factor.
   */
  record Product(
      Projection projection,
      Activation activation,
      float scale,
      @Nullable Tensor factor,
      boolean accumulate,
      Buffer output) {
    /** Returns the one or two matrices that are multiplied. */
    public List<Tensor> matrices() {
      return factor == null ? List.of(projection.weight()) : List.of(projection.weight(), factor);
    }
  }
}
