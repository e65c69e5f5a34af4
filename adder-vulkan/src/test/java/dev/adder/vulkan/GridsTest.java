package dev.adder.vulkan;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.backend.cpu.CpuBackend;
import dev.adder.program.Program;
import dev.adder.testing.SeededDvlt;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

@Tag("slow")
class GridsTest {
  // The first has more views than a chunk; the second, more rows than a band or a workgroup.
  @ParameterizedTest
  @CsvSource({"2, 1, 9", "13, 17, 2"})
  void dvltMatchesTheCpu(int lines, int columns, int views) {
    assumeTrue(lines < 9 || !Devices.isSoftware(), "skipped: only on a GPU");
    Program program = SeededDvlt.seeded(lines, columns);
    var cpu = new CpuBackend();
    assertThat(
            SeededDvlt.distance(
                SeededDvlt.run(new VulkanBackend(), Devices.first(), program, views, 1),
                SeededDvlt.run(cpu, cpu.devices().getFirst(), program, views, 4)))
        .isLessThan(1e-4);
    assertThat(Instance.complaints()).isEmpty();
  }
}
