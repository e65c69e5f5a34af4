package dev.adder.vulkan;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.Settings;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GpuConformance;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * Lavapipe reads its subgroups' size when it is loaded, so each size takes a process. It has none
 * that work above 16.
 */
class SubgroupSizesTest {
  @ParameterizedTest
  @CsvSource({"4, portable kernels", "16, subgroups of 16"})
  void everySizeGivesTheCpusLogitsAndTheProcessEndsQuietly(int size, String kernels)
      throws Exception {
    assumeTrue(
        Devices.first().description().matches("llvmpipe.*cooperative matrices.*"),
        "skipped: needs a recent lavapipe");
    var child =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--enable-native-access=ALL-UNNAMED",
                "-XX:TieredStopAtLevel=1",
                "-Dadder.vulkan.validate=" + Instance.validates(),
                "-cp",
                System.getProperty("java.class.path"),
                getClass().getName())
            .redirectErrorStream(true);
    child.environment().put("LP_NATIVE_VECTOR_WIDTH", Integer.toString(32 * size));
    Process process = child.start();
    List<String> lines =
        new String(process.getInputStream().readAllBytes(), UTF_8).lines().toList();
    assertThat(lines).hasSize(2);
    assertThat(lines.getFirst()).contains(kernels);
    assertThat(Double.parseDouble(lines.getLast())).isLessThan(0.03);
    assertThat(process.waitFor()).isZero();
  }

  /** Leaves its runners open, for the JVM's end to close. */
  public static void main(String[] arguments) {
    Program program = Devices.small("Q4_0");
    Settings settings = Fixtures.quiet().withContext(256);
    var cpu = new CpuBackend();
    Runner actual =
        new VulkanBackend(traits -> traits.withoutMatrices(traits.subgroup() > 0))
            .load(program, Devices.first(), settings);
    Runner expected = cpu.load(program, cpu.devices().getFirst(), settings);
    System.out.println(Devices.first().description());
    System.out.println(
        Fixtures.worstError(
            GpuConformance.chunks(actual, program.vocabulary(), 1, 1),
            GpuConformance.chunks(expected, program.vocabulary(), 1, 1)));
  }
}
