package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.backend.Capacity;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.format.Checkpoint;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Windows;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The expected answers are those of a fresh engine that runs each task alone. */
class WindowPagesTest {
  private final Settings settings =
      Fixtures.quiet().withDevice("cpu").withThreads(1).withPrefixDiskMb(0);

  private static Engine engine(Settings settings) {
    return new Engine(Windows.gemma3(150), settings);
  }

  private static Task task(int shared, int own, int seed, int answer) {
    return RecurrentStateTest.task(shared, own, seed, answer);
  }

  private int cachedAfterChecking(Job job) {
    List<Integer> answer = SpeculationTest.read(job);
    try (var alone = engine(settings)) {
      assertThat(answer).isEqualTo(SpeculationTest.read(alone.start(job.task, null)));
    }
    return job.cachedTokens();
  }

  @Test
  void logitsFarPastTheWindowAreTheReferences() {
    int[] tokens = task(0, 1500, 1, 1).prompt();
    try (var dropping = engine(settings);
        var keeping = engine(settings.withDevice("reference"))) {
      assertThat(
              Fixtures.worstError(
                  Fixtures.logits(dropping, tokens, 100), Fixtures.logits(keeping, tokens, 100)))
          .isLessThan(1e-4);
    }
  }

  @Test
  void gemmaAtItsFullContextTakesAQuarterOfTheMemoryAtMost() {
    try (var engine = new Engine(Windows.gemma3(1024), settings)) {
      SpeculationTest.read(engine.start(task(0, 32700, 1, 60), null));
      long whole = 512 * new CpuBackend().footprint(engine.program(), settings).pageBytes();
      assertThat(engine.heldBytes() - engine.program().weightBytes())
          .isBetween(whole / 6, whole / 4);
    }
  }

  @Test
  void aPrefixIsReusedFromNearWhereAPromptEndedOrWhereTwoPartedWays() {
    try (var engine = engine(settings)) {
      assertThat(
              Stream.of(
                      task(700, 2500, 1, 5),
                      task(700, 2500, 1, 5),
                      task(700, 2000, 1, 5),
                      task(700, 1500, 2, 5),
                      task(700, 1500, 3, 5))
                  .map(task -> cachedAfterChecking(engine.start(task, null))))
          .containsExactly(0, 3136, 2688, 0, 640);
    }
  }

  @Test
  void instructionsStayCachedWhileTheirFirstConversationMovesOn() {
    try (var engine = engine(settings)) {
      assertThat(
              Stream.of(
                      task(2000, 50, 1, 5),
                      task(2000, 1500, 1, 5),
                      task(2000, 3000, 1, 5),
                      task(2000, 50, 2, 5))
                  .map(task -> cachedAfterChecking(engine.start(task, null))))
          .containsExactly(0, 2048, 3456, 1984);
    }
  }

  @Test
  void theNextTurnMayLeaveOutALongAnswer() {
    try (var engine = engine(settings)) {
      var sequence = new Sequence();
      SpeculationTest.read(engine.start(task(1400, 0, 1, 1), sequence));
      SpeculationTest.read(engine.start(task(1500, 0, 1, 1600), sequence));
      assertThat(cachedAfterChecking(engine.start(task(1500, 20, 2, 5), sequence)))
          .isGreaterThanOrEqualTo(1500);
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 4, 64})
  void manyAnswersAtOnceAreThoseOfEachAloneEvenWhenPartsRunOut(int megabytes) {
    var random = new SplittableRandom(megabytes);
    try (var engine = engine(settings.withMaxMemoryMb(megabytes).withDraft("ngram"))) {
      List<CompletableFuture<Integer>> readers =
          IntStream.rangeClosed(1, 14)
              .mapToObj(
                  seed ->
                      engine.start(
                          task(
                              random.nextInt(900),
                              1 + random.nextInt(400),
                              seed,
                              random.nextInt(5, 90)),
                          null))
              .toList()
              .stream()
              .map(
                  job ->
                      CompletableFuture.supplyAsync(
                          () -> cachedAfterChecking(job), Thread::startVirtualThread))
              .toList();
      assertThat(readers.stream().mapToInt(CompletableFuture::join).sum()).isPositive();
      assertThat(engine.heldBytes()).isLessThanOrEqualTo((long) megabytes << 20);
    }
  }

  @Test
  void aModelWhoseLayersAllSlideNeedsNoMoreForALongerText() {
    Function<Settings, Engine> mistral =
        own -> {
          Checkpoint file = Checkpoint.open(Fixtures.MODELS.resolve("mistral"));
          return new Engine(
              file.with(file.metadata().with("max_position_embeddings", 32768L)), own);
        };
    Task task = task(0, 30_000, new SplittableRandom().nextInt(), 5);
    var answers = new HashSet<List<Integer>>();
    for (int cached : new int[] {0, 29_952}) {
      try (var engine = mistral.apply(settings.withMaxMemoryMb(4).withPrefixDiskMb(16))) {
        Job job = engine.start(task, null);
        answers.add(SpeculationTest.read(job));
        assertThat(job.cachedTokens()).isEqualTo(cached);
      }
    }
    assertThat(answers).hasSize(1);
  }

  private static Runner withPagesOf(long pageBytes, long windowBytes, int backedParts) {
    return (Runner)
        Proxy.newProxyInstance(
            Runner.class.getClassLoader(),
            new Class<?>[] {Runner.class},
            (_, method, _) ->
                switch (method.getName()) {
                  case "capacity" -> new Capacity(32768, 512, 512, 8, 0, 512);
                  case "pageBytes" -> pageBytes;
                  case "windowBytes" -> windowBytes;
                  case "slowestRate" -> 1.0;
                  case "backedWindowParts" -> backedParts;
                  case "backedPages" -> 0;
                  default -> null;
                });
  }

  // A step sees 13 window parts, of 5 bytes beside a global part of 1.
  @ParameterizedTest
  @CsvSource({"1012, 512, 100", "365, 300, 13", "60, 10, 10"})
  void roomForATowerComesFromSpareWindowPartsBeforeTheContext(long bytes, int pages, int parts) {
    try (var engine = engine(settings)) {
      var device = Loaded.of(engine.program(), withPagesOf(6, 5, 2), settings);
      assertThat(device.shrinksTo(bytes, 64 * pages + 1)).isFalse();
      assertThat(device.shrinksTo(bytes, 64 * pages)).isTrue();
      assertThat(List.of(device.pages().size(), device.pages().windows().size()))
          .containsExactly(pages, parts);
      assertThat(device.plannedCacheBytes()).isEqualTo(bytes);
    }
  }

  @ParameterizedTest
  @CsvSource({"60, 512, 60", "9, 9, 9", "0, 512, 512"})
  void whereOthersHaveTakenTheMemoryThePartsThatThereAreMustDo(int backed, int pages, int parts) {
    Runner runner = withPagesOf(4096, 4096, backed);
    try (var engine = engine(settings)) {
      var device = Loaded.of(engine.program(), runner, settings);
      assertThat(device.shrinksFor(Loaded.noRoom())).isEqualTo(backed > 0);
      assertThat(List.of(device.pages().size(), device.pages().windows().size()))
          .containsExactly(pages, parts);
      assertThat(device.shrinksFor(Loaded.noRoom())).isFalse();
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"cpu", "cpu,cpu"})
  void aLongPromptOnDiskServesAnotherProcess(String devices) {
    var cached = new ArrayList<Integer>();
    int seed = new SplittableRandom().nextInt();
    for (int round = 0; round < 2; round++) {
      try (var engine = engine(settings.withDevice(devices).withPrefixDiskMb(16))) {
        cached.add(cachedAfterChecking(engine.start(task(0, 3000, seed, 5), null)));
      }
    }
    assertThat(cached).containsExactly(0, 2944);
  }

  @ParameterizedTest
  @CsvSource({"0, 0, 3000", "500, 0, 2500", "2000, 0, 0", "0, 50, 2944"})
  void aSavedSequenceGoesOnFromWhereItHasItsWindow(int dropped, int bytesLost, int reused) {
    var saved = new ByteArrayOutputStream();
    try (var engine = engine(settings)) {
      var sequence = new Sequence();
      SpeculationTest.read(engine.start(task(3000, 0, 1, 1), sequence));
      engine.save(sequence, new DataOutputStream(saved));
    }
    try (var engine = engine(settings)) {
      var sequence = new Sequence();
      engine.restore(
          sequence,
          new DataInputStream(
              new ByteArrayInputStream(saved.toByteArray(), 0, saved.size() - bytesLost)));
      assertThat(cachedAfterChecking(engine.start(task(3000 - dropped, 9, 2, 5), sequence)))
          .isEqualTo(reused);
    }
  }
}
