package dev.adder.backend.cpu;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Router;
import dev.adder.engine.Engine;
import dev.adder.engine.Sequence;
import dev.adder.format.Checkpoint;
import dev.adder.format.Sidecars;
import dev.adder.io.Metadata;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Fixtures;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ExpertsTest {
  private static final int EXPERTS = 12;
  private static final int[] IDS = Arrays.copyOf(Fixtures.IDS, 24);

  private final List<String> notices = new ArrayList<>();
  private final Settings settings =
      Fixtures.quiet().withDevice("cpu").withContext(64).withListener(Fixtures.into(notices));

  /** Makes a Mixtral whose experts have sizes that fill no panel, unless the format forces that. */
  private static Checkpoint seeded(WeightFormat format) {
    int hidden = format.isQuantised() ? 256 : 250;
    int inner = format.isQuantised() ? 512 : 301;
    Checkpoint dense =
        new SyntheticModel("llama", hidden, inner, 3, 2, 1, 32, 67, false, 1)
            .checkpoint(format.name());
    var seeded = new SeededWeights(2, 1 << 21);
    var tensors = new HashMap<>(dense.tensors());
    for (int layer = 0; layer < 3; layer++) {
      String at = "blk." + layer + ".ffn_";
      Stream.of(
              seeded.matrix(at + "gate_inp.weight", WeightFormat.F32, EXPERTS, hidden),
              seeded.matrix(at + "gate_exps.weight", format, EXPERTS * inner, hidden),
              seeded.matrix(at + "up_exps.weight", format, EXPERTS * inner, hidden),
              seeded.matrix(at + "down_exps.weight", format, EXPERTS * hidden, inner))
          .forEach(tensor -> tensors.put(tensor.name(), tensor));
    }
    var keys = new HashMap<String, Object>(Map.of("general.architecture", "llama"));
    Map.of(
            "embedding_length",
            hidden,
            "feed_forward_length",
            inner,
            "block_count",
            3,
            "attention.head_count",
            2,
            "attention.head_count_kv",
            1,
            "attention.key_length",
            32,
            "expert_count",
            EXPERTS,
            "expert_used_count",
            3)
        .forEach((key, value) -> keys.put("llama." + key, value));
    return new Checkpoint(
        dense.path(),
        Checkpoint.Kind.GGUF,
        new Metadata("synthetic", keys),
        tensors,
        Map.of(),
        new Sidecars(dense.path(), Map.of()),
        List.of(),
        dense.mapping());
  }

  @ParameterizedTest
  @CsvSource({"F32, 12", "BF16, 8", "Q4_0, 6"})
  void neitherTheCacheNorTheBatchNorThreadsChangeABit(WeightFormat format, int megabytes) {
    try (var whole = new Engine(seeded(format), settings.withThreads(1));
        var bounded =
            new Engine(seeded(format), settings.withThreads(3).withMaxMemoryMb(megabytes))) {
      Object[] expected = Fixtures.logits(whole, IDS, 1).toArray();
      assertThat(notices).noneMatch(notice -> notice.contains("experts"));
      for (int step : new int[] {1, 5, 24})
        assertThat(Arrays.deepEquals(Fixtures.logits(bounded, IDS, step).toArray(), expected))
            .isTrue();
      assertThat(notices).anyMatch(notice -> notice.contains("read when they are picked"));
      assertThat(whole.takeHitRate()).isEqualTo(1);
      assertThat(bounded.takeHitRate()).isStrictlyBetween(0.0, 1.0);
    }
  }

  @ParameterizedTest
  @CsvSource({"F32, 1e-4", "Q4_0, 0.05"})
  void theFirstTokenMatchesTheReference(WeightFormat format, double tolerance) {
    int[] ids = {5};
    try (var cpu = new Engine(seeded(format), settings);
        var reference = new Engine(seeded(format), settings.withDevice("reference"))) {
      assertThat(
              Fixtures.worstError(Fixtures.logits(cpu, ids, 1), Fixtures.logits(reference, ids, 1)))
          .isLessThan(tolerance);
    }
  }

  @Test
  void aLoadThatIsCancelledHalfwayLeavesNoHalfReadExpert() {
    try (var whole = new Engine(seeded(WeightFormat.F32), settings);
        var bounded =
            new Engine(seeded(WeightFormat.F32), settings.withThreads(1).withMaxMemoryMb(12))) {
      for (int patience = 1; patience < 60; patience += 3) {
        var left = new AtomicInteger(patience);
        assertFails(
            Status.CANCELLED,
            "stopped",
            () ->
                bounded.evaluate(
                    new Sequence(), IDS, 24, 23, () -> left.decrementAndGet() < 0, _ -> {}));
      }
      assertThat(
              Fixtures.worstError(
                  Fixtures.logits(bounded, IDS, 24), Fixtures.logits(whole, IDS, 24)))
          .isZero();
    }
  }

  @Test
  void tooLittleMemoryForOneTokensExpertsIsRefused() {
    try (var engine = new Engine(seeded(WeightFormat.F32), settings.withMaxMemoryMb(2))) {
      assertFails(Status.OUT_OF_MEMORY, "--max-memory", engine::load);
    }
  }

  @ParameterizedTest
  @CsvSource({"true, 0.6, 0.4", "false, 0.375, 0.25"})
  void routingTakesTheBestAndTheFirstAmongEquals(boolean renormalised, float first, float second) {
    int[] chosen = new int[2];
    float[] weights = new float[2];
    float[] scores = {0, (float) Math.log(2), (float) Math.log(3), (float) Math.log(2)};
    new Router(
            new Mixture(
                Collections.nCopies(4, null),
                2,
                Mixture.Routing.softmax(renormalised),
                Activation.SILU,
                Activation.IDENTITY))
        .route(scores, chosen, weights, 0);
    assertThat(chosen).containsExactly(2, 1);
    assertThat(weights).containsExactly(new float[] {first, second}, within(1e-6f));
  }
}
