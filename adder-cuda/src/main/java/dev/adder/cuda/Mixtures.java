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
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** Launches grouped.cuh's kernels, for a mixture of experts on many rows. */
final class Mixtures {
  // Up to so many pairs for each expert, on average, small groups are quicker.
  private static final int FEW_PAIRS_EACH = 24;

  private record Variant(BatchedShape shape, long module) {}

  // For few pairs and for many, by each step's scores.
  private final Map<Buffer, List<Variant>> variants = new HashMap<>();

  private final Prefill owner;
  private final long picks;
  private final long places;
  private final long groups;
  private final long inner;
  // Each pair's input, and later its result.
  private final long outer;

  Mixtures(Prefill owner, int rows, Tuning tuning) {
    this.owner = owner;
    Program program = owner.layout.program();
    Gpu gpu = owner.gpu;
    long pairs = rows * most(program, step -> step.mixture().used());
    picks = gpu.allocate(Abi.PICK.bytes() * pairs);
    places = gpu.allocate(4 * pairs);
    List<BatchedShape> shapes =
        List.of(
            new BatchedShape(8, 32, gpu.card(), tuning),
            new BatchedShape(8, BatchedShape.MOST_TOKENS, gpu.card(), tuning));
    groups =
        gpu.allocate(
            Abi.GROUP.bytes()
                * most(
                    program, step -> mostGroups(step.mixture(), (int) pairs, shapes.getFirst())));
    inner = gpu.allocate(rows * most(program, Mixtures::innerBytes));
    outer = gpu.allocate(rows * most(program, Mixtures::outerBytes));
    var modules = new HashMap<String, Long>();
    for (Step.Experts step : program.stepsOf(Step.Experts.class))
      variants.put(
          step.scores(),
          shapes.stream()
              .map(
                  shape ->
                      new Variant(
                          shape,
                          modules.computeIfAbsent(source(step.mixture(), shape), gpu::module)))
              .toList());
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

  private String source(Mixture mixture, BatchedShape shape) {
    Sources source =
        shape
            .declareIn(Sources.forHalvesOf(owner.layout))
            .constant("EXPERTS", mixture.experts().size())
            .constant("USED", mixture.used())
            .constant("SIGMOIDS", mixture.routing().sigmoid())
            .constant("RENORMALISED", mixture.routing().renormalised())
            .constant("ROUTING_GROUPS", mixture.routing().groups())
            .constant("USED_GROUPS", mixture.routing().usedGroups())
            .constant("EXPERT_ACTIVATION", mixture.activation().code())
            .constant("UP_ACTIVATION", mixture.upActivation().code())
            .include("grouped.cuh");
    mixture.experts().getFirst().matrices().stream()
        .map(Tensor::format)
        .distinct()
        .forEach(format -> source.line("GROUPED(" + format + ")"));
    return source.toString();
  }

  /** Runs a step whose input has been normalised. */
  void run(Step.Experts step, int rows) {
    Gpu gpu = owner.gpu;
    Mixture mixture = step.mixture();
    ExpertStacks stacks = owner.layout.stacks(step);
    int width = step.input().width();
    int pairs = rows * mixture.used();
    Variant own =
        requireNonNull(variants.get(step.scores()))
            .get(pairs <= FEW_PAIRS_EACH * mixture.experts().size() ? 0 : 1);
    Function<String, Gpu.Kernel> kernel = name -> owner.eagerKernel(own.module, name, 0);
    int most = mostGroups(mixture, pairs, own.shape);
    gpu.launch(
        kernel.apply("route"),
        rows,
        1,
        32,
        owner.address(step.scores(), 0),
        owner.vector(mixture.routing().preferences()),
        owner.vector(mixture.routing().gains()),
        picks);
    gpu.launch(kernel.apply("sort_pairs"), 1, 1, 1024, picks, pairs, places, groups, most);
    gpu.launch(kernel.apply("spread"), pairs, 1, 128, owner.normed, places, outer, width);
    multiply(own, stacks.gates(), stacks.ups(), outer, inner, Buffer.padded(mixture.inner()), most);
    multiply(own, stacks.downs(), null, inner, outer, Buffer.padded(width), most);
    gpu.launch(
        kernel.apply("join"),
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
      Variant variant,
      Projection stack,
      @Nullable Projection ups,
      long input,
      long output,
      int stride,
      int most) {
    owner.gpu.launch(
        owner.eagerKernel(
            variant.module, "grouped_" + stack.weight().format(), variant.shape.sharedBytes()),
        Math.ceilDiv(stride * (ups == null ? 1 : 2), BatchedShape.ROWS),
        most,
        BatchedShape.THREADS,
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

  private static int mostGroups(Mixture mixture, int pairs, BatchedShape shape) {
    return Math.min(pairs, mixture.experts().size() + pairs / shape.tokens());
  }
}
