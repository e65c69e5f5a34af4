package dev.adder.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.Listener;
import dev.adder.backend.Device;
import dev.adder.backend.ViewRunner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.program.ViewProgram;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Views;
import java.lang.foreign.Arena;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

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
    ViewProgram program = Views.seeded(lines, columns);
    var cpu = new CpuBackend();
    List<float[]> actual = Views.run(cuda, device, program, views, 1);
    assertThat(Views.distance(actual, Views.run(cpu, cpu.devices().getFirst(), program, views, 8)))
        .isLessThan(0.02);
    assertThat(
            Arrays.deepEquals(
                Views.run(cuda, device, program, views, 1).toArray(), actual.toArray()))
        .isTrue();
  }

  @ParameterizedTest
  @ValueSource(ints = {80, 86, 90, 120})
  void aLoadTakesNoMoreThanItPlannedAndItsKernelsCompile(int architecture) {
    var gpu = new FakeGpu(architecture, 8L << 30);
    ViewProgram program = Views.seeded(3, 2);
    try (ViewRunner runner = new CudaBackend().load(gpu, program, 20, Fixtures.quiet());
        Arena arena = Arena.ofConfined()) {
      long free = gpu.free;
      runner.run(
          arena.allocate(80 * program.input().size()),
          program.outputs().stream().map(grid -> arena.allocate(80 * grid.size())).toList(),
          new Listener() {});
      assertThat(gpu.free).isEqualTo(free);
      assertThat(
              CudaViewRunner.bytes(program, 20)
                  - CudaRunner.UNPLANNED_BYTES
                  - CublasLt.WORKSPACE_BYTES)
          .isCloseTo((8L << 30) - free, within(1L << 20));
    }
    Optional<Nvrtc> compiler = Libraries.here().toolkit("nvrtc", 13).map(Nvrtc::new);
    assumeTrue(compiler.isPresent(), "skipped: NVRTC is not installed");
    assertThat(compiler.get().compile(gpu.sources.getFirst(), architecture)).isNotEmpty();
  }
}
