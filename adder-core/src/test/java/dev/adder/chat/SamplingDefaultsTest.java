package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Sampling;
import dev.adder.backend.Choice;
import dev.adder.io.Metadata;
import java.util.Map;
import org.junit.jupiter.api.Test;

class SamplingDefaultsTest {
  @Test
  void theModelsAdviceFillsInWhatTheCallerLeavesUnset() {
    var defaults =
        new SamplingDefaults(new Metadata("advice", Map.of("temperature", 0.25, "top_k", 7L)));
    assertThat(defaults.choice(Sampling.defaults().withSeed(1).withTopK(3)))
        .isEqualTo(new Choice(0.25f, 3, 0.95f, 0, 1));
  }
}
