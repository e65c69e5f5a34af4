package dev.adder.cuda;

import dev.adder.backend.Backend;
import dev.adder.testing.GpuConformance;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Runs on a real GPU, and skips where there is none. */
@Execution(ExecutionMode.CONCURRENT)
class CudaBackendTest extends GpuConformance {
  @Override
  protected boolean roundsInputsToFp8() {
    return true;
  }

  @Override
  protected Backend backend() {
    return new CudaBackend();
  }

  // Keys and values are F16 on this back end, which the fixtures' large weights magnify.
  @Override
  protected double fp32Tolerance() {
    return 0.012;
  }
}
