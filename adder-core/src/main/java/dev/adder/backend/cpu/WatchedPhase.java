package dev.adder.backend.cpu;

import dev.adder.backend.Batch;
import dev.adder.backend.InputWatcher;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** A linear step of a streamed run: it shows its input to a watcher, and lets its weights go. */
final class WatchedPhase implements Phase {
  private final Step.Linear step;
  private final CpuRunner.Parts parts;
  private final InputWatcher.@Nullable Sink sink;
  private final @Nullable BoundNorm norm;
  private final LinearPhase linear;

  WatchedPhase(Step.Linear step, CpuRunner.Parts parts, InputWatcher watcher) {
    this.step = step;
    this.parts = parts;
    sink = watcher.watch(step).orElse(null);
    norm = BoundNorm.of(step.norm(), parts.kernels(), parts.memory());
    linear = new LinearPhase(step, parts);
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    if (sink != null) show(sink, thread, rows);
    linear.run(thread, batch, rows);
    parts.team().barrier();
    if (thread > 0) return;
    for (Tensor tensor : step.tensors()) tensor.source().release(0, tensor.rows());
  }

  private void show(InputWatcher.Sink watcher, int thread, int rows) {
    long input = parts.workspace().address(step.input());
    long rowBytes = Workspace.rowBytes(step.input());
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment values =
          norm == null
              ? Allocations.ALL.asSlice(input, rows * rowBytes)
              : arena.allocate(rows * rowBytes, 64);
      for (int row = 0; norm != null && row < rows; row++)
        norm.apply(input + row * rowBytes, values.address() + row * rowBytes);
      watcher.accept(values, rows, rowBytes, thread, parts.team().size());
    }
  }
}
