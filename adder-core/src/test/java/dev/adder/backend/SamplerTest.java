package dev.adder.backend;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Status;
import dev.adder.quantise.Divergence;
import dev.adder.testing.Distributions;
import dev.adder.testing.Fixtures;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SamplerTest {
  private static final float[] LOGITS = {log(0.05), log(0.5), log(0.15), log(0.3)};

  private static float log(double probability) {
    return (float) Math.log(probability) + 7;
  }

  @ParameterizedTest
  @CsvSource({
    "1, 0, 1, 0, 0.05, 0.5, 0.15, 0.3",
    "0, 0, 1, 0, 0, 1, 0, 0",
    "0.5, 0, 1, 0, 0.00685, 0.68493, 0.06164, 0.24658",
    "1, 2, 1, 0, 0, 0.625, 0, 0.375",
    "1, 0, 0.81, 0, 0, 0.52632, 0.15789, 0.31579",
    "1, 3, 0.84, 0, 0, 0.625, 0, 0.375",
    "1, 0, 1, 0.5, 0, 0.625, 0, 0.375",
    "1, 0, 0, 0, 0, 1, 0, 0"
  })
  void drawsTokensWithTheProbabilitiesThatTheSettingsLeave(
      float temperature, int topK, float topP, float minP, double a, double b, double c, double d) {
    var sampler = new Sampler();
    double[] shares = new double[4];
    for (int position = 0; position < 40_000; position++)
      shares[sampler.pick(LOGITS, new Choice(temperature, topK, topP, minP, 1), position)] +=
          1 / 40_000.0;
    assertThat(shares).containsExactly(new double[] {a, b, c, d}, within(0.008));
  }

  @ParameterizedTest
  @ValueSource(doubles = {0.3, 3})
  void everyChoiceFollowsItsDistributionOnFlatAndPeakedLogitsInEveryAttempt(double deviation) {
    float[] logits = Distributions.logits(1501, deviation);
    var sampler = new Sampler();
    for (Choice choice : Distributions.CHOICES) {
      sampler.weigh(logits, choice);
      Distributions.assertFollow(
          IntStream.range(0, 16_000).map(i -> sampler.draw(choice, i / 4, i % 4)).toArray(),
          logits,
          choice);
    }
  }

  @Test
  void topPKeepsTheLowestOfEqualTokens() {
    var sampler = new Sampler();
    assertThat(
            IntStream.range(0, 500)
                .map(at -> sampler.pick(new float[1000], new Choice(1, 0, 0.0035f, 0, 1), at))
                .distinct())
        .containsExactlyInAnyOrder(0, 1, 2, 3);
  }

  @Test
  void theLogOfTheTotalIsExact() {
    float[] logits = Distributions.logits(100_000, 3);
    assertThat(new Sampler().logTotal(logits)).isCloseTo(Divergence.logTotal(logits), within(2e-6));
  }

  @Test
  void tokensThatAreNotNumbersAreNeverDrawn() {
    float[] logits = {Float.NaN, 0, -Float.NaN, 0, Float.intBitsToFloat(0xffc00000)};
    var sampler = new Sampler();
    assertThat(
            IntStream.range(0, 99)
                .map(at -> sampler.pick(logits, new Choice(1, 0, 0.9f, 0, 1), at))
                .distinct())
        .containsExactlyInAnyOrder(1, 3);
  }

  @Test
  void aTieGoesToTheLowestToken() {
    assertThat(
            new Sampler().pick(new float[] {-3, -1, Float.NaN, -1}, new Choice(0, 0, 1, 0, 1), 0))
        .isEqualTo(1);
  }

  @Test
  void logitsThatAreNotNumbersAreAnError() {
    Fixtures.assertFails(
        Status.CORRUPT_MODEL,
        "not a number",
        () -> new Sampler().pick(new float[] {Float.NaN}, new Choice(1, 0, 1, 0, 1), 0));
  }
}
