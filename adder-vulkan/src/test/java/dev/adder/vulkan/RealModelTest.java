package dev.adder.vulkan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.backend.Sampler;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

@RealModels.Needed
@Tag("slow")
class RealModelTest {
  private static final String NAME = "HuggingFaceTB/SmolLM2-135M-Instruct";

  @Test
  void smolLmGivesTheCpusLogitsAndTheTextOfTransformers() {
    Settings settings =
        Fixtures.quiet().withDevice(Devices.first().name()).withTimeout(Duration.ofMinutes(10));
    Path model = Fixtures.downloaded(hub -> hub.locate(NAME, false));
    // "The capital of Italy is the city of", which transformers continues with " Rome".
    int[] ids = {504, 3575, 282, 7158, 314, 260, 2240, 282};
    try (var actual = new Engine(Checkpoint.open(model), settings);
        var expected = new Engine(Checkpoint.open(model), settings.withDevice("cpu"));
        var reference = new Engine(Checkpoint.open(model), settings.withDevice("reference"))) {
      List<float[]> logits = Fixtures.logits(actual, ids, 7);
      assertThat(Fixtures.worstError(logits, Fixtures.logits(reference, ids, 7))).isLessThan(0.02);
      // A CPU with BF16 dot products rounds its inputs, which puts it 0.044 from the reference.
      assertThat(Fixtures.worstError(logits, Fixtures.logits(expected, ids, 7))).isLessThan(0.06);
      assertThat(logits.stream().skip(4).map(row -> new Sampler().likeliest(row, 1)[0]))
          .containsExactly(260, 2240, 282, 7268);
    }
    assertThat(Instance.complaints()).isEmpty();
  }
}
