package dev.adder.backend.cpu;

import dev.adder.backend.HostMemory;
import dev.adder.tensor.WeightFormat;

/** Measures how fast a team reads memory, with the kernel that decodes FP32 weights. */
final class Bandwidth {
  private static final int COLUMNS = 4096;
  private static final long PANEL_BYTES = 4L * COLUMNS * Panels.ROWS;
  // More than any desktop's caches hold.
  private static final long MOST_BYTES = 1 << 30;
  private static final int ROUNDS = 5;

  private Bandwidth() {}

  /** Returns the best of a few rounds, in bytes a second. */
  static double measure(Kernels kernels, int threads) {
    int panels =
        (int) Math.max(1, Math.min(MOST_BYTES, HostMemory.now().available() / 8) / PANEL_BYTES);
    try (var memory = new Allocations(kernels);
        var team = new Team(threads)) {
      long weights = memory.large(panels * PANEL_BYTES);
      long input = memory.small(4L * COLUMNS);
      long sums = memory.small(4L * Panels.ROWS * threads);
      double best = 0;
      for (int round = 0; round <= ROUNDS; round++) {
        // Until it is written, every page is the same page of zeros.
        boolean writes = round == 0;
        long began = System.nanoTime();
        team.run(
            thread -> {
              for (int i = team.take(thread, panels); i >= 0; i = team.take(thread, panels)) {
                if (writes)
                  Allocations.ALL.asSlice(weights + i * PANEL_BYTES, PANEL_BYTES).fill((byte) 0x30);
                else
                  kernels.multiply(
                      WeightFormat.F32,
                      weights + i * PANEL_BYTES,
                      COLUMNS,
                      input,
                      1,
                      sums + 4L * Panels.ROWS * thread);
              }
            });
        if (!writes)
          best = Math.max(best, 1e9 * panels * PANEL_BYTES / (System.nanoTime() - began));
      }
      return best;
    }
  }
}
