package dev.adder.vulkan;
import dev.adder.testing.GpuConformance;
import dev.adder.program.Program;
import org.junit.jupiter.api.AfterEach;
import dev.adder.backend.Backend;
import dev.adder.testing.Conformance;
import dev.adder.backend.Device;
import java.util.List;
import static org.assertj.core.api.Assertions.assertThat;

/** The conformance suite, on the kernels that some traits choose. It skips without a device. */
abstract class VulkanConformance extends GpuConformance {
  abstract Traits adjust(Traits traits);

  @Override protected Backend backend() { return new VulkanBackend(this::adjust); }

  @Override protected boolean hasExactMode() { return false; }

  @Override
  protected List<Device> devices() { return List.of(Devices.first()); }

  @Override protected Program program(String format) { return Devices.isSoftware() ? Devices.small(format) : tiny(format); }

@Override protected int repeats() { return Devices.isSoftware() ? 2 : 100; }

@AfterEach
  void theValidationLayerIsSilent() { assertThat(Instance.complaints()).isEmpty(); }
}
