package dev.adder.vulkan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.backend.Backend;
import dev.adder.backend.Device;
import dev.adder.program.Program;
import dev.adder.testing.GpuConformance;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.TestInfo;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** The conformance suite, on the kernels that some traits choose. It skips without a device. */
@Tag("slow")
@Execution(ExecutionMode.CONCURRENT)
abstract class VulkanConformance extends GpuConformance {
  abstract Traits adjust(Traits traits);

  /** Matches the tests that a software rasteriser, which is slow, runs on these kernels. */
  abstract String inSoftware();

  @BeforeEach
  void skipWhatOtherKernelsCover(TestInfo test) {
    assumeTrue(
        !Devices.isSoftware() || test.getDisplayName().matches(inSoftware()),
        "skipped: only on a GPU");
  }

  @Override
  protected int[] batchSizes() {
    return Devices.isSoftware() ? new int[] {1, 29} : super.batchSizes();
  }

  @Override
  protected Backend backend() {
    return new VulkanBackend(this::adjust);
  }

  @Override
  protected boolean hasExactMode() {
    return false;
  }

  @Override
  protected List<Device> devices() {
    return List.of(Devices.first());
  }

  @Override
  protected Program program(String format) {
    return Devices.isSoftware() ? Devices.small(format) : tiny(format);
  }

  @Override
  protected int length() {
    return Devices.isSoftware() ? Products.FEW + 2 : super.length();
  }

  @Override
  protected int[] chunkSizes() {
    return Devices.isSoftware() ? new int[] {70, 1, 3, 60, 1} : super.chunkSizes();
  }

  @Override
  protected int repeats() {
    return Devices.isSoftware() ? 2 : 100;
  }

  @AfterEach
  void theValidationLayerIsSilent() {
    assertThat(Instance.complaints()).isEmpty();
  }
}
