package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.program.Activation;
import dev.adder.program.Buffer;
import dev.adder.program.Norm;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** Runs an encoder whose weights are FP32, with the kernels of encoder.cu. */
final class EncoderSteps extends TokenStepper {
  private static final int TILE_ROWS = 128;
  private static final int TILE_OUTPUTS = 64;

  private final long expanded;
  private final long factors;
  private final StepAttention attention;

  EncoderSteps(CudaRunner.Parts parts, StepPlan plan, int capacity) {
    super(parts, plan, capacity);
    expanded = gpu.allocate(plan.expandedBytes());
    factors = gpu.allocate(plan.factorRowBytes() * capacity);
    attention = new BothWaysAttention(this, capacity);
  }

  @Override
  void runSteps(Batch batch) {
    attention.prepare(batch);
    super.runSteps(batch);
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
        kernel("normalise"),
        input,
        norm,
        chosenRows,
        rows,
        THREADS,
        0,
        output,
        BatchedProducts.NOTHING);
  }

  @Override
  void project(Step.Linear step, long input, int rows, long[] outputs) {
    for (int i = 0; i < outputs.length; i++) {
      Step.Product product = step.products().get(i);
      Tensor factor = product.factor();
      if (factor != null)
        multiply(
            new Step.Product(
                new Projection(factor, null),
                Activation.IDENTITY,
                1,
                null,
                false,
                product.output()),
            input,
            rows,
            factors);
      multiply(product, input, rows, outputs[i]);
    }
  }

  private void multiply(Step.Product product, long input, int rows, long output) {
    Tensor matrix = product.projection().weight();
    gpu.launch(
        kernel("expand_" + matrix.format()),
        Layout.panels(matrix.rows()),
        Layout.tiles(matrix),
        32,
        matrix(matrix),
        expanded,
        matrix.columns(),
        matrix.rows());
    gpu.launch(
        kernel("multiply"),
        Math.ceilDiv(rows, TILE_ROWS),
        Math.ceilDiv(matrix.rows(), TILE_OUTPUTS),
        THREADS,
        input,
        expanded,
        vector(product.projection().bias()),
        product.factor() == null ? 0 : factors,
        output,
        rows,
        matrix.rows(),
        Buffer.padded(matrix.columns()),
        product.activation().code(),
        product.accumulate() ? 1 : 0,
        bits(product.scale()));
  }

  @Override
  void attend(Step.Attention step, Batch batch) {
    attention.run(step, batch);
  }
}
