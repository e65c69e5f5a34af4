package dev.adder.cuda;

import dev.adder.backend.ExpertStacks;
import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Launches grouped.cuh's kernels, for a mixture of experts on many rows. */
final class Mixtures {
  private static final int GROUP_BYTES = 12;

  private final Prefill owner;
  private final long picks;
  private final long places;
  private final long groups;
  private final long inner;
  // Each pair's input, and later its result.
  private final long outer;

  Mixtures(Prefill owner, Step.Experts first, int rows) {
    this.owner = owner;
    long pairs = (long) rows * first.mixture().used();
    picks = owner.gpu.allocate(8 * pairs);
    places = owner.gpu.allocate(4 * pairs);
    groups = owner.gpu.allocate((long) GROUP_BYTES * mostGroups(first.mixture(), (int) pairs));
    inner = owner.gpu.allocate(2 * pairs * Layout.stride(first.mixture().inner()));
    outer = owner.gpu.allocate(4 * pairs * Layout.stride(first.input().width()));
  }

  /** Returns any of a program's mixtures, which differ only in their weights. */
  static Optional<Step.Experts> first(Program program) {
    return program.steps().stream()
        .filter(Step.Experts.class::isInstance)
        .map(Step.Experts.class::cast)
        .findFirst();
  }

  static long rowBytes(Step.Experts step) {
    return step.mixture().used()
        * (16
            + 2L * Layout.stride(step.mixture().inner())
            + 4L * Layout.stride(step.input().width()));
  }

  static void includeIn(Sources source, Mixture mixture, Layout layout) {
    source
        .constant("EXPERTS", mixture.experts().size())
        .constant("USED", mixture.used())
        .constant("SIGMOIDS", mixture.routing().sigmoid())
        .constant("RENORMALISED", mixture.routing().renormalised())
        .constant("EXPERT_ACTIVATION", mixture.activation())
        .constant("UP_ACTIVATION", mixture.upActivation())
        .include("grouped.cuh");
    layout.program().mixtures().stream()
        .flatMap(each -> each.experts().getFirst().matrices().stream())
        .map(Tensor::format)
        .distinct()
        .sorted()
        .forEach(format -> source.line("GROUPED(" + format + ")"));
  }

  /** Runs a step whose input has been normalised. */
  void run(Step.Experts step, int rows) {
    Gpu gpu = owner.gpu;
    Mixture mixture = step.mixture();
    ExpertStacks stacks = owner.layout.stacks(step);
    int width = step.input().width();
    int pairs = rows * mixture.used();
    int most = mostGroups(mixture, pairs);
    gpu.launch(
        owner.kernel("route"),
        rows,
        1,
        32,
        owner.address(step.scores(), 0),
        owner.vector(mixture.routing().preferences()),
        owner.vector(mixture.routing().gains()),
        picks);
    gpu.launch(owner.kernel("sort_pairs"), 1, 1, 1024, picks, pairs, places, groups, most);
    gpu.launch(owner.kernel("spread"), pairs, 1, 128, owner.normed, places, outer, width);
    multiply(stacks.gates(), stacks.ups(), outer, inner, Layout.stride(mixture.inner()), most);
    multiply(stacks.downs(), null, inner, outer, Layout.stride(width), most);
    gpu.launch(
        owner.kernel("join"),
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
      Projection stack, @Nullable Projection ups, long input, long output, int stride, int most) {
    owner.gpu.launch(
        owner.kernel("grouped_" + stack.weight().format(), NarrowProducts.SHARED_BYTES),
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
