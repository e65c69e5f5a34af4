package dev.adder.program;

import static java.util.Objects.requireNonNull;

import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Writes a program in the words of a paper, and fuses the steps as it goes. */
public final class ProgramBuilder {
  private final List<Step> steps = new ArrayList<>();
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
      @Nullable Norm keyNorm) {}

  /** The weights of one feed-forward block, which is gated if it has a factor. */
  public record FeedForward(
      Projection inner, Activation activation, @Nullable Tensor factor, Projection down) {}

  public Residual embed(Tensor tokens, @Nullable Tensor positions, float scale) {
    Buffer output = buffer(tokens.columns());
    steps.add(new Step.Embed(tokens, positions, scale, output));
    return new Residual(output);
  }

  /** Ends the program with the projection to the vocabulary. */
  public Program logits(Normed x, Tensor head, float scale, int maxPositions) {
    var product =
        new Step.Product(
            new Projection(head, null),
            Activation.IDENTITY,
            scale,
            null,
            false,
            buffer(head.rows()));
    steps.add(new Step.Linear(x.input, x.norm, List.of(product)));
    return new Program(List.copyOf(steps), product.output(), maxPositions, null);
  }

  /** Ends an encoder with its last norm. */
  public Program states(Residual x, int maxPositions) {
    return new Program(List.copyOf(steps), x.buffer, maxPositions, null);
  }

  private Buffer buffer(int width) {
    return new Buffer(buffers++, width);
  }

  private Step.Product plain(Projection projection) {
    return new Step.Product(
        projection, Activation.IDENTITY, 1, null, false, buffer(projection.weight().rows()));
  }

  /** The residual stream. */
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

    /** Adds a mixture's output, in place. */
    public Residual plusMixture(Norm norm, Projection router, Mixture mixture) {
      Step.Product scores = ProgramBuilder.this.plain(router);
      steps.add(new Step.Linear(buffer, norm, List.of(scores)));
      steps.add(new Step.Experts(buffer, norm, scores.output(), mixture));
      return this;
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

    /** Attends in a KV slot of its own, so that a loop's passes do not share one. */
    public Branch attend(AttentionBlock block, @Nullable Rotary rotary) {
      List<Step.Product> parts = List.of(plain(block.query), plain(block.key), plain(block.value));
      steps.add(new Step.Linear(input, norm, parts));
      Buffer output = buffer(block.query.weight().rows());
      steps.add(
          new Step.Attention(
              parts.get(0).output(),
              parts.get(1).output(),
              parts.get(2).output(),
              block.heads,
              block.queryNorm,
              block.keyNorm,
              rotary,
              slots++,
              output));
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
