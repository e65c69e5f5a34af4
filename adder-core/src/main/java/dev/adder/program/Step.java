package dev.adder.program;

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
          case Blend blend -> tensorsOf(blend.norm);
          case Convolve convolve -> Stream.of(convolve.taps);
          case Delta delta ->
              Stream.of(delta.rule.rates(), delta.rule.biases(), delta.rule.norm().weight());
          case Experts experts -> Stream.concat(tensorsOf(experts.norm), experts.mixture.tensors());
          case Attention attention ->
              Stream.concat(
                  Stream.of(attention.queryNorm, attention.keyNorm, attention.valueNorm)
                      .flatMap(Step::tensorsOf),
                  Stream.of(attention.sinks));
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

  /** Returns how many values the step carries from one position of a sequence to the next. */
  default int stateFloats() {
    return 0;
  }

  /** Names the step in a profile, alike for steps that do the same work. */
  default String label() {
    return switch (this) {
      case Embed _ -> "embed";
      case Normalise _ -> "norm";
      case Attention _ -> "attention";
      case Experts _ -> "experts";
      case Blend _ -> "blend";
      case Convolve _ -> "convolution";
      case Delta _ -> "delta rule";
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
    public List<Tensor> matrices() {
      return products.stream().flatMap(product -> product.matrices().stream()).toList();
    }

    @Override
    public List<Buffer> buffers() {
      return Stream.concat(Stream.of(input), products.stream().map(Product::output)).toList();
    }
  }

  /**
   * Attends. Each head is normalised, and queries and keys are rotated, which may overwrite them;
   * then keys and values join those of earlier positions in the KV slot.
   *
   * @param sinks for each query head, a score that takes a share of the softmax and adds no value
   * @param borrows whether an earlier step has put the same keys and values in the slot
   */
  record Attention(
      Buffer queries,
      Buffer keys,
      Buffer values,
      Heads heads,
      @Nullable Norm queryNorm,
      @Nullable Norm keyNorm,
      @Nullable Norm valueNorm,
      @Nullable Rotary rotary,
      @Nullable Tensor sinks,
      int slot,
      boolean borrows,
      Buffer output)
      implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(queries, keys, values, output);
    }
  }

  /** Stores or adds what the experts that a router's scores pick make of a normalised input. */
  record Experts(Buffer input, Norm norm, Buffer scores, Mixture mixture, Buffer output)
      implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(input, scores, output);
    }

    public boolean accumulates() {
      return input.equals(output);
    }
  }

  /**
   * Changes a buffer in place. With a norm, which is applied to each run of the input that is as
   * wide as it, the output becomes {@code (output + norm(input)) * scale}. With none, it is
   * multiplied by the input's columns from {@code from} on, or by its only one.
   */
  record Blend(Buffer input, @Nullable Norm norm, float scale, int from, Buffer output)
      implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(input, output);
    }
  }

  /**
   * Gives {@code activation(taps over the last positions of input * before) * after}, channel by
   * channel. Its state is those products at the earlier positions, oldest first.
   *
   * @param taps every channel's weight for the oldest position, then for the next, and so on
   */
  record Convolve(
      Buffer input,
      @Nullable Buffer before,
      @Nullable Buffer after,
      Tensor taps,
      Activation activation,
      Buffer output)
      implements Step {
    public static final int MOST_TAPS = 4;

    @Override
    public List<Buffer> buffers() {
      return Stream.of(input, before, after, output).filter(Objects::nonNull).toList();
    }

    public int length() {
      return taps.columns() / input.width();
    }

    @Override
    public int stateFloats() {
      return taps.columns() - input.width();
    }
  }

  /**
   * Applies a {@link DeltaRule}.
   *
   * @param heads the queries, then the keys, then the values
   * @param gates the factors on the normalised outputs
   */
  record Delta(
      Buffer heads, Buffer strengths, Buffer decays, Buffer gates, DeltaRule rule, Buffer output)
      implements Step {
    @Override
    public List<Buffer> buffers() {
      return List.of(heads, strengths, decays, gates, output);
    }

    @Override
    public int stateFloats() {
      return rule.values() * rule.size() * rule.size();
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
