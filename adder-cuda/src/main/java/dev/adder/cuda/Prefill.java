package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.cuda.Gpu.Output;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Runs many rows on the tensor cores: a long chunk, or a token of each of many sequences. */
final class Prefill extends TokenStepper {
  private static final int SHORT_ROWS = 512;
  private static final int GEMM_SIDE = 128;
  private static final int GEMM_SHARED_BYTES = 4 * 2 * GEMM_SIDE * 40 * 2;

  private final boolean cublas;
  private final long factors;
  private final long expanded;
  private final long narrowed;
  private final BatchedProducts batched;
  private final @Nullable Mixtures mixtures;
  private final @Nullable Recurrences recurrences;
  private final @Nullable Adapters adapters;
  private final StepAttention attention;

  Prefill(CudaRunner.Parts parts, StepPlan plan, int capacity, Tuning tuning, boolean mayTakeFp8) {
    super(parts, plan, capacity);
    cublas = tuning.cublas();
    factors = gpu.allocate(plan.factorRowBytes() * capacity);
    expanded = gpu.allocate(plan.expandedBytes());
    narrowed =
        plan.narrowedRowBytes() == 0 ? 0 : gpu.allocate(3 * plan.narrowedRowBytes() * capacity);
    batched =
        new BatchedProducts(
            this,
            tuning,
            expanded,
            plan.expandedBytes(),
            mayTakeFp8 ? plan.fp8RowBytes() * capacity : 0);
    attention =
        layout.program().isCausal()
            ? new PagedAttention(this, batched, capacity, tuning)
            : new BothWaysAttention(this, capacity);
    mixtures = layout.program().mixtures().isEmpty() ? null : new Mixtures(this, capacity, tuning);
    adapters =
        layout.program().stepsOf(Step.Shrink.class).isEmpty() ? null : new Adapters(this, capacity);
    recurrences = layout.program().stateBytes() == 0 ? null : new Recurrences(this, capacity);
  }

  // cuBLASLt takes a second to load.
  @Override
  void warmUp() {
    int side = 32;
    if (cublas)
      gpu.multiply(
          new Gpu.Product(side, side, side, side, side, layout.isBf16(), Output.TO_HALVES),
          expanded,
          expanded,
          expanded + 2L * side * side,
          1);
  }

  @Override
  void runOther(Step step, int rows) {
    if (step instanceof Step.Experts experts)
      normalise(experts.input(), experts.norm(), 0, rows, normed, false);
    if (!(step instanceof Step.Shrink || step instanceof Step.Expand)) batched.gatherNow();
    switch (step) {
      case Step.Experts experts -> requireNonNull(mixtures).run(experts, rows);
      case Step.Convolve convolve -> requireNonNull(recurrences).convolve(convolve, rows);
      case Step.Shrink it -> requireNonNull(adapters).shrink(it, rows);
      case Step.Expand it -> requireNonNull(adapters).expand(it, rows, batched);
      case Step.HeadLinear it ->
          gpu.launch(
              kernel("project_heads"),
              Math.ceilDiv(rows, 8),
              it.heads(),
              THREADS,
              address(it.input(), 0),
              vector(it.weights()),
              address(it.output(), 0),
              rows,
              it.leading(),
              it.kept(),
              it.inputs(),
              it.outputs());
      case Step.Delta delta -> requireNonNull(recurrences).deltaRule(delta);

      default -> super.runOther(step, rows);
    }
  }

  // They take halves, so what a norm or the host also reads is narrowed for them.
  @Override
  long attended(Buffer buffer, int which, int rows) {
    if (!plan.holdsFloats(buffer)) return address(buffer, 0);
    long halves = narrowed + which * plan.narrowedRowBytes() * rows;
    normalise(
        eagerKernel("normalise", 0), buffer, null, 0, rows, THREADS, halves, 0, batched.handOver());
    return halves;
  }

  @Override
  void attendAcross(Step.CrossAttention step, Batch batch) {
    ((PagedAttention) attention).runAcross(step, batch);
  }

  @Override
  void settle() {
    batched.gatherNow();
  }

  @Override
  void project(Step.Linear step, long input, int rows, long[] outputs) {
    Step.Product first = step.products().getFirst();
    Output kind =
        first.accumulate()
            ? Output.ADD_TO_FLOATS
            : layout.program().isLogits(first.output()) || plan.holdsFloats(first.output())
                ? Output.TO_FLOATS
                : Output.TO_HALVES;
    batched.gatherNow();
    // The batched kernel takes no FP32. Its sums lie where matrices are expanded, so it comes last.
    int stored = 0;
    while (stored < outputs.length
        && step.products().get(stored).matrices().stream()
            .allMatch(matrix -> BatchedProducts.takes(matrix.format()))) stored++;
    for (int i = stored; i < outputs.length; i++)
      project(step.products().get(i), input, rows, outputs[i], kind);
    if (stored > 0
        && batched.project(
            step.products().subList(0, stored), input, rows, Arrays.copyOf(outputs, stored), kind))
      return;
    for (int i = 0; i < stored; i++) project(step.products().get(i), input, rows, outputs[i], kind);
  }

  // Expands one matrix at a time to halves.
  private void project(Step.Product product, long input, int rows, long output, Output kind) {
    long bias = vector(product.projection().bias());
    int stride = Buffer.padded(product.output().width());
    int count = rows * stride;
    if (kind != Output.TO_HALVES) {
      boolean activates = product.activation() != Activation.IDENTITY;
      float scale = activates ? 1 : product.scale();
      multiply(product.projection().weight(), input, rows, output, kind, scale);
      if (bias != 0)
        gpu.launch(
            kernel("add_bias"),
            Math.ceilDiv(count, THREADS),
            1,
            THREADS,
            output,
            bias,
            stride,
            count,
            bits(scale));
      if (activates)
        gpu.launch(
            kernel("activate_floats"),
            Math.ceilDiv(count, THREADS),
            1,
            THREADS,
            output,
            count,
            product.activation().code(),
            bits(product.scale()));
      return;
    }
    multiply(product.projection().weight(), input, rows, output, Output.TO_HALVES, 1);
    if (product.factor() != null)
      multiply(product.factor(), input, rows, factors, Output.TO_HALVES, 1);
    if (bias != 0
        || product.factor() != null
        || product.activation() != Activation.IDENTITY
        || product.scale() != 1) {
      gpu.launch(
          kernel("finish"),
          Math.ceilDiv(count / 8, THREADS),
          1,
          THREADS,
          output,
          product.factor() == null ? 0 : factors,
          bias,
          stride,
          count / 8,
          product.activation().code(),
          bits(product.scale()));
    }
  }

  private void multiply(
      Tensor matrix, long input, int rows, long output, Output kind, float alpha) {
    int stride = Buffer.padded(matrix.rows());
    int warps = matrix.format().blockWeights() > 64 ? 2 : 8;
    for (int first = 0; first < stride; first += StepPlan.expandedRows(matrix)) {
      var product =
          new Gpu.Product(
              rows,
              Math.min(StepPlan.expandedRows(matrix), stride - first),
              Buffer.padded(matrix.columns()),
              Buffer.padded(matrix.columns()),
              stride,
              layout.isBf16(),
              kind);
      gpu.launch(
          kernel("expand_" + matrix.format()),
          Math.ceilDiv(Layout.tiles(matrix), warps),
          product.n() / Layout.PANEL,
          32 * warps,
          matrix(matrix),
          expanded,
          matrix.columns(),
          first,
          matrix.rows());
      long to = output + (kind == Output.TO_HALVES ? 2L : 4L) * first;
      if (cublas && gpu.multiply(product, input, expanded, to, alpha)) continue;
      gpu.launch(
          kernel("gemm", GEMM_SHARED_BYTES),
          Math.ceilDiv(rows, GEMM_SIDE),
          Math.ceilDiv(product.n(), GEMM_SIDE),
          128,
          input,
          expanded,
          to,
          rows,
          product.n(),
          product.k(),
          stride,
          kind.code(),
          bits(alpha));
    }
  }

  @Override
  void normalise(
      Buffer input,
      @Nullable Norm norm,
      long chosenRows,
      int rows,
      long output,
      boolean isResidual) {
    normalise(
        eagerKernel("normalise", 0),
        input,
        norm,
        chosenRows,
        rows,
        rows > SHORT_ROWS ? Math.clamp(Buffer.padded(input.width() / 8), 32, THREADS) : 2 * THREADS,
        normed,
        isResidual ? output : 0,
        batched.handOver());
  }

  @Override
  void attend(Step.Attention step, Batch batch) {
    attention.run(step, batch);
  }

  @Override
  void finish(Batch batch) {
    batched.gatherNow();
    parts.picks().launch(batch, false);
  }

  @Override
  boolean isShort(Batch batch) {
    return batch.rows() <= SHORT_ROWS;
  }

  @Override
  void runSteps(Batch batch) {
    // A run that was given up may have left sums behind.
    long[] _ = batched.handOver();
    if (recurrences != null) recurrences.prepare(batch);
    if (adapters != null) adapters.prepare(batch);
    attention.prepare(batch);
    super.runSteps(batch);
  }

  @Override
  boolean takesHalves() {
    return true;
  }
}
