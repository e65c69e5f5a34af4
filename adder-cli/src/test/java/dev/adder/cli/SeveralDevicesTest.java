package dev.adder.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.engine.Backends;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.util.Arrays;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Runs one model on back ends of different modules. Each case skips where a device is absent. */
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
    try (var engine =
        new Engine(
            Checkpoint.open(Fixtures.MODELS.resolve("qwen3")),
            Fixtures.quiet().withDevice(names))) {
      assertThat(engine.load()).contains(", then ");
      assertThat(
              Fixtures.worstError(
                  Fixtures.logits(engine, Arrays.copyOf(Fixtures.IDS, 21), 20),
                  Fixtures.expectedLogits("qwen3").subList(0, 21)))
          .isLessThan(0.001);
    }
  }
}
