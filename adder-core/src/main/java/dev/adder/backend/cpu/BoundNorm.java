package dev.adder.backend.cpu;

import dev.adder.program.Norm;
import org.jspecify.annotations.Nullable;

/** A norm whose weights are in native memory. */
record BoundNorm(Kernels kernels, Norm norm, long weight, long bias) {
  static @Nullable BoundNorm of(@Nullable Norm norm, Kernels kernels, Allocations memory) {
    return norm == null
        ? null
        : new BoundNorm(kernels, norm, memory.vector(norm.weight()), memory.vector(norm.bias()));
  }

  void apply(long x, long out) {
    kernels.normalise(
        x, norm.weight().columns(), weight, bias, norm.epsilon(), norm.centred(), out);
  }
}
