package dev.adder.testing;

import dev.adder.program.Activation;
import dev.adder.program.Adaptation;
import dev.adder.program.DeltaRule;
import dev.adder.program.Heads;
import dev.adder.program.LowRank;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.program.Scoring;
import dev.adder.program.Step;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Programs of one step at an awkward size, with only the projections that it needs around it. Each
 * adds to its input.
 */
public final class StepCases {
  private static final int POSITIONS = 256;

  /**
   * A program that is made on demand, with the format of its weights, and the rank of each adapter.
   */
  public record Case(
      String name,
      WeightFormat format,
      Function<StepCases, ProgramBuilder.Residual> block,
      int... ranks) {
    public Program program() {
      var cases = new StepCases(format);
      Program plain = cases.builder.rows(block.apply(cases), POSITIONS);
      return Adaptation.of(plain, IntStream.of(ranks).mapToObj(StepCases::adapter).toList());
    }

    @Override
    public String toString() {
      return name + " in " + format;
    }
  }

  private final SeededWeights seeded = new SeededWeights(1, 1 << 16);
  private final ProgramBuilder builder = Program.builder();
  private final WeightFormat format;
  private final int width;
  private final ProgramBuilder.Residual x;
  private int names;

  private StepCases(WeightFormat format) {
    this.format = format;
    width = awkward(200);
    x = builder.input(width);
  }

  /** Returns the cases, with a linear step in each of some formats. */
  public static List<Case> all(List<WeightFormat> formats) {
    var all = new ArrayList<Case>();
    for (WeightFormat format : formats)
      all.add(
          new Case(
              "a gated linear step", format, it -> it.feedForward(Activation.SILU, true, false)));
    all.add(new Case("every activation", WeightFormat.F16, StepCases::activations));
    for (WeightFormat format : List.of(WeightFormat.F16, WeightFormat.BF16))
      all.add(
          new Case(
              "attention with other scores",
              format,
              it ->
                  it.attend(
                      new Heads(4, 2, 64, 0.125f, Heads.NO_WINDOW, true)
                          .with(new Scoring(3, 0.3f, 20)),
                      it.rotary(32, false),
                      false)));
    all.add(new Case("every activation", WeightFormat.F32, StepCases::activations));
    for (WeightFormat format : List.of(WeightFormat.F32, WeightFormat.BF16)) {
      all.add(new Case("norms and elementwise steps", format, StepCases::elementwise));
      all.add(
          new Case(
              "attention of 22 in groups of 7, with a window",
              format,
              it -> it.attend(7, 1, 22, 5, it.rotary(11, true), false)));
      all.add(
          new Case(
              "attention that looks ahead",
              format,
              it -> it.attend(new Heads(6, 3, 26, 0.3f, Heads.NO_WINDOW, false), null, false)));
      all.add(
          new Case(
              "two kinds of Mamba", format, it -> it.mamba(2, 4, 128, 80).mamba(1, 6, 16, 16).x));
      all.add(new Case("latent attention of 576", format, StepCases::latent));
      all.add(new Case("convolutions of each length", format, StepCases::convolutions));
      all.add(new Case("clamps", format, StepCases::clamps));
    }
    all.add(
        new Case(
            "attention that looks ahead",
            WeightFormat.Q8_0,
            it -> it.attend(new Heads(2, 2, 64, 0.1f, Heads.NO_WINDOW, false), null, false)));
    all.add(
        new Case(
            "attention of 80, partly rotated, with norms and sinks",
            WeightFormat.F16,
            it -> it.attend(6, 2, 80, Heads.NO_WINDOW, it.rotary(12, false), true)));
    all.add(
        new Case(
            "attention of 128 in groups of 12, past a page",
            WeightFormat.Q4_0,
            it -> it.attend(12, 1, 128, 70, it.rotary(64, false), false)));
    all.add(
        new Case(
            "attention of 512",
            WeightFormat.BF16,
            it -> it.attend(5, 1, 512, Heads.NO_WINDOW, null, false)));
    for (WeightFormat format : List.of(WeightFormat.F16, WeightFormat.Q5_0))
      all.add(new Case("two kinds of mixture", format, StepCases::mixtures));
    all.add(
        new Case(
            "two kinds of delta rule",
            WeightFormat.F16,
            it -> it.delta(2, 6, 16, true).delta(1, 2, 128, false).x));
    all.add(
        new Case(
            "two kinds of delta rule",
            WeightFormat.F32,
            it -> it.delta(3, 3, 32, false).delta(2, 4, 64, true).x));
    for (WeightFormat format : List.of(WeightFormat.F32, WeightFormat.F16, WeightFormat.Q8_0))
      all.add(new Case("two adapters and none", format, StepCases::adaptable, 3, 22));
    all.add(
        new Case(
            "attention of 320 that looks ahead",
            WeightFormat.F16,
            it -> it.attend(new Heads(2, 1, 320, 0.05f, 70, false), it.rotary(40, true), false)));
    for (WeightFormat format : List.of(WeightFormat.F32, WeightFormat.BF16)) {
      all.add(
          new Case(
              "attention to both sides within a window, rotated, with norms",
              format,
              it -> it.attend(new Heads(6, 2, 32, 0.2f, 9, false), it.rotary(16, false), true)));
      all.add(
          new Case(
              "attention with biases by distance",
              format,
              it ->
                  it.attend(
                      new Heads(4, 2, 32, 0.2f, Heads.NO_WINDOW, false),
                      null,
                      false,
                      it.vector(4 * 11, 0).mapped(bias -> 30 * bias))));
    }
    return all;
  }

  /** Returns what a program has added to its input, so that the input hides no error. */
  public static List<float[]> added(Program program, List<float[]> rows) {
    for (int at = 0; at < rows.size(); at++) {
      float[] input = Runs.input(program.inputRows().getFirst(), at);
      for (int i = 0; i < input.length; i++) rows.get(at)[i] -= input[i];
    }
    return rows;
  }

  // The next size that the format allows. Few kernels take rows of less than a multiple of 8.
  private int awkward(int size) {
    return Math.ceilDiv(size, format.blockWeights()) * format.blockWeights();
  }

  private Tensor vector(int length, float centre) {
    return seeded.vector("v" + names++, length, centre);
  }

  private Projection matrix(int rows, int columns) {
    return new Projection(seeded.matrix("m" + names++, format, rows, columns), null);
  }

  private Projection biased(int rows, int columns) {
    return new Projection(matrix(rows, columns).weight(), vector(rows, 0));
  }

  // The gain makes projections large enough for activations and softmaxes to bend.
  private Norm norm(int size) {
    return Norm.rms(vector(size, 4), 1e-5f);
  }

  private Rotary rotary(int pairs, boolean interleaved) {
    float[] frequencies = new float[pairs];
    for (int i = 0; i < pairs; i++) frequencies[i] = (float) Math.pow(1000, -(double) i / pairs);
    return new Rotary(frequencies, interleaved, 1.1f);
  }

  private ProgramBuilder.Residual feedForward(
      Activation activation, boolean gated, boolean centred) {
    int inner = awkward(gated ? 577 : 41);
    Norm norm = centred ? new Norm(vector(width, 4), vector(width, 0), 1e-5f, true) : norm(width);
    return x.plus(
        x.norm(norm)
            .feedForward(
                new ProgramBuilder.FeedForward(
                    biased(inner, width),
                    activation,
                    gated ? matrix(inner, width).weight() : null,
                    biased(width, inner)))
            .times(0.5f));
  }

  private ProgramBuilder.Residual activations() {
    for (Activation activation : Activation.values())
      feedForward(activation, false, activation == Activation.GELU);
    return x;
  }

  private ProgramBuilder.Residual elementwise() {
    ProgramBuilder.Residual factors =
        x.norm(norm(width)).project(matrix(96, width), Activation.GELU_TANH, 1);
    var gated =
        builder.gated(
            x.norm(norm(width))
                .feedForward(
                    new ProgramBuilder.FeedForward(
                        matrix(32, width), Activation.SILU, null, matrix(width, 32))),
            factors,
            64);
    x.plus(
        builder
            .alone(gated)
            .norm(new Norm(vector(width, 1), vector(width, 0), 1e-5f, true))
            .asResidual(),
        norm(40),
        0.75f);
    return feedForward(Activation.SILU, false, false);
  }

  private ProgramBuilder.Residual attend(
      int queries, int keys, int size, int window, Rotary rotary, boolean extras) {
    return attend(
        new Heads(queries, keys, size, (float) (1 / Math.sqrt(size)), window, true),
        rotary,
        extras);
  }

  private ProgramBuilder.Residual attend(Heads heads, Rotary rotary, boolean extras) {
    return attend(heads, rotary, extras, null);
  }

  private ProgramBuilder.Residual attend(
      Heads heads, Rotary rotary, boolean extras, Tensor biases) {
    int queries = heads.queries() * heads.size();
    int keys = heads.keys() * heads.size();
    Supplier<Norm> ofHead = () -> extras ? Norm.rms(vector(heads.size(), 1), 1e-5f) : null;
    return x.plus(
        x.norm(norm(width))
            .attend(
                new ProgramBuilder.AttentionBlock(
                    biased(queries, width),
                    biased(keys, width),
                    biased(keys, width),
                    matrix(width, queries),
                    heads,
                    ofHead.get(),
                    ofHead.get(),
                    ofHead.get(),
                    extras ? vector(heads.queries(), 1) : null),
                rotary,
                biases));
  }

  private ProgramBuilder.Residual clamps() {
    ProgramBuilder.Residual inner =
        x.clamped(-1.5f, 0.5f, Activation.IDENTITY).plain().project(matrix(77, width));
    return x.plus(inner.clamped(0.05f, 0.2f, Activation.SILU).through(matrix(width, 77)));
  }

  private ProgramBuilder.Residual convolutions() {
    for (int length = 2; length <= Step.Convolve.MOST_TAPS; length++)
      x.plus(
          x.norm(norm(width))
              .convolve(
                  new ProgramBuilder.ConvolutionBlock(
                      matrix(48, width),
                      matrix(48, width),
                      matrix(48, width),
                      vector(48 * (length + 1), 0.3f),
                      matrix(width, 48))));
    return x;
  }

  private ProgramBuilder.Residual mixtures() {
    mixture(5, 2, awkward(72), Mixture.Routing.softmax(false), false);
    return mixture(
        35, 3, awkward(40), new Mixture.Routing(true, true, vector(35, 0), vector(35, 1)), true);
  }

  private ProgramBuilder.Residual latent() {
    var normed = x.norm(norm(width));
    return x.plus(
        normed.attendLatent(
            normed,
            new ProgramBuilder.LatentBlock(
                matrix(5 * 96, width),
                matrix(512, width),
                Norm.rms(vector(512, 1), 1e-5f),
                matrix(576, width),
                vector(5 * 32 * 512, 0),
                vector(5 * 512 * 64, 0),
                matrix(width, 5 * 64),
                new Heads(5, 1, 576, 0.03f, Heads.NO_WINDOW, true)),
            rotary(32, true)));
  }

  private StepCases mamba(int keys, int values, int size, int valueSize) {
    int inner = values * valueSize;
    int heads = 2 * keys * size + inner;
    x.plus(
        x.norm(norm(width))
            .recur(
                new ProgramBuilder.MambaBlock(
                    matrix(heads, width),
                    matrix(values, width),
                    matrix(inner, width),
                    vector(5 * heads, 0.1f),
                    DeltaRule.ofMamba(
                        keys,
                        values,
                        size,
                        valueSize,
                        vector(values, -0.5f),
                        vector(values, 0),
                        vector(values, 1)),
                    Norm.rms(vector(inner, 1), 1e-5f),
                    matrix(width, inner))));
    return this;
  }

  private ProgramBuilder.Residual mixture(
      int count, int used, int inner, Mixture.Routing routing, boolean biases) {
    BiFunction<Integer, Integer, Projection> projection = biases ? this::biased : this::matrix;
    List<Mixture.Expert> experts =
        Stream.generate(
                () ->
                    new Mixture.Expert(
                        projection.apply(inner, width),
                        projection.apply(inner, width),
                        projection.apply(width, inner)))
            .limit(count)
            .toList();
    return x.plusMixture(
        norm(width),
        matrix(count, width),
        new Mixture(
            experts,
            used,
            routing,
            biases ? Activation.LIMITED_SILU : Activation.SILU,
            biases ? Activation.LIMITED_PLUS_ONE : Activation.IDENTITY));
  }

  private StepCases delta(int keys, int values, int size, boolean tiled) {
    int heads = (2 * keys + values) * size;
    var rule =
        new DeltaRule(
            keys,
            values,
            size,
            tiled,
            vector(values, -0.5f),
            vector(values, 0),
            Norm.rms(vector(size, 1), 1e-5f));
    x.plus(
        x.norm(norm(width))
            .recur(
                new ProgramBuilder.DeltaBlock(
                    matrix(heads, width),
                    matrix(values, width),
                    matrix(values, width),
                    matrix(values * size, width),
                    vector(5 * heads, 0.3f),
                    rule,
                    matrix(width, values * size))));
    return this;
  }

  /**
   * Returns an adapter for about two thirds of the matrices, which changes them by as much as they
   * are.
   */
  public static Function<Tensor, Optional<LowRank>> adapter(int rank) {
    var seeded = new SeededWeights(rank, 1 << 16);
    return matrix ->
        Math.floorMod(matrix.name().hashCode() + 3 * rank, 3) == 0
            ? Optional.empty()
            : Optional.of(
                new LowRank(
                    seeded.matrix(
                        matrix.name() + " down", WeightFormat.F32, rank, matrix.columns()),
                    seeded.matrix(matrix.name() + " up", WeightFormat.BF16, matrix.rows(), rank),
                    (float) (50 / Math.sqrt(rank))));
  }

  private ProgramBuilder.Residual adaptable() {
    attend(4, 2, awkward(22), Heads.NO_WINDOW, null, false);
    feedForward(Activation.SILU, true, false);
    feedForward(Activation.GELU, false, true);
    int inner = awkward(4200);
    return x.plus(
        x.norm(norm(width))
            .feedForward(
                new ProgramBuilder.FeedForward(
                    matrix(inner, width),
                    Activation.SILU,
                    matrix(inner, width).weight(),
                    matrix(width, inner)))
            .times(0.1f));
  }
}
