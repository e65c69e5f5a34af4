package dev.adder.backend.cpu;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Backend;
import dev.adder.backend.Device;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;

/** Runs the whole CPU suite with the Arm kernels in an emulator. */
@Tag("slow")
class ArmKernelsTest extends CpuBackendTest {
  private EmulatedLibrary library;

  @BeforeAll
  void startEmulator(@TempDir Path folder) throws Exception {
    library = EmulatedLibrary.start(folder);
  }

  @AfterAll
  void stopEmulator() {
    if (library != null) library.close();
  }

  @Override
  protected Backend backend() {
    return new CpuBackend(() -> NativeKernels.usable(library, List.of("neon", "i8mm")));
  }

  @Override
  protected List<Device> devices() {
    List<Device> arm =
        super.devices().stream().filter(device -> !device.name().equals("cpu:vector")).toList();
    assertThat(arm).extracting(Device::name).containsExactly("cpu:i8mm", "cpu:neon");
    return arm;
  }

  @Override
  protected int length() {
    return 19;
  }

  @Override
  protected int threads() {
    return 1;
  }
}
