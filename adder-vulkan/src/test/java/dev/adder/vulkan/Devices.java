package dev.adder.vulkan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.backend.Device;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;

final class Devices {
  private Devices() {}

  /** Returns the best device, or skips the test. Whoever asks for validation expects a device. */
  static Device first() {
    Device device = new VulkanBackend().devices().getFirst();
    if (Instance.validates()) assertThat(device.problem()).isNull();
    assumeTrue(device.usable(), "skipped: " + device.problem());
    return device;
  }

  static boolean isSoftware() {
    return !first().present();
  }

  /** Returns a model that a software rasteriser runs in good time. */
  static Program small(String format) {
    try (Checkpoint checkpoint =
        new SyntheticModel("nanbeige", 256, 256, 1, 4, 2, 64, 1031, false, 2).checkpoint(format)) {
      return Architecture.programOf(checkpoint, matrix -> matrix);
    }
  }
}
