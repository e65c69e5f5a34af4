package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Grid;
import dev.adder.program.ViewProgram;
import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The kernels of views.cu, and the vectors that they read. */
final class ViewKernels {
  static final int THREADS = 256;

  final Gpu gpu;
  private final Set<Grid> floats;
  private final long module;
  private final Map<String, Gpu.Kernel> kernels = new HashMap<>();
  private final Map<Tensor, Long> vectors = new HashMap<>();

  ViewKernels(Gpu gpu, ViewProgram program, Set<Grid> floats, Tuning tuning) {
    this.gpu = gpu;
    this.floats = floats;
    module =
        gpu.module(
            Sources.ofBf16()
                .define("PLAIN_COPIES", tuning.plainCopies() ? 1 : 0)
                .include("views.cu")
                .toString());
    long first = gpu.allocate(bytes(program));
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment all = arena.allocate(bytes(program));
      long at = 0;
      for (Tensor vector : program.vectors()) {
        vector.copyRows(0, 1, all.asSlice(at));
        vectors.put(vector, first + at);
        at += room(vector);
      }
      gpu.upload(first, all);
    }
  }

  static long bytes(ViewProgram program) {
    return program.vectors().stream().mapToLong(ViewKernels::room).sum();
  }

  private static long room(Tensor vector) {
    return 4L * Layout.stride(vector.columns());
  }

  long vector(@Nullable Tensor vector) {
    return vector == null ? 0 : requireNonNull(vectors.get(vector));
  }

  boolean holdsHalves(Grid grid) {
    return !floats.contains(grid);
  }

  /** Returns the structure Values of values.cuh. */
  long[] values(Grid grid, long address) {
    return values(address, holdsHalves(grid), grid.stride());
  }

  static long[] values(long address, boolean halves, int stride) {
    return Abi.VALUES
        .create()
        .set("at", address)
        .set("are_halves", halves)
        .set("stride", stride)
        .longs();
  }

  void launch(
      String name,
      int sharedBytes,
      int blocksX,
      int blocksY,
      int threads,
      List<long[]> structures,
      long... plain) {
    gpu.launchWith(
        kernels.computeIfAbsent(name, _ -> gpu.kernel(module, name, sharedBytes)),
        blocksX,
        blocksY,
        threads,
        structures,
        plain);
  }

  /** Launches a thread for each eight values of some views. */
  void launchOver(String name, long viewValues, int views, List<long[]> structures, long... plain) {
    launch(name, 0, (int) Math.ceilDiv(viewValues / 8, THREADS), views, THREADS, structures, plain);
  }
}
