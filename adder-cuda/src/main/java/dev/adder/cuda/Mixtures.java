package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.ExpertStacks;
import dev.adder.program.Buffer;
import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.HashMap;
import java.util.Map;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** Launches grouped.cuh's kernels, for a mixture of experts on many rows. */
final class Mixtures {
  private record Kernels(
      Gpu.Kernel route,
      Gpu.Kernel sort,
      Gpu.Kernel spread,
      Gpu.Kernel inward,
      Gpu.Kernel outward,
      Gpu.Kernel join) {}

  // By each step's scores.
  private final Map<Buffer, Kernels> kernels = new HashMap<>();

  private final Prefill owner;
  private final long picks;
  private final long places;
  private final long groups;
  private final long inner;
  // Each pair's input, and later its result.
  private final long outer;

  Mixtures(Prefill owner, int rows) {
    this.owner = owner;
    Program program = owner.layout.program();
    Gpu gpu = owner.gpu;
    long pairs = rows * most(program, step -> step.mixture().used());
    picks = gpu.allocate(Abi.PICK.bytes() * pairs);
    places = gpu.allocate(4 * pairs);
    groups =
        gpu.allocate(
            Abi.GROUP.bytes() * most(program, step -> mostGroups(step.mixture(), (int) pairs)));
    inner = gpu.allocate(rows * most(program, Mixtures::innerBytes));
    outer = gpu.allocate(rows * most(program, Mixtures::outerBytes));
    var byKind = new HashMap<String, Kernels>();
    for (Step.Experts step : program.stepsOf(Step.Experts.class))
      kernels.put(
          step.scores(),
          byKind.computeIfAbsent(
              source(step.mixture()), source -> load(gpu.module(source), step.mixture())));
  }

  private static long most(Program program, ToLongFunction<Step.Experts> size) {
    return program.stepsOf(Step.Experts.class).stream().mapToLong(size).max().orElse(0);
  }

  private static long innerBytes(Step.Experts step) {
    return 2L * step.mixture().used() * Buffer.padded(step.mixture().inner());
  }

  private static long outerBytes(Step.Experts step) {
    return 4L * step.mixture().used() * Buffer.padded(step.input().width());
  }

  static long rowBytes(Program program) {
    return 16 * most(program, step -> step.mixture().used())
        + most(program, Mixtures::innerBytes)
        + most(program, Mixtures::outerBytes);
  }

  private String source(Mixture mixture) {
    Sources source =
        Sources.of(owner.layout)
            .constant("EXPERTS", mixture.experts().size())
            .constant("USED", mixture.used())
            .constant("SIGMOIDS", mixture.routing().sigmoid())
            .constant("RENORMALISED", mixture.routing().renormalised())
            .constant("EXPERT_ACTIVATION", mixture.activation().code())
            .constant("UP_ACTIVATION", mixture.upActivation().code())
            .include("grouped.cuh");
    mixture.experts().getFirst().matrices().stream()
        .map(Tensor::format)
        .distinct()
        .forEach(format -> source.line("GROUPED(" + format + ")"));
    return source.toString();
  }

  private Kernels load(long module, Mixture mixture) {
    Gpu gpu = owner.gpu;
    Function<Projection, Gpu.Kernel> product =
        projection ->
            gpu.kernel(
                module, "grouped_" + projection.weight().format(), NarrowProducts.SHARED_BYTES);
    Mixture.Expert expert = mixture.experts().getFirst();
    return new Kernels(
        gpu.kernel(module, "route", 0),
        gpu.kernel(module, "sort_pairs", 0),
        gpu.kernel(module, "spread", 0),
        product.apply(expert.gate()),
        product.apply(expert.down()),
        gpu.kernel(module, "join", 0));
  }

  /** Runs a step whose input has been normalised. */
  void run(Step.Experts step, int rows) {
    Gpu gpu = owner.gpu;
    Mixture mixture = step.mixture();
    ExpertStacks stacks = owner.layout.stacks(step);
    int width = step.input().width();
    Kernels own = requireNonNull(kernels.get(step.scores()));
    int pairs = rows * mixture.used();
    int most = mostGroups(mixture, pairs);
    gpu.launch(
        own.route,
        rows,
        1,
        32,
        owner.address(step.scores(), 0),
        owner.vector(mixture.routing().preferences()),
        owner.vector(mixture.routing().gains()),
        picks);
    gpu.launch(own.sort, 1, 1, 1024, picks, pairs, places, groups, most);
    gpu.launch(own.spread, pairs, 1, 128, owner.normed, places, outer, width);
    multiply(
        own.inward,
        stacks.gates(),
        stacks.ups(),
        outer,
        inner,
        Buffer.padded(mixture.inner()),
        most);
    multiply(own.outward, stacks.downs(), null, inner, outer, Buffer.padded(width), most);
    gpu.launch(
        own.join,
        rows,
        1,
        Stepper.THREADS,
        outer,
        picks,
        places,
        owner.address(step.output(), 0),
        width,
        step.accumulates() ? 1 : 0);
  }

  private void multiply(
      Gpu.Kernel kernel,
      Projection stack,
      @Nullable Projection ups,
      long input,
      long output,
      int stride,
      int most) {
    owner.gpu.launch(
        kernel,
        Math.ceilDiv(stride * (ups == null ? 1 : 2), NarrowProducts.BLOCK_ROWS),
        most,
        128,
        owner.matrix(stack.weight()),
        ups == null ? 0 : owner.matrix(ups.weight()),
        owner.vector(stack.bias()),
        ups == null ? 0 : owner.vector(ups.bias()),
        groups,
        input,
        output,
        stack.weight().columns(),
        stride);
  }

  private static int mostGroups(Mixture mixture, int pairs) {
    return Math.min(pairs, mixture.experts().size() + pairs / NarrowProducts.BLOCK_TOKENS);
  }
}
