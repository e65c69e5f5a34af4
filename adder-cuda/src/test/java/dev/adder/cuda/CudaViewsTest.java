package dev.adder.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.backend.Device;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import dev.adder.testing.SeededDvlt;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@Tag("slow")
class CudaViewsTest {
  // The first has several tiles of keys in a view; the second, more views than a chunk.
  @ParameterizedTest
  @CsvSource({"13, 17, 5, false", "2, 1, 70, false", "13, 17, 5, true", "2, 1, 70, true"})
  void aGpuMatchesTheCpuAndRepeatsItsBits(
      int lines, int columns, int views, boolean asAnOlderCard) {
    Tuning usual = Tuning.fromProperties();
    var cuda =
        new CudaBackend(
            new Tuning(
                usual.packetBytes(),
                usual.bytesInFlight(),
                usual.relayedValues(),
                usual.scratchBytes(),
                asAnOlderCard,
                false,
                !asAnOlderCard,
                false));
    Device device = cuda.devices().getFirst();
    assumeTrue(device.usable(), "skipped: no usable cuda device");
    Program program = SeededDvlt.seeded(lines, columns);
    var cpu = new CpuBackend();
    List<float[]> actual = SeededDvlt.run(cuda, device, program, views, 1);
    assertThat(
            SeededDvlt.distance(
                actual, SeededDvlt.run(cpu, cpu.devices().getFirst(), program, views, 8)))
        .isLessThan(0.02);
    assertThat(
            Arrays.deepEquals(
                SeededDvlt.run(cuda, device, program, views, 1).toArray(), actual.toArray()))
        .isTrue();
  }

  @ParameterizedTest
  @ValueSource(ints = {80, 86, 90, 120})
  void aLoadTakesNoMoreThanItPlannedAndItsKernelsCompile(int architecture) {
    var gpu = new FakeGpu(architecture, 8L << 30);
    Program program = SeededDvlt.seeded(3, 2).withMaxPositions(20);
    try (Runner runner = new CudaBackend().load(gpu, program, Fixtures.quiet())) {
      long free = gpu.free;
      runner.run(SeededDvlt.batch(runner, program, 20));
      assertThat(gpu.free).isEqualTo(free);
      assertThat(
              CudaRunner.leastFootprint(program, Fixtures.quiet()).fixedBytes()
                  - CudaRunner.UNPLANNED_BYTES
                  - CublasLt.WORKSPACE_BYTES)
          .isCloseTo((8L << 30) - free, within(1L << 20));
    }
    Optional<Nvrtc> compiler = Libraries.here().toolkit("nvrtc", 13).map(Nvrtc::new);
    assumeTrue(compiler.isPresent(), "skipped: NVRTC is not installed");
    assertThat(compiler.get().compile(gpu.sources.getLast(), architecture)).isNotEmpty();
  }
}
