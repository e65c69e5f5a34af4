package dev.adder.backend.cpu;

import dev.adder.program.Program;
import dev.adder.tensor.Tensor;

/** Packs each panel when it is needed, so that a model of any size takes almost no memory. */
final class StreamedWeights implements PanelStore {
  private final Kernels kernels;
  private final long room;
  private final long memory;

  StreamedWeights(Program program, Kernels kernels, Allocations allocations, int threads) {
    this.kernels = kernels;
    room =
        Math.ceilDiv(program.matrices().stream().mapToLong(Panels::panelBytes).max().orElse(0), 64)
            * 64;
    memory = allocations.large(2 * room * threads);
  }

  @Override
  public Panel panels(Tensor matrix) {
    return (thread, panel) -> {
      long packed = memory + 2 * room * thread;
      if (matrix.columns() % Panels.GROUP != 0 || panel == Panels.count(matrix) - 1)
        Allocations.ALL.asSlice(packed, room).fill((byte) 0);
      Panels.pack(matrix, panel, packed, kernels, Allocations.ALL.asSlice(packed + room, room));
      return packed;
    };
  }
}
