package dev.adder.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.engine.Backends;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs one model on back ends of different modules. Each case skips where a device is absent. */
@Tag("slow")
class SeveralDevicesTest {
  @ParameterizedTest
  @ValueSource(
      strings = {"cpu, cpu", "vulkan,cpu", "cuda:0,cuda:0", "cuda:0,vulkan:0", "vulkan:0,cuda:0"})
  void theLogitsAreThoseOfTransformers(String names) throws IOException {
    for (String name : names.split(", ?", -1))
      assumeTrue(
          Backends.all().stream()
              .anyMatch(each -> each.device().usable() && each.device().name().startsWith(name)),
          "skipped: no usable " + name + " device");
    List<String> devices = List.of(names.split(", ?", -1));
    List<float[]> spread = logitsOn(names, true);
    // CUDA keeps keys and values in F16, which alone is 0.001 from transformers on this model.
    assertThat(Fixtures.worstError(spread, Fixtures.expectedLogits("qwen3").subList(0, 21)))
        .isLessThan(names.contains("cuda") ? 0.002 : 0.001);
    if (devices.getFirst().equals(devices.getLast()))
      assertThat(Fixtures.worstError(spread, logitsOn(devices.getFirst(), false)))
          .isLessThan(0.001);
  }

  private static List<float[]> logitsOn(String names, boolean spread) {
    try (var engine =
        new Engine(
            Checkpoint.open(Fixtures.MODELS.resolve("qwen3")),
            Fixtures.quiet().withDevice(names))) {
      assertThat(engine.load().contains(", then ")).isEqualTo(spread);
      return Fixtures.logits(engine, Arrays.copyOf(Fixtures.IDS, 21), 20);
    }
  }
}
