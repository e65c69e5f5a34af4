package dev.adder.vulkan;

import dev.adder.backend.Struct;
import java.util.List;

/** One entry of a command buffer. */
sealed interface Command {
  /** A file of SPIR-V, and its constants from the number 1 on. */
  record Kernel(String name, List<Integer> constants) {}

  /**
   * Makes all that follows wait for all that came before. The label names what follows in a
   * profile.
   */
  record Barrier(String label) implements Command {}

  record Copy(Gpu.Storage from, long fromAt, Gpu.Storage to, long toAt, long bytes)
      implements Command {}

  /** Fills a buffer with NaNs, so that validation shows any read of what was never written. */
  record Poison(Gpu.Storage storage) implements Command {}

  /**
   * Runs a kernel.
   *
   * @param operand the first of its three buffers
   * @param work the multiplications that it does, roughly
   */
  record Dispatch(
      Kernel kernel, Gpu.Storage operand, Struct.Value job, int x, int y, int z, long work)
      implements Command {}
}
