package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Buffer;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Runs a batch in exact mode, with the kernels of exact.cu. */
final class ExactSteps extends TokenStepper {
  private static final int OUTPUTS_PER_BLOCK = 32;

  private final long turns;

  ExactSteps(CudaRunner.Parts parts, StepPlan plan, int capacity) {
    super(parts, plan, capacity);
    turns = gpu.allocate(4L * Heads.MAX_SIZE * capacity);
  }

  // The device's own sines would differ from the host's in their last bits.
  @Override
  void runSteps(Batch batch) {
    for (Rotary rotary : layout.program().rotaries()) {
      float[] one = new float[2 * rotary.pairs()];
      float[] all = new float[one.length * batch.rows()];
      for (int row = 0; row < batch.rows(); row++) {
        rotary.turns(batch.position(row), one);
        System.arraycopy(one, 0, all, row * one.length, one.length);
      }
      gpu.upload(turns, MemorySegment.ofArray(all));
    }
    super.runSteps(batch);
  }

  @Override
  void normalise(
      Buffer input,
      @Nullable Norm given,
      long chosenRows,
      int rows,
      long output,
      boolean isResidual) {
    Norm norm = requireNonNull(given);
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
        bits(norm.epsilon()));
  }

  @Override
  void project(Step.Linear step, long input, int rows, long[] outputs) {
    for (int i = 0; i < outputs.length; i++)
      project(step.products().get(i), input, rows, outputs[i]);
  }

  @Override
  void attend(Step.Attention step, Batch batch) {
    for (int row = 0; row < batch.rows(); row = batch.sequenceEnd(row))
      attend(step, batch, row, batch.sequenceEnd(row) - row);
  }

  @Override
  String nameFor(Step.Embed step) {
    return "embed";
  }

  private void project(Step.Product product, long input, int rows, long output) {
    Tensor weight = product.projection().weight();
    gpu.launch(
        kernel("project"),
        rows,
        Math.ceilDiv(weight.rows(), OUTPUTS_PER_BLOCK),
        OUTPUTS_PER_BLOCK,
        input,
        matrix(weight),
        matrix(product.factor()),
        vector(product.projection().bias()),
        output,
        weight.columns(),
        weight.rows(),
        product.activation().code(),
        product.accumulate() ? 1 : 0,
        bits(product.scale()));
  }

  private void attend(Step.Attention step, Batch batch, int row, int rows) {
    Heads heads = step.heads();
    Norm queryNorm = step.queryNorm();
    gpu.launch(
        kernel("append_kv"),
        rows,
        heads.queries() + heads.keys(),
        THREADS,
        address(step.queries(), row),
        address(step.keys(), row),
        address(step.values(), row),
        parts.pages().table(row),
        step.rotary() == null ? 0 : turns + 8L * step.rotary().pairs() * row,
        parts.arena() + layout.normWeight(queryNorm),
        parts.arena() + layout.normWeight(step.keyNorm()),
        batch.position(row),
        layout.slot(step),
        bits(queryNorm == null ? 0 : queryNorm.epsilon()));
    gpu.launch(
        kernel("attend"),
        rows,
        heads.queries(),
        THREADS,
        address(step.queries(), row),
        address(step.output(), row),
        parts.pages().table(row),
        batch.position(row),
        layout.slot(step),
        heads.window(),
        bits(heads.scale()));
  }
}
