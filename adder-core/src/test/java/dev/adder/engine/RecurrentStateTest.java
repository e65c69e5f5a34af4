package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.backend.Choice;
import dev.adder.format.Checkpoint;
import dev.adder.io.UserCache;
import dev.adder.testing.Fixtures;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The expected answers are those of a fresh engine that runs each task alone. */
class RecurrentStateTest {
  private final Settings settings =
      Fixtures.quiet().withDevice("cpu").withThreads(1).withPrefixDiskMb(0);

  private static Checkpoint open(String model) {
    Checkpoint file = Checkpoint.open(Fixtures.MODELS.resolve(model + ".gguf"));
    return new Checkpoint(
        file.path(),
        file.kind(),
        file.metadata().with(model + ".context_length", 1024L),
        file.tensors(),
        Map.of(),
        file.sidecars(),
        file.files(),
        file.mapping());
  }

  // Prompts share their first tokens, and then go each its own way.
  static Task task(int shared, int own, int seed, int answer) {
    int[] prompt =
        IntStream.concat(
                new SplittableRandom(0).ints(shared, 0, 61),
                new SplittableRandom(seed).ints(own, 0, 61))
            .toArray();
    return Task.plain(
        prompt, answer, new Choice(1, 0, 1, 0, seed), new Penalties(1, 0, 0, 0, Map.of()));
  }

  private List<Integer> alone(String model, Task task) {
    try (var engine = new Engine(open(model), settings)) {
      return SpeculationTest.read(engine.start(task, null));
    }
  }

  private int cachedAfterChecking(String model, Job job) {
    assertThat(SpeculationTest.read(job)).isEqualTo(alone(model, job.task));
    return job.cachedTokens();
  }

  @ParameterizedTest
  @ValueSource(strings = {"lfm2", "qwen35"})
  void aPrefixIsReusedFromWhereAPromptEndedOrTwoPartedWays(String model) {
    try (var engine = new Engine(open(model), settings)) {
      assertThat(
              Stream.of(1, 1, 2, 3)
                  .map(
                      seed ->
                          cachedAfterChecking(model, engine.start(task(150, 150, seed, 5), null))))
          .containsExactly(0, 256, 0, 128);
    }
  }

  @Test
  void theNextTurnStartsFromTheAnswersLastWholePage() {
    try (var engine = new Engine(open("qwen35"), settings)) {
      Task first = task(0, 80, 1, 130);
      int[] all =
          IntStream.concat(
                  Arrays.stream(first.prompt()),
                  SpeculationTest.read(engine.start(first, null)).stream().mapToInt(id -> id))
              .toArray();
      assertThat(
              cachedAfterChecking(
                  "qwen35",
                  engine.start(Task.plain(all, 5, first.choice(), first.penalties()), null)))
          .isEqualTo(192);
    }
  }

  @ParameterizedTest
  @CsvSource({"lfm2, 64", "qwen35, 64", "qwen35, 1"})
  void manyAnswersAtOnceAreThoseOfEachAloneEvenWhenStatesAndPagesRunOut(
      String model, int megabytes) {
    var random = new SplittableRandom(megabytes);
    try (var engine =
        new Engine(open(model), settings.withMaxMemoryMb(megabytes).withDraft("ngram"))) {
      List<Job> jobs =
          IntStream.rangeClosed(1, 14)
              .mapToObj(
                  seed ->
                      engine.start(
                          task(
                              random.nextInt(140),
                              1 + random.nextInt(20),
                              seed,
                              random.nextInt(5, 90)),
                          null))
              .toList();
      List<CompletableFuture<Integer>> readers =
          jobs.stream()
              .map(
                  job ->
                      CompletableFuture.supplyAsync(
                          () -> cachedAfterChecking(model, job), Thread::startVirtualThread))
              .toList();
      assertThat(readers.stream().mapToInt(CompletableFuture::join).sum())
          .isGreaterThanOrEqualTo(megabytes > 1 ? 64 : 0);
    }
  }

  @Test
  void aStateOnDiskServesAnotherProcessOnlyIfSound() throws IOException {
    Path folder = UserCache.folder(System.getenv()).resolve("prefixes-v1");
    var cached = new ArrayList<Integer>();
    for (int round = 0; round < 3; round++) {
      try (var engine = new Engine(open("qwen35"), settings.withPrefixDiskMb(4))) {
        cached.add(cachedAfterChecking("qwen35", engine.start(task(0, 600, 77, 5), null)));
        engine.close();
        try (Stream<Path> files = Files.list(folder)) {
          for (Path file : files.toList()) {
            if (round == 1 && Files.size(file) == engine.program().stateBytes() + 36)
              Files.write(file, new byte[9]);
            if (round == 2) Files.delete(file);
          }
        }
      }
    }
    assertThat(cached).containsExactly(0, 576, 0);
  }

  @ParameterizedTest
  @CsvSource({"0, 0, 100", "20, 0, 64", "0, 50, 64"})
  void aSavedSequenceGoesOnFromItsLatestStateThatStillHolds(
      int dropped, int bytesLost, int reused) {
    var saved = new ByteArrayOutputStream();
    try (var engine = new Engine(open("qwen35"), settings)) {
      var sequence = new Sequence();
      SpeculationTest.read(engine.start(task(100, 0, 1, 1), sequence));
      engine.save(sequence, new DataOutputStream(saved));
    }
    try (var engine = new Engine(open("qwen35"), settings)) {
      var sequence = new Sequence();
      engine.restore(
          sequence,
          new DataInputStream(
              new ByteArrayInputStream(saved.toByteArray(), 0, saved.size() - bytesLost)));
      assertThat(
              cachedAfterChecking("qwen35", engine.start(task(100 - dropped, 9, 2, 5), sequence)))
          .isEqualTo(reused);
    }
  }

  @Test
  void aRecurrentModelDraftsForAnother() {
    Task task = task(0, 70, 1, 60);
    try (var engine =
        new Engine(open("lfm2"), settings.withDraft(Fixtures.MODELS.resolve("lfm2").toString()))) {
      assertThat(SpeculationTest.read(engine.start(task, null))).isEqualTo(alone("lfm2", task));
    }
  }
}
