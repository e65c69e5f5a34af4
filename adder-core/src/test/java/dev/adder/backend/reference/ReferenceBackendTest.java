package dev.adder.backend.reference;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.testing.Conformance;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ReferenceBackendTest {
  static List<String> checkpoints() {
    return Conformance.CHECKPOINTS;
  }

  @ParameterizedTest
  @MethodSource("checkpoints")
  void givesTheLogitsOfTransformers(String model) throws IOException {
    List<float[]> logits =
        Fixtures.logits(Fixtures.MODELS.resolve(model), Fixtures.quiet().withDevice("reference"));
    assertThat(Fixtures.worstError(logits, Fixtures.expectedLogits(model))).isLessThan(1e-4);
  }
}
