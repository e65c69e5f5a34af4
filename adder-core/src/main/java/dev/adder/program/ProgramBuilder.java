package dev.adder.program;

import static java.util.Objects.requireNonNull;

import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Writes a program in the words of a paper, and fuses the steps as it goes. */
public final class ProgramBuilder {
  private final List<Step> steps = new ArrayList<>();
  private final List<Input> inputs = new ArrayList<>();
  private int buffers;
  private int slots;

  ProgramBuilder() {}

  /** The weights and shape of one attention block. */
  public record AttentionBlock(
      Projection query,
      Projection key,
      Projection value,
      Projection output,
      Heads heads,
      @Nullable Norm queryNorm,
      @Nullable Norm keyNorm,
      @Nullable Norm valueNorm,
      @Nullable Tensor sinks) {
    public AttentionBlock(
        Projection query,
        Projection key,
        Projection value,
        Projection output,
        Heads heads,
        @Nullable Norm queryNorm,
        @Nullable Norm keyNorm) {
      this(query, key, value, output, heads, queryNorm, keyNorm, null, null);
    }
  }

  /** The weights of a short convolution between two gates. */
  public record ConvolutionBlock(
      Projection before, Projection after, Projection input, Tensor taps, Projection output) {}

  /** The weights of a gated delta rule, whose heads first pass a short convolution. */
  public record DeltaBlock(
      Projection heads,
      Projection strengths,
      Projection decays,
      Projection gates,
      Tensor taps,
      DeltaRule rule,
      Projection output) {}

  /** The weights of Mamba-2, whose norm takes each key head's share of the outputs by itself. */
  public record MambaBlock(
      Projection heads,
      Projection steps,
      Projection gates,
      Tensor taps,
      DeltaRule rule,
      Norm norm,
      Projection output) {}

  /**
   * The weights of attention over one compressed vector for each position, whose first values are
   * rotated.
   *
   * @param query gives each head the part that is rotated, and then the rest
   * @param latent gives the values that are normalised
   * @param position gives a whole vector, which is zero but for the rotated part
   * @param keysUp takes the rest of each query into the vector's space, as {@link Step.HeadLinear}
   *     has it
   * @param valuesUp takes each head's result out of it
   */
  public record LatentBlock(
      Projection query,
      Projection latent,
      Norm norm,
      Projection position,
      Tensor keysUp,
      Tensor valuesUp,
      Projection output,
      Heads heads) {}

  /** The weights of one feed-forward block, which is gated if it has a factor. */
  public record FeedForward(
      Projection inner, Activation activation, @Nullable Tensor factor, Projection down) {}

  public Residual embed(Tensor tokens, @Nullable Tensor positions, float scale) {
    return embed(tokens, positions, null, scale);
  }

  public Residual embed(
      Tensor tokens, @Nullable Tensor positions, @Nullable Tensor types, float scale) {
    Buffer output = buffer(tokens.columns());
    if (inputs.stream().noneMatch(Input.Tokens.class::isInstance))
      inputs.add(new Input.Tokens(tokens.rows() * (types == null ? 1 : types.rows())));
    steps.add(new Step.Embed(tokens, positions, types, scale, output));
    return new Residual(output);
  }

  /** Starts from values that are given for each row. */
  public Residual input(int width) {
    Buffer given = buffer(width);
    inputs.add(new Input.Rows(given));
    return new Residual(given);
  }

  /** Ends the program with the projection to the vocabulary. */
  public Program logits(Normed x, Tensor head, float scale, int maxPositions) {
    return logits(x.project(new Projection(head, null), Activation.IDENTITY, scale), maxPositions);
  }

  /** Does the same, and also gives some values of the rows that ask for logits. */
  public Program logitsAndRows(Normed x, Tensor head, Residual rows, int maxPositions) {
    return logits(x, head, 1, maxPositions).alsoGiving(List.of(rows.buffer));
  }

  /** Does the same with {@code cap * tanh(logit / cap)}. The division is left to the norm. */
  public Program cappedLogits(Residual x, Norm norm, Tensor head, float cap, int maxPositions) {
    return logits(
        x.norm(norm.times(1 / cap)).project(new Projection(head, null), Activation.TANH, cap),
        maxPositions);
  }

  /** Returns the latest attention, for later layers to borrow its keys and values. */
  public Step.Attention latestAttention() {
    return (Step.Attention)
        steps.reversed().stream()
            .filter(Step.Attention.class::isInstance)
            .findFirst()
            .orElseThrow();
  }

  /** Computes a block's output apart from the stream. */
  public Residual alone(Branch branch) {
    return new Normed(branch.input, null)
        .project(branch.projection, Activation.IDENTITY, branch.scale);
  }

  /** Multiplies what goes into a block's last projection by some columns of other values. */
  public Branch gated(Branch branch, Residual factors, int from) {
    steps.add(new Step.Elementwise(factors.buffer, null, 1, from, branch.input));
    return branch;
  }

  /** Ends the program with several buffers' values of every row. */
  public Program rows(List<Residual> all, int maxPositions) {
    return rows(all.getFirst(), maxPositions)
        .alsoGiving(all.stream().map(each -> each.buffer).toList());
  }

  /**
   * Attends with queries, keys and values that are projected already, and leaves out the block's
   * last projection.
   */
  public Residual attend(
      Residual queries,
      Residual keys,
      Residual values,
      AttentionBlock block,
      @Nullable Rotary rotary) {
    return new Residual(
        attend(List.of(queries.buffer, keys.buffer, values.buffer), block, rotary, null));
  }

  private Buffer attend(
      List<Buffer> parts,
      AttentionBlock block,
      @Nullable Rotary rotary,
      @Nullable Tensor distanceBias) {
    Buffer output = buffer(block.query.weight().rows());
    steps.add(
        new Step.Attention(
            parts.get(0),
            parts.get(1),
            parts.get(2),
            block.heads,
            block.queryNorm,
            block.keyNorm,
            block.valueNorm,
            rotary,
            block.sinks,
            distanceBias,
            block.heads.causal() ? slots++ : slots,
            false,
            output));
    return output;
  }

  /** Ends the program with some values of every row. */
  public Program rows(Residual x, int maxPositions) {
    return finish(new Output.Rows(x.buffer), maxPositions);
  }

  public Program pooled(Residual x, Readout readout, int maxPositions) {
    return finish(new Output.Pooled(x.buffer, readout), maxPositions);
  }

  private Program logits(Residual x, int maxPositions) {
    return finish(new Output.Logits(x.buffer), maxPositions);
  }

  private Program finish(Output output, int maxPositions) {
    return new Program(
        List.copyOf(inputs), List.copyOf(steps), List.of(output), maxPositions, null);
  }

  private Buffer buffer(int width) {
    return new Buffer(buffers++, width);
  }

  private Step.Product plain(Projection projection) {
    return new Step.Product(
        projection, Activation.IDENTITY, 1, null, false, buffer(projection.weight().rows()));
  }

  /** The residual stream, or other values that a step has given. */
  public final class Residual {
    private final Buffer buffer;

    private Residual(Buffer buffer) {
      this.buffer = buffer;
    }

    public Normed norm(Norm norm) {
      return new Normed(buffer, norm);
    }

    /** Returns the stream as the input of a block that has no norm before it. */
    public Normed plain() {
      return new Normed(buffer, null);
    }

    /** Starts a block whose last projection takes these values. */
    public Branch through(Projection projection) {
      return new Branch(buffer, projection, 1);
    }

    /** Adds a mixture's output, in place. Its router reads the same normalised values. */
    public Residual plusMixture(Norm norm, Projection router, Mixture mixture) {
      steps.add(new Step.Experts(buffer, norm, norm(norm).project(router).buffer, mixture, buffer));
      return this;
    }

    /** Computes a mixture's output apart from the stream. */
    public Residual mixture(Norm norm, Residual scores, Mixture mixture) {
      Buffer output = buffer(buffer.width());
      steps.add(new Step.Experts(buffer, norm, scores.buffer, mixture, output));
      return new Residual(output);
    }

    /** Adds other values after normalising them, and scales the sum, in place. */
    public Residual plus(Residual other, Norm norm, float scale) {
      steps.add(new Step.Elementwise(other.buffer, norm, scale, 0, buffer));
      return this;
    }

    /** Normalises each half by itself, in place, with two RMS norms that differ only in weights. */
    public Residual normHalves(Norm first, Norm second) {
      int half = buffer.width() / 2;
      Tensor weights =
          Tensor.computed(
              first.weight().name(),
              buffer.width(),
              () -> {
                float[] both = Arrays.copyOf(first.weight().values(), 2 * half);
                System.arraycopy(second.weight().values(), 0, both, half, half);
                return both;
              });
      steps.add(new Step.Elementwise(buffer, Norm.rms(weights, first.epsilon()), 1, half, buffer));
      return this;
    }

    /** Multiplies by other values, in place. */
    public Residual times(Residual factors) {
      steps.add(new Step.Elementwise(factors.buffer, null, 1, 0, buffer));
      return this;
    }

    /** Returns a copy that is held within two bounds, and then activated. */
    public Residual clamped(float low, float high, Activation activation) {
      Buffer output = buffer(buffer.width());
      steps.add(new Step.Clamp(buffer, low, high, activation, output));
      return new Residual(output);
    }

    /** Adds a block's output, in place. */
    public Residual plus(Branch branch) {
      steps.add(
          new Step.Linear(
              branch.input,
              null,
              List.of(
                  new Step.Product(
                      branch.projection, Activation.IDENTITY, branch.scale, null, true, buffer))));
      return this;
    }
  }

  /** A normalised stream, whose norm is left to the projection that follows. */
  public final class Normed {
    private final Buffer input;
    private final @Nullable Norm norm;

    private Normed(Buffer input, @Nullable Norm norm) {
      this.input = input;
      this.norm = norm;
    }

    public Residual project(Projection projection) {
      return project(projection, Activation.IDENTITY, 1);
    }

    public Residual project(Projection projection, Activation activation, float scale) {
      Buffer output = buffer(projection.weight().rows());
      steps.add(
          new Step.Linear(
              input,
              norm,
              List.of(new Step.Product(projection, activation, scale, null, false, output))));
      return new Residual(output);
    }

    /** Makes several projections in one step. */
    public List<Residual> projectEach(Projection... projections) {
      return projectAll(projections).stream().map(Residual::new).toList();
    }

    private List<Buffer> projectAll(Projection... projections) {
      List<Step.Product> products = Stream.of(projections).map(ProgramBuilder.this::plain).toList();
      steps.add(new Step.Linear(input, norm, products));
      return products.stream().map(Step.Product::output).toList();
    }

    /** Attends in a KV slot of its own, so that a loop's passes do not share one. */
    public Branch attend(AttentionBlock block, @Nullable Rotary rotary) {
      return attend(block, rotary, null);
    }

    public Branch attend(
        AttentionBlock block, @Nullable Rotary rotary, @Nullable Tensor distanceBias) {
      List<Buffer> parts = projectAll(block.query, block.key, block.value);
      return new Branch(
          ProgramBuilder.this.attend(parts, block, rotary, distanceBias), block.output, 1);
    }

    /** Attends with queries of its own to an earlier attention's keys and values. */
    public Residual attendLike(Step.Attention lender, Projection query, Norm queryNorm) {
      Buffer output = buffer(lender.output().width());
      steps.add(
          new Step.Attention(
              project(query).buffer,
              lender.keys(),
              lender.values(),
              lender.heads(),
              queryNorm,
              lender.keyNorm(),
              lender.valueNorm(),
              lender.rotary(),
              null,
              null,
              lender.slot(),
              true,
              output));
      return new Residual(output);
    }

    /**
     * Attends to some positions of the latest attention's slot, which {@link #leaveKeysAndValues}
     * fills.
     */
    public Branch attendAcross(AttentionBlock block, int from, int length) {
      Buffer queries = project(block.query).buffer;
      Buffer output = buffer(queries.width());
      steps.add(
          new Step.CrossAttention(
              queries, block.heads.bothWays(), slots - 1, from, length, output));
      return new Branch(output, block.output, 1);
    }

    /**
     * Fills a KV slot of its own, and returns the keys. Only attention does that, so each row
     * attends to itself.
     */
    public Residual leaveKeysAndValues(AttentionBlock block) {
      List<Buffer> parts = projectAll(block.key, block.value);
      Heads own = block.heads;
      steps.add(
          new Step.Attention(
              parts.get(0),
              parts.get(0),
              parts.get(1),
              new Heads(own.keys(), own.keys(), own.size(), own.scale(), 1, true),
              null,
              null,
              null,
              null,
              null,
              null,
              slots++,
              false,
              buffer(parts.get(0).width())));
      return new Residual(parts.get(0));
    }

    public Branch convolve(ConvolutionBlock block) {
      List<Buffer> parts = projectAll(block.input, block.before, block.after);
      Buffer output = buffer(parts.getFirst().width());
      steps.add(
          new Step.Convolve(
              parts.get(0), parts.get(1), parts.get(2), block.taps, Activation.IDENTITY, output));
      return new Branch(output, block.output, 1);
    }

    // The gates come late, so that a GPU multiplies while the convolution's results travel.
    public Branch recur(DeltaBlock block) {
      List<Buffer> parts = projectAll(block.heads, block.strengths, block.decays);
      Buffer heads = buffer(parts.getFirst().width());
      steps.add(
          new Step.Convolve(parts.getFirst(), null, null, block.taps, Activation.SILU, heads));
      Buffer gates = project(block.gates, Activation.SILU, 1).buffer;
      Buffer output = buffer(gates.width());
      steps.add(new Step.Delta(heads, parts.get(1), parts.get(2), gates, block.rule, output));
      return new Branch(output, block.output, 1);
    }

    public Branch recur(MambaBlock block) {
      List<Buffer> parts = projectAll(block.heads, block.steps);
      Buffer heads = buffer(parts.getFirst().width());
      steps.add(
          new Step.Convolve(parts.getFirst(), null, null, block.taps, Activation.SILU, heads));
      Buffer gates = project(block.gates, Activation.SILU, 1).buffer;
      Buffer output = buffer(gates.width());
      steps.add(new Step.Delta(heads, parts.get(1), parts.get(1), gates, block.rule, output));
      steps.add(
          new Step.Elementwise(output, block.norm, 1, output.width() / block.rule.keys(), output));
      return new Branch(output, block.output, 1);
    }

    /** Attends with these as the input of the vectors, and others as that of the queries. */
    public Branch attendLatent(Normed ofQueries, LatentBlock block, Rotary rotary) {
      Heads heads = block.heads;
      int rotated = 2 * rotary.pairs();
      int rank = heads.size() - rotated;
      List<Buffer> parts = projectAll(block.position, block.latent);
      Buffer narrow = ofQueries.project(block.query).buffer;

      Tensor afterRotated =
          Tensor.computed(
              "latent place",
              WeightFormat.F32,
              heads.size(),
              rank,
              (row, i) -> {
                if (i >= rotated) row[i - rotated] = 1;
              });
      Buffer vectors =
          new Residual(parts.get(0))
              .plus(
                  new Residual(parts.get(1))
                      .norm(block.norm)
                      .asResidual()
                      .through(new Projection(afterRotated, null)))
              .buffer;
      Buffer queries = buffer(heads.queries() * heads.size());
      steps.add(new Step.HeadLinear(narrow, heads.queries(), rotated, true, block.keysUp, queries));
      Buffer attended = buffer(queries.width());
      steps.add(
          new Step.Attention(
              queries, vectors, vectors, heads, null, null, null, rotary, null, null, slots++,
              false, attended));
      Buffer output = buffer(block.output.weight().columns());
      steps.add(
          new Step.HeadLinear(attended, heads.queries(), rotated, false, block.valuesUp, output));
      return new Branch(output, block.output, 1);
    }

    public Branch feedForward(FeedForward block) {
      Buffer inner = buffer(block.inner.weight().rows());
      steps.add(
          new Step.Linear(
              input,
              norm,
              List.of(
                  new Step.Product(block.inner, block.activation, 1, block.factor, false, inner))));
      return new Branch(inner, block.down, 1);
    }

    /** Makes the normalised values the new residual stream. */
    public Residual asResidual() {
      Buffer output = buffer(input.width());
      steps.add(new Step.Normalise(input, requireNonNull(norm), output));
      return new Residual(output);
    }
  }

  /** A block's last projection, which is left to the residual add that follows. */
  public record Branch(Buffer input, Projection projection, float scale) {
    public Branch times(float factor) {
      return new Branch(input, projection, scale * factor);
    }
  }
}
