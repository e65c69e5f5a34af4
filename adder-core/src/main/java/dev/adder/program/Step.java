package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One fused operation on every row of a batch. */
public sealed interface Step {
  /** Returns the buffers whose values the step needs, its main input first. */
  List<Buffer> reads();

  List<Buffer> writes();

  /** Returns the step's matrices and vectors. */
  List<Tensor> tensors();

  /** Names the step in a profile, alike for steps that do the same work. */
  String label();

  default List<Buffer> buffers() {
    return Stream.concat(reads().stream(), writes().stream()).distinct().toList();
  }

  default List<Product> products() {
    return List.of();
  }

  /** Says whether a row's result depends on other rows. */
  default boolean mixesRows() {
    return stateFloats() > 0;
  }

  private static List<Tensor> present(Stream<@Nullable Tensor> tensors, @Nullable Norm... norms) {
    return Stream.concat(Norm.tensorsOf(norms).stream(), tensors).filter(Objects::nonNull).toList();
  }

  /** A step that writes one buffer. */
  sealed interface WithOutput extends Step
      permits Embed,
          Inject,
          Clamp,
          Normalise,
          HeadLinear,
          Shrink,
          Attention,
          CrossAttention,
          Experts,
          Elementwise,
          Convolve,
          Delta,
          GridStep {
    Buffer output();

    @Override
    default List<Buffer> writes() {
      return List.of(output());
    }
  }

  /** Returns how many values the step carries from one position of a sequence to the next. */
  default int stateFloats() {
    return 0;
  }

  /**
   * Looks up each token's row, scales it, and adds its position's row and its type's if there are
   * such tables. A token of the second type is given as its id plus the rows of {@code tokens}.
   */
  record Embed(
      Tensor tokens, @Nullable Tensor positions, @Nullable Tensor types, float scale, Buffer output)
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of();
    }

    @Override
    public List<Tensor> tensors() {
      return present(Stream.of(tokens, positions, types));
    }

    @Override
    public String label() {
      return "embed";
    }
  }

  /**
   * Stores or adds the values that a batch gives for a picture's rows, from some column of those
   * on. Other rows stay as they are.
   */
  record Inject(int from, boolean adds, Buffer output) implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(output);
    }

    @Override
    public List<Tensor> tensors() {
      return List.of();
    }

    @Override
    public String label() {
      return "pictures";
    }
  }

  /** Holds each value within two bounds, and then applies an activation. */
  record Clamp(Buffer input, float low, float high, Activation activation, Buffer output)
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(input);
    }

    @Override
    public List<Tensor> tensors() {
      return List.of();
    }

    @Override
    public String label() {
      return "clamp";
    }

    public float apply(float value) {
      return activation.apply(Math.min(Math.max(value, low), high));
    }
  }

  /** Normalises a buffer into another. */
  record Normalise(Buffer input, Norm norm, Buffer output) implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(input);
    }

    @Override
    public List<Tensor> tensors() {
      return present(Stream.empty(), norm);
    }

    @Override
    public String label() {
      return "norm";
    }
  }

  /**
   * Multiplies each head of a row by a matrix of its own. A head's first values take no part: they
   * lead its output too, or are left out.
   *
   * @param weights for each head and each of its other inputs, a row of outputs
   */
  record HeadLinear(
      Buffer input, int heads, int leading, boolean keepsLeading, Tensor weights, Buffer output)
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(input);
    }

    @Override
    public List<Tensor> tensors() {
      return List.of(weights);
    }

    @Override
    public String label() {
      return "linear by head";
    }

    /** Returns the rows of a head's matrix. */
    public int inputs() {
      return input.width() / heads - leading;
    }

    public int outputs() {
      return output.width() / heads - kept();
    }

    public int kept() {
      return keepsLeading ? leading : 0;
    }
  }

  /** Projects one input, normalised first if there is a norm, to each of several outputs. */
  record Linear(Buffer input, @Nullable Norm norm, List<Product> products) implements Step {
    public List<Tensor> matrices() {
      return products.stream().flatMap(product -> product.matrices().stream()).toList();
    }

    @Override
    public List<Buffer> reads() {
      return Stream.concat(
              Stream.of(input), products.stream().filter(Product::accumulate).map(Product::output))
          .toList();
    }

    @Override
    public List<Buffer> writes() {
      return products.stream().map(Product::output).toList();
    }

    @Override
    public List<Tensor> tensors() {
      return present(products.stream().flatMap(product -> product.tensors().stream()), norm);
    }

    @Override
    public String label() {
      return matrices().stream()
          .map(matrix -> Integer.toString(matrix.rows()))
          .collect(Collectors.joining("+", "linear " + input.width() + " to ", ""));
    }
  }

  /**
   * Attends. Each head is normalised, and queries and keys are rotated, which may overwrite them;
   * then keys and values join those of earlier positions in the KV slot. Where attention is not
   * causal, nothing in the slot outlasts the step, so all steps name the same.
   *
   * @param sinks for each query head, a score that takes a share of the softmax and adds no value
   * @param distanceBias for each query head, what is added to a score by how far its key is after
   *     the query, from some distance before to as far after; the outermost also serve beyond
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
      @Nullable Tensor distanceBias,
      int slot,
      boolean borrows,
      Buffer output)
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(queries, keys, values);
    }

    @Override
    public List<Tensor> tensors() {
      return present(Stream.of(sinks, distanceBias), queryNorm, keyNorm, valueNorm);
    }

    @Override
    public String label() {
      return "attention";
    }

    /** Returns the furthest distance that has a bias of its own. */
    public int biasReach() {
      return distanceBias == null ? 0 : distanceBias.columns() / heads.queries() / 2;
    }

    Attention with(Heads otherHeads, @Nullable Rotary otherRotary) {
      return new Attention(
          queries,
          keys,
          values,
          otherHeads,
          queryNorm,
          keyNorm,
          valueNorm,
          otherRotary,
          sinks,
          distanceBias,
          slot,
          borrows,
          output);
    }

    @Override
    public boolean mixesRows() {
      return true;
    }
  }

  /**
   * Attends to keys and values that another program has left in a KV slot, in the sequence's own
   * pages. Every query sees all of them.
   *
   * @param from the position of the first, which starts a page
   */
  record CrossAttention(Buffer queries, Heads heads, int slot, int from, int length, Buffer output)
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(queries);
    }

    @Override
    public List<Tensor> tensors() {
      return List.of();
    }

    @Override
    public String label() {
      return "cross-attention";
    }

    /**
     * Returns the attention with the same heads and slot, whose kernels a GPU also uses for this.
     */
    public Attention likeness() {
      return new Attention(
          queries, queries, queries, heads, null, null, null, null, null, null, slot, true, output);
    }

    @Override
    public boolean mixesRows() {
      return true;
    }
  }

  /** Stores or adds what the experts that a router's scores pick make of a normalised input. */
  record Experts(Buffer input, Norm norm, Buffer scores, Mixture mixture, Buffer output)
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(input, scores);
    }

    @Override
    public List<Tensor> tensors() {
      return present(mixture.tensors(), norm);
    }

    @Override
    public String label() {
      return "experts";
    }

    public boolean accumulates() {
      return input.equals(output);
    }
  }

  /**
   * Changes a buffer in place. With a norm, which is applied to each run of the input that is as
   * wide as it, the output becomes {@code (output + norm(input)) * scale}. With none, it is
   * multiplied by the input's columns from {@code from} on, or by its only one. If it is its own
   * input, each run of {@code from} columns is just normalised, with its part of the weights.
   */
  record Elementwise(Buffer input, @Nullable Norm norm, float scale, int from, Buffer output)
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(input, output);
    }

    @Override
    public List<Tensor> tensors() {
      return present(Stream.empty(), norm);
    }

    @Override
    public String label() {
      return "elementwise";
    }

    public boolean onlyNormalises() {
      return norm != null && input.equals(output);
    }

    /** Returns how many columns are normalised together. */
    public int run() {
      return norm == null ? output.width() : onlyNormalises() ? from : norm.weight().columns();
    }

    /** Returns the norm of the run that starts at a column. */
    public Norm normAt(int column) {
      Norm whole = Objects.requireNonNull(norm);
      return onlyNormalises()
          ? Norm.rms(
              Tensor.computed(
                  "group",
                  from,
                  () -> Arrays.copyOfRange(whole.weight().values(), column, column + from)),
              whole.epsilon())
          : whole;
    }
  }

  /**
   * Gives {@code activation(taps over the last positions of input * before) * after}, channel by
   * channel. Its state is those products at the earlier positions, oldest first.
   *
   * @param taps every channel's weight for the oldest position, then for the next, and so on; and
   *     last, every channel's bias
   */
  record Convolve(
      Buffer input,
      @Nullable Buffer before,
      @Nullable Buffer after,
      Tensor taps,
      Activation activation,
      Buffer output)
      implements WithOutput {
    public static final int MOST_TAPS = 4;

    @Override
    public List<Buffer> reads() {
      return Stream.of(input, before, after).filter(Objects::nonNull).toList();
    }

    @Override
    public List<Tensor> tensors() {
      return List.of(taps);
    }

    @Override
    public String label() {
      return "convolution";
    }

    public int length() {
      return taps.columns() / input.width() - 1;
    }

    @Override
    public int stateFloats() {
      return (length() - 1) * input.width();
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
      implements WithOutput {
    @Override
    public List<Buffer> reads() {
      return List.of(heads, strengths, decays, gates);
    }

    @Override
    public List<Tensor> tensors() {
      return present(Stream.of(rule.rates(), rule.biases(), rule.norm().weight(), rule.skips()));
    }

    @Override
    public String label() {
      return "delta rule";
    }

    @Override
    public int stateFloats() {
      return rule.values() * rule.size() * rule.valueSize();
    }
  }

  /**
   * The first half of each row's low-rank adapter: multiplies the input by that adapter's matrix. A
   * row without one may get anything finite.
   *
   * @param down for each adapter, a padded row for each output
   * @param epsilon that of an RMS norm whose weights are in the matrix already, or {@link #NO_NORM}
   */
  record Shrink(Buffer input, Tensor down, float epsilon, Buffer output) implements WithOutput {
    public static final float NO_NORM = -1;

    @Override
    public List<Buffer> reads() {
      return List.of(input);
    }

    @Override
    public List<Tensor> tensors() {
      return List.of(down);
    }

    @Override
    public String label() {
      return "adapter: shrink";
    }

    public boolean isNormed() {
      return epsilon != NO_NORM;
    }
  }

  /**
   * The second half, after the {@link Linear} step between them. Each target has a share of the
   * shrunk values, in order, and gets their product with its matrix added. It then becomes {@code
   * activation(sums) * scale}; with a gate only the first does, times the second.
   */
  record Expand(
      Buffer shrunk, List<Target> targets, Activation activation, float scale, boolean gated)
      implements Step {
    /** Takes for each adapter a padded row for each shrunk value. */
    public record Target(Buffer sums, Tensor up) {}

    @Override
    public List<Buffer> reads() {
      return Stream.concat(Stream.of(shrunk), targets.stream().map(Target::sums)).toList();
    }

    @Override
    public List<Buffer> writes() {
      return targets.stream().limit(gated ? 1 : targets.size()).map(Target::sums).toList();
    }

    @Override
    public List<Tensor> tensors() {
      return targets.stream().map(Target::up).toList();
    }

    @Override
    public String label() {
      return "adapter: expand";
    }

    /** Returns a multiple of four. */
    public int rank() {
      return shrunk.width() / targets.size();
    }

    /** Says whether it leaves a row without an adapter as it is. */
    public boolean onlyAdds() {
      return activation == Activation.IDENTITY && scale == 1 && !gated;
    }
  }

  /**
   * One output of a {@link Linear} step: {@code activation(projection(x)) * scale * factor(x)},
   * stored or added to the output. A gated FFN's gate is the projection, and its up the factor.
   *
   * @param layerScale over grids, how it is added
   * @param precise over grids, whether it must not be computed in 16 bits
   */
  record Product(
      Projection projection,
      Activation activation,
      float scale,
      @Nullable Tensor factor,
      boolean accumulate,
      Buffer output,
      @Nullable LayerScale layerScale,
      boolean precise) {
    public Product(
        Projection projection,
        Activation activation,
        float scale,
        @Nullable Tensor factor,
        boolean accumulate,
        Buffer output) {
      this(projection, activation, scale, factor, accumulate, output, null, false);
    }

    /** Returns the projection and its activation alone, which replace the output. */
    public Product plain() {
      return new Product(projection, activation, 1, null, false, output);
    }

    List<Tensor> tensors() {
      return present(
          Stream.concat(
              Stream.of(projection.weight(), projection.bias(), factor),
              layerScale == null ? Stream.empty() : Stream.of(layerScale.keep, layerScale.gain)));
    }

    /** Returns the one or two matrices that are multiplied. */
    public List<Tensor> matrices() {
      return factor == null ? List.of(projection.weight()) : List.of(projection.weight(), factor);
    }
  }

  /** Makes a product's output {@code keep * output + gain * result}, channel by channel. */
  record LayerScale(Tensor keep, Tensor gain) {}
}
