package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.cuda.Gpu.Output;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;

/** Runs a long chunk on the tensor cores, expanding one matrix at a time to halves. */
final class Prefill extends Stepper {
  private static final int GEMM_SIDE = 128;
  private static final int GEMM_SHARED_BYTES = 4 * 2 * GEMM_SIDE * 40 * 2;

  private final boolean cublas;
  private final long factors;
  private final long expanded;

  Prefill(CudaRunner.Parts parts, StepPlan plan, int capacity, boolean cublas) {
    super(parts, plan, capacity);
    this.cublas = cublas;
    factors = gpu.allocate(plan.factorRowBytes() * capacity);
    expanded = gpu.allocate(plan.expandedBytes());
  }

  @Override
  void project(Step.Product product, long input, int rows, long output) {
    boolean isHead = product.output().equals(layout.program().logits());
    long bias = vector(product.projection().bias());
    int stride = Layout.stride(product.output().width());
    int count = rows * stride;
    if (isHead || product.accumulate()) {
      multiply(
          product.projection().weight(),
          input,
          rows,
          output,
          isHead ? Output.TO_FLOATS : Output.ADD_TO_FLOATS,
          product.scale());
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
    int stride = Layout.stride(matrix.rows());
    int warps = matrix.format().blockWeights() > 64 ? 2 : 8;
    for (int first = 0; first < stride; first += StepPlan.expandedRows(matrix)) {
      var product =
          new Gpu.Product(
              rows,
              Math.min(StepPlan.expandedRows(matrix), stride - first),
              Layout.stride(matrix.columns()),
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
          code(kind),
          bits(alpha));
    }
  }

  @Override
  void normalise(
      Buffer input, Norm norm, long chosenRows, int rows, long output, boolean isResidual) {
    gpu.launch(
        kernel("normalise"),
        rows,
        1,
        THREADS,
        address(input, 0),
        chosenRows,
        vector(norm.weight()),
        vector(norm.bias()),
        output,
        input.width(),
        code(isResidual ? Output.TO_FLOATS : Output.TO_HALVES),
        bits(norm.epsilon()));
  }

  @Override
  void attend(Step.Attention step, Batch batch, int row, int rows) {
    Heads heads = step.heads();
    remember(step, batch, row, rows, 1, 512, parts.arena());
    gpu.launch(
        kernel("flash", StepPlan.flashSharedBytes(layout)),
        heads.queries(),
        Math.ceilDiv(rows, StepPlan.flashRows(layout)),
        128,
        address(step.queries(), row),
        address(step.output(), row),
        parts.pages().table(row),
        rows,
        batch.position(row),
        step.slot(),
        heads.window(),
        bits(heads.scale()));
if (layout.cacheBits() == 4) gpu.launch(kernel("unmix"), rows, 1, THREADS, address(step.output(), row));
  }

  @SuppressWarnings("EnumOrdinal")
  private static int code(Output kind) {
    return kind.ordinal();
  }
}
