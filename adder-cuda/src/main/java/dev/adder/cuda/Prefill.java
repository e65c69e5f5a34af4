package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.cuda.Gpu.Output;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Runs many rows on the tensor cores: a long chunk, or a token of each of many sequences. */
final class Prefill extends TokenStepper {
  private static final int GEMM_SIDE = 128;
  private static final int GEMM_SHARED_BYTES = 4 * 2 * GEMM_SIDE * 40 * 2;

  private final boolean cublas;
  private final long factors;
  private final long expanded;
  private final NarrowProducts narrow;
  private final @Nullable Mixtures mixtures;
  private final @Nullable Recurrences recurrences;
  private final Map<HeadKind, HeadKernels> headKernels = new HashMap<>();

  private record HeadKernels(
      Gpu.Kernel appendKv, Gpu.Kernel rows, Gpu.Kernel flash, Gpu.Kernel unmix) {}

  Prefill(CudaRunner.Parts parts, StepPlan plan, int capacity, Tuning tuning) {
    super(parts, plan, capacity);
    cublas = tuning.cublas();
    factors = gpu.allocate(plan.factorRowBytes() * capacity);
    expanded = gpu.allocate(plan.expandedBytes());
    narrow = new NarrowProducts(this, expanded, plan.expandedBytes());
    mixtures = layout.program().mixtures().isEmpty() ? null : new Mixtures(this, capacity);
    recurrences = layout.program().stateBytes() == 0 ? null : new Recurrences(this, capacity);
    for (HeadKind kind : layout.headKinds()) {
      int span = kind.flashSpan(tuning.sharedBytes(gpu.card()));
      long module =
          gpu.module(
              kind.declareIn(Sources.of(layout))
                  .constant("FLASH_SPAN", span)
                  .include("attention.cu")
                  .toString());
      headKernels.put(
          kind,
          new HeadKernels(
              eager(gpu.kernel(module, "append_kv", 0)),
              eager(gpu.kernel(module, "attend_rows", 0)),
              gpu.kernel(module, "flash", kind.flashSharedBytes(span)),
              gpu.kernel(module, "unmix", 0)));
    }
  }

  @Override
  void runOther(Step step, int rows) {
    if (step instanceof Step.Experts experts)
      normalise(experts.input(), experts.norm(), 0, rows, normed, false);
    narrow.gatherNow();
    switch (step) {
      case Step.Experts experts -> requireNonNull(mixtures).run(experts, rows);
      case Step.Convolve convolve -> requireNonNull(recurrences).convolve(convolve, rows);
      case Step.Delta delta -> requireNonNull(recurrences).deltaRule(delta);
      case Step.Elementwise elementwise -> elementwise(elementwise, rows);
      default -> throw new IllegalStateException("no kernel for " + step.label());
    }
  }

  private void elementwise(Step.Elementwise step, int rows) {
    Norm norm = step.norm();
    int width = step.output().width();
    if (norm == null) {
      gpu.launch(
          kernel("multiply_halves"),
          rows,
          1,
          THREADS,
          address(step.input(), 0),
          plan.holdsFloats(step.input()) ? 1 : 0,
          step.input().width(),
          step.from(),
          address(step.output(), 0),
          width);
    } else {
      gpu.launch(
          kernel("add_normed"),
          rows,
          width / norm.weight().columns(),
          THREADS,
          address(step.input(), 0),
          vector(norm.weight()),
          address(step.output(), 0),
          width,
          norm.weight().columns(),
          bits(norm.epsilon()),
          bits(step.scale()));
    }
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
    narrow.gatherNow();
    // The narrow kernel takes no FP32. Its sums lie where matrices are expanded, so it comes last.
    int narrowed = 0;
    while (narrowed < outputs.length
        && step.products().get(narrowed).matrices().stream()
            .noneMatch(matrix -> matrix.format() == WeightFormat.F32)) narrowed++;
    for (int i = narrowed; i < outputs.length; i++)
      project(step.products().get(i), input, rows, outputs[i], kind);
    if (narrowed > 0
        && narrow.project(step.products().subList(0, narrowed), input, rows, outputs, kind)) return;
    for (int i = 0; i < narrowed; i++)
      project(step.products().get(i), input, rows, outputs[i], kind);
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
        rows > NarrowProducts.MOST_TOKENS ? THREADS : 2 * THREADS,
        output,
        isResidual ? Output.TO_FLOATS : Output.TO_HALVES,
        narrow.handOver());
  }

  // Sequences of one row share a launch, if they come first.
  @Override
  void attend(Step.Attention step, Batch batch) {
    Heads heads = step.heads();
    HeadKind kind = HeadKind.of(step);
    HeadKernels kernels = requireNonNull(headKernels.get(kind));
    appendKv(
        kernels.appendKv,
        step,
        0,
        batch.rows(),
        1,
        512,
        parts.arena() + layout.frequencies(step.rotary()),
        tables,
        list(batch),
        joined(narrow.handOver(), parts.arena() + layout.normWeight(step.valueNorm())));
    int singles = 0;
    while (singles < batch.rows() && batch.sequenceEnd(singles) == singles + 1) singles++;
    if (singles > 0)
      gpu.launch(
          kernels.rows,
          kind.sets(),
          singles,
          96,
          address(step.queries(), 0),
          address(step.output(), 0),
          tables,
          list(batch),
          layout.slot(step),
          heads.window(),
          bits(heads.scale()),
          vector(step.sinks()));
    for (int row = singles; row < batch.rows(); row = batch.sequenceEnd(row))
      flash(step, batch, row, batch.sequenceEnd(row) - row);
    if (layout.cacheBits() == 4)
      gpu.launch(kernels.unmix, batch.rows(), 1, THREADS, address(step.output(), 0));
  }

  @Override
  void finish(Batch batch, long choices) {
    narrow.gatherNow();
    if (batch.outputs() == 0) return;
    gpu.launch(
        kernel("pick"),
        batch.outputs(),
        1,
        1024,
        parts.logits(),
        choices,
        parts.watchdog().signals().address() + 4,
        layout.program().vocabulary());
  }

  @Override
  boolean isShort(Batch batch) {
    return batch.rows() <= NarrowProducts.MOST_TOKENS && batch.outputs() == batch.rows();
  }

  @Override
  void runSteps(Batch batch) {
    // A run that was given up may have left sums behind.
    long[] _ = narrow.handOver();
    if (recurrences != null) recurrences.prepare(batch);
    super.runSteps(batch);
  }

  private void flash(Step.Attention step, Batch batch, int row, int rows) {
    Heads heads = step.heads();
    gpu.launch(
        requireNonNull(headKernels.get(HeadKind.of(step))).flash,
        heads.queries() * Math.ceilDiv(heads.size(), 256),
        Math.ceilDiv(rows, HeadKind.of(step).flashRows()),
        128,
        address(step.queries(), row),
        address(step.output(), row),
        parts.pages().table(row),
        rows,
        batch.position(row),
        layout.slot(step),
        heads.window(),
        bits(heads.scale()),
        vector(step.sinks()));
  }

  @Override
  boolean takesHalves() {
    return true;
  }
}
