package dev.adder.backend.reference;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.testing.Conformance;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class ReferenceBackendTest {
  static List<String> checkpoints() {
    return Stream.concat(Conformance.CHECKPOINTS.stream(), Conformance.MIXTURES.stream()).toList();
  }

  @ParameterizedTest
  @MethodSource("checkpoints")
  void givesTheLogitsOfTransformers(String model) throws IOException {
    List<float[]> logits =
        Fixtures.logits(Fixtures.MODELS.resolve(model), Fixtures.quiet().withDevice("reference"));
    assertThat(Fixtures.worstError(logits, Fixtures.expectedLogits(model))).isLessThan(1e-4);
  }

  @Test
  void exactModeRoundsWhereTransformersDoesInBf16() throws IOException {
    List<float[]> logits =
        Fixtures.logits(
            Fixtures.MODELS.resolve("bf16"),
            Fixtures.quiet().withDevice("reference").withExact(true));
    List<float[]> expected = Fixtures.expectedLogits("bf16");
    // A misplaced rounding would change every row. The order of sums differs, though, so sooner or
    // later one key or value rounds the other way, and later positions inherit that.
    assertThat(logits.subList(0, 24).toArray()).isEqualTo(expected.subList(0, 24).toArray());
    assertThat(Fixtures.worstError(logits, expected)).isLessThan(0.014);
  }

  @Test
  void exactModeRefusesOtherWeights() {
    Fixtures.assertFails(
        Status.UNSUPPORTED,
        "needs BF16",
        () -> Fixtures.logits(Fixtures.MODELS.resolve("llama2"), Fixtures.quiet().withExact(true)));
  }
}
