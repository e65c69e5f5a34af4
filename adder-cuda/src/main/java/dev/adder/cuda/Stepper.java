package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.program.Buffer;
import dev.adder.program.MemoryPlan;
import dev.adder.tensor.Tensor;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Runs a batch as one or more launches for each step of the program. */
abstract sealed class Stepper permits TokenStepper, GridSteps {
  static final int THREADS = 256;

  private record Name(long module, String kernel) {}

  final CudaRunner.Parts parts;
  final Gpu gpu;
  final Layout layout;
  final StepPlan plan;
  final MemoryPlan memory;
  private final long module;
  private final Map<Name, Gpu.Kernel> kernels = new HashMap<>();
  private final long buffers;
  private MemoryPlan.Chunk chunk;

  Stepper(CudaRunner.Parts parts, StepPlan plan, int capacity) {
    this.parts = parts;
    this.plan = plan;
    gpu = parts.gpu();
    layout = parts.layout();
    module = gpu.module(plan.source());
    memory = plan.memory(capacity);
    buffers = gpu.allocate(memory.bytes());
    chunk = memory.chunks().getFirst();
  }

  /** Runs the steps of the current chunk, and waits for them. */
  abstract void runSteps(Batch batch);

  final void run(Batch batch) {
    batch.forEachChunk(memory, next -> run(batch, next));
  }

  private void run(Batch batch, MemoryPlan.Chunk next) {
    chunk = next;
    parts.watchdog().start();
    int rows = chunk.rowsOf(batch.rows());
    if (chunk.takesInputs())
      parts.transfers().upload(batch, chunk.first(), rows, buffer -> address(buffer, 0));
    runSteps(batch);
    if (!chunk.givesOutputs()) return;
    parts.transfers().queueResults(batch, buffer -> address(buffer, 0));
    parts.transfers().download(batch, chunk.first(), rows, buffer -> address(buffer, 0));
  }

  final MemoryPlan.Chunk chunk() {
    return chunk;
  }

  final Gpu.Kernel kernel(String name) {
    return kernel(name, 0);
  }

  final Gpu.Kernel kernel(String name, int sharedBytes) {
    return kernel(module, name, sharedBytes);
  }

  final Gpu.Kernel kernel(long from, String name, int sharedBytes) {
    return kernels.computeIfAbsent(new Name(from, name), _ -> gpu.kernel(from, name, sharedBytes));
  }

  /** Returns a kernel that calls await_previous, and so may start early where the card allows. */
  final Gpu.Kernel eagerKernel(String name, int sharedBytes) {
    return eagerKernel(module, name, sharedBytes);
  }

  final Gpu.Kernel eagerKernel(long from, String name, int sharedBytes) {
    return kernel(from, name, sharedBytes).eagerOn(gpu.card());
  }

  /** Does now whatever the first large batch would wait for. */
  void warmUp() {}

  /** Returns where a buffer has one of the current chunk's rows. */
  final long address(Buffer buffer, int row) {
    return buffers + memory.offset(buffer, chunk) + row * plan.rowBytes(buffer);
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
