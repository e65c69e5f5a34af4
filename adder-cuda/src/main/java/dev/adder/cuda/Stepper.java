package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.program.Buffer;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Runs a batch as one or more launches for each step of the program. */
abstract sealed class Stepper permits Prefill, ExactSteps {
  static final int THREADS = 256;
  // A full queue of launches would block the thread that watches for a timeout.
  private static final int STEPS_BETWEEN_WAITS = 48;

  final CudaRunner.Parts parts;
  final Gpu gpu;
  final Layout layout;

  /** Room for the normalised input of a linear step. */
  final long normed;

  private final StepPlan plan;
  private final int capacity;
  private final long module;
  private final Map<String, Gpu.Kernel> kernels = new HashMap<>();
  private final long buffers;
  private final long list;

  Stepper(CudaRunner.Parts parts, StepPlan plan, int capacity) {
    this.parts = parts;
    this.plan = plan;
    this.capacity = capacity;
    gpu = parts.gpu();
    layout = parts.layout();
    module = gpu.module(plan.source());
    buffers = gpu.allocate(plan.buffersRowBytes() * capacity);
    normed = gpu.allocate(plan.normedRowBytes() * capacity);
    list = gpu.allocate(12L * capacity);
  }

  /** Normalises some rows: those in a list on the device, or with none the first. */
  abstract void normalise(
      Buffer input, Norm norm, long chosenRows, int rows, long output, boolean isResidual);

  abstract void project(Step.Product product, long input, int rows, long output);

  /** Attends for the rows of one sequence. */
  abstract void attend(Step.Attention step, Batch batch, int firstRow, int rows);

  void run(Batch batch) {
    uploadRows(batch);
    List<Step> steps = layout.program().steps();
    int end = batch.outputs() == 0 ? layout.program().lastAttention() + 1 : steps.size();
    for (int i = 0; i < end; i++) {
      switch (steps.get(i)) {
        case Step.Embed embed ->
            gpu.launch(
                kernel("embed"),
                batch.rows(),
                1,
                THREADS,
                matrix(embed.tokens()),
                matrix(embed.positions()),
                list,
                address(embed.output(), 0),
                embed.output().width(),
                bits(embed.scale()));
        case Step.Normalise step ->
            normalise(step.input(), step.norm(), 0, batch.rows(), address(step.output(), 0), true);
        case Step.Linear linear -> linear(linear, batch, i == steps.size() - 1);
        case Step.Attention attention -> {
          for (int row = 0; row < batch.rows(); row = batch.sequenceEnd(row))
            attend(attention, batch, row, batch.sequenceEnd(row) - row);
        }
      }
      if ((i + 1) % STEPS_BETWEEN_WAITS == 0 || i + 1 == end) parts.watchdog().await(batch);
    }
  }

  // Each row's token and position, then the rows that want logits.
  private void uploadRows(Batch batch) {
    int[] words = new int[2 * batch.rows() + batch.outputs()];
    for (int row = 0; row < batch.rows(); row++) {
      words[2 * row] = batch.token(row);
      words[2 * row + 1] = batch.position(row);
    }
    for (int i = 0; i < batch.outputs(); i++) words[2 * batch.rows() + i] = batch.outputRow(i);
    gpu.upload(list, MemorySegment.ofArray(words));
  }

  private void linear(Step.Linear step, Batch batch, boolean isHead) {
    int rows = isHead ? batch.outputs() : batch.rows();
    if (step.norm() != null)
      normalise(
          step.input(), step.norm(), isHead ? list + 8L * batch.rows() : 0, rows, normed, false);
    for (Step.Product product : step.products()) {
      project(
          product,
          step.norm() == null ? address(step.input(), 0) : normed,
          rows,
          isHead ? parts.logits() : address(product.output(), 0));
    }
  }

  /** Launches the kernel that prepares heads and stores keys and values; both files have one. */
  final void remember(
      Step.Attention step,
      Batch batch,
      int row,
      int rows,
      int blocksY,
      int threads,
      long rotations) {
    Norm queryNorm = step.queryNorm();
    gpu.launch(
        kernel("remember"),
        rows,
        blocksY,
        threads,
        address(step.queries(), row),
        address(step.keys(), row),
        address(step.values(), row),
        parts.pages().table(row),
        step.rotary() == null ? 0 : rotations,
        parts.arena() + layout.normWeight(queryNorm),
        parts.arena() + layout.normWeight(step.keyNorm()),
        batch.position(row),
        step.slot(),
        bits(queryNorm == null ? 0 : queryNorm.epsilon()));
  }

  final Gpu.Kernel kernel(String name) {
    return kernel(name, 0);
  }

  final Gpu.Kernel kernel(String name, int sharedBytes) {
    return kernels.computeIfAbsent(name, _ -> gpu.kernel(module, name, sharedBytes));
  }

  final long address(Buffer buffer, int row) {
    return buffers + plan.offset(buffer) * capacity + row * plan.rowBytes(buffer);
  }

  final long matrix(@Nullable Tensor matrix) {
    return matrix == null ? 0 : parts.arena() + layout.matrix(matrix);
  }

  final long vector(@Nullable Tensor vector) {
    return vector == null ? 0 : parts.arena() + layout.vector(vector);
  }

  static int bits(float value) {
    return Float.floatToRawIntBits(value);
  }
}
