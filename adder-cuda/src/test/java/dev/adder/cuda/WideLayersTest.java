package dev.adder.cuda;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.Settings;
import dev.adder.backend.Backend;
import dev.adder.backend.Device;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GpuConformance;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs the published shapes whose phases a GeForce card must cut into passes. It needs a GPU. */
@Execution(ExecutionMode.CONCURRENT)
class WideLayersTest {
  private static final int[] CHUNKS = {150, 1, 1, 4, 3, 1, 40, 2, 1, 1, 1};

  @ParameterizedTest
  @CsvSource({
    "Llama-3.3-70B, Q4_K_M", "Llama-3.1-8B, F16", "Llama-3.1-8B, Q4_K_M", "Mistral-Small, BF16",
    "Qwen2.5-72B, Q8_0", "Mixtral-8x7B, Q4_K_M", "Mixtral-8x7B, F16", "Qwen3.5-27B, Q4_K_M",
    "Qwen3.5-35B-A3B, Q4_K_M", "Gemma-4-E2B, Q4_K_M", "Gemma-4-26B-A4B, Q4_0", "Gemma-4-31B, Q4_K_M"
  })
  void withinASmallCardsSharedMemoryTheLogitsAreTheCpus(String name, String format) {
    Backend cuda = new OlderCardsTest().backend();
    Device device = cuda.devices().getFirst();
    assumeTrue(device.usable(), "skipped: no usable cuda device");
    Program program = PublishedShapes.program(name, format);
    Settings settings = Fixtures.quiet().withContext(1024).withThreads(4);
    var cpu = new CpuBackend();
    try (Runner expected = cpu.load(program, cpu.devices().getFirst(), settings);
        Runner actual = cuda.load(program, device, settings)) {
      assertThat(
              Fixtures.worstError(
                  GpuConformance.chunks(actual, program.vocabulary(), CHUNKS),
                  GpuConformance.chunks(expected, program.vocabulary(), CHUNKS)))
          .isLessThan(format.endsWith("16") ? 0.02 : 0.04);
    }
  }
}
