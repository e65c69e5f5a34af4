package dev.adder.engine;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.format.Checkpoint;
import dev.adder.job.JobOutput;
import dev.adder.program.Program;
import dev.adder.testing.Fixtures;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The expected answers are those of the same engine without a draft. */
class SpeculationTest {
  private static final Choice GREEDY = new Choice(0, 0, 1, 0, 0);
  private static final Penalties NONE = new Penalties(1, 0, 0, 0, Map.of());
  private static final int[] PROMPT = Arrays.copyOf(Fixtures.IDS, 40);

  private final Settings settings =
      Fixtures.quiet().withDevice("cpu").withThreads(1).withContext(128);

  private static Checkpoint open(String model) {
    return Checkpoint.open(Fixtures.MODELS.resolve(model));
  }

  private static Task task(Choice choice, int length, Penalties penalties) {
    return Task.plain(PROMPT, length, choice, penalties);
  }

  static List<Integer> read(Job job) {
    return Stream.generate(() -> job.next(() -> false))
        .takeWhile(output -> !(output instanceof JobOutput.End))
        .map(
            output -> {
              if (output instanceof JobOutput.Failure failure)
                throw new AssertionError(failure.cause());
              return ((JobOutput.Token) output).id();
            })
        .toList();
  }

  /** Claims to know some answers, and gets every fifth token of them wrong. */
  private static Drafter knowing(Function<Job, List<Integer>> answers) {
    return job ->
        new Drafter.Guesser() {
          @Override
          public double[] chances(int most) {
            return DoubleStream.generate(() -> 50).limit(most).toArray();
          }

          @Override
          public int[] guess(int count) {
            return IntStream.range(job.generated(), job.generated() + count)
                .map(
                    i ->
                        i >= answers.apply(job).size()
                            ? 0
                            : Math.abs(answers.apply(job).get(i) - (i % 5 == 4 ? 1 : 0)))
                .toArray();
          }
        };
  }

  @ParameterizedTest
  @CsvSource({
    "nanbeige, 0, 1, false",
    "mistral, 0.9, 1, false",
    "qwen3.gguf, 1.2, 1.3, false",
    "bf16, 0, 1, true",
    "lfm2, 0.9, 1, false",
    "qwen35moe, 0.9, 1, false",
    "gemma4, 0.9, 1, false"
  })
  void answersInOneBatchAreTheSameWithDraftsThatArePartlyWrong(
      String model, float temperature, float penalty, boolean exact) {
    // The last of these runs into the end of the context.
    List<Task> tasks =
        IntStream.of(7, 60, 500)
            .mapToObj(
                length ->
                    task(
                        new Choice(temperature, 20, 0.95f, 0, length),
                        length,
                        new Penalties(penalty, 0, 0, PROMPT.length, Map.of())))
            .toList();
    var expected = new IdentityHashMap<Task, List<Integer>>();
    try (var engine = new Engine(open(model), settings.withExact(exact))) {
      tasks.forEach(task -> expected.put(task, read(engine.start(task, null))));
    }
    try (var engine =
        new Engine(
            open(model),
            settings.withExact(exact),
            UnaryOperator.identity(),
            knowing(job -> expected.get(job.task)))) {
      for (int round = 0; round < 2; round++) {
        List<Job> jobs = tasks.stream().map(task -> engine.start(task, null)).toList();
        for (Job job : jobs) assertThat(read(job)).isEqualTo(expected.get(job.task));
        assertThat(jobs.getLast().acceptedGuesses.get()).isGreaterThan(20);
      }
    }
  }

  @Test
  void sampledTokensAfterAGuessFollowTheModelsDistribution() {
    int draws = 1500;
    try (var engine =
        new Engine(
            open("llama2"), settings, UnaryOperator.identity(), knowing(_ -> List.of(0, 3, 3)))) {
      // A bias makes the first two tokens 3 as often as not, so that guesses both hit and miss.
      float[] logits =
          Fixtures.logits(
                  engine, IntStream.concat(Arrays.stream(PROMPT), IntStream.of(3, 3)).toArray(), 64)
              .getLast();
      var bias = new Penalties(1, 0, 0, 0, Map.of(3, 14f));
      logits[3] += 14;
      double[] weights =
          IntStream.range(0, logits.length).mapToDouble(i -> Math.exp(logits[i] / 3)).toArray();
      double total = Arrays.stream(weights).sum();
      int[] counts = new int[logits.length];
      int accepted = 0;
      for (int seed = 0; seed < draws; seed++) {
        Job job = engine.start(task(new Choice(3, 0, 1, 0, seed), 3, bias), null);
        List<Integer> answer = read(job);
        if (answer.subList(0, 2).equals(List.of(3, 3))) counts[answer.get(2)]++;
        accepted += job.acceptedGuesses.get();
      }
      int kept = Arrays.stream(counts).sum();
      assertThat(kept).isGreaterThan(100);
      assertThat(accepted).isGreaterThan(100);
      // Pearson's statistic over eight classes of tokens; 24.3 is its 99.9th percentile.
      double statistic =
          IntStream.range(0, 8)
              .mapToDouble(
                  kind -> {
                    double wanted =
                        kept
                            * IntStream.range(0, counts.length)
                                .filter(i -> i % 8 == kind)
                                .mapToDouble(i -> weights[i])
                                .sum()
                            / total;
                    return Math.pow(
                            IntStream.range(0, counts.length)
                                    .filter(i -> i % 8 == kind)
                                    .map(i -> counts[i])
                                    .sum()
                                - wanted,
                            2)
                        / wanted;
                  })
              .sum();
      assertThat(statistic).isLessThan(24.3);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"NGram", "loop", "llama2"})
  void everyKindOfDraftLeavesTheAnswerAsItIs(String draft) {
    try (var plain = new Engine(open("nanbeige"), settings);
        var drafting =
            new Engine(
                open("nanbeige"),
                settings.withDraft(
                    draft.replace("llama2", Fixtures.MODELS.resolve("llama2").toString())))) {
      assertThat(read(drafting.start(task(GREEDY, 60, NONE), null)))
          .isEqualTo(read(plain.start(task(GREEDY, 60, NONE), null)));
    }
  }

  @Test
  void aModelGuessesItsOwnSampledAnswer() {
    Task task = task(new Choice(0.8f, 0, 1, 0, 5), 6, NONE);
    try (var engine = new Engine(open("llama2"), settings);
        var drafter = new ModelDrafter("itself", open("llama2"), engine.program(), settings)) {
      assertThat(
              Arrays.stream(drafter.open(new Job(task, null, _ -> {}, Adapter.NONE)).guess(6))
                  .boxed()
                  .toList())
          .isEqualTo(read(engine.start(task, null)));
    }
  }

  @Test
  void theFirstLoopHasHalfOfTheLayersAndTheHead() {
    try (var engine = new Engine(open("nanbeige"), settings)) {
      Program whole = engine.program();
      Program first = whole.firstLoop().orElseThrow();
      assertThat(first.attentions()).hasSize(whole.attentions().size() / 2);
      assertThat(first.matrices()).isEqualTo(whole.matrices().stream().distinct().toList());
    }
  }

  @Test
  void aDraftThatCannotWorkIsRefusedAtLoad() {
    for (var refusal :
        Map.of("loop", "no loop", Fixtures.MODELS.resolve("bert").toString(), "share a vocabulary")
            .entrySet()) {
      try (var engine = new Engine(open("llama2"), settings.withDraft(refusal.getKey()))) {
        assertFails(Status.INVALID_ARGUMENT, refusal.getValue(), engine::load);
      }
    }
  }

  @Test
  void lookupContinuesTheLongestMatchAndRunsOnIntoItsOwnGuesses() {
    var guesser =
        new LookupGuesser(
            new Job(
                Task.plain(new int[] {1, 2, 3, 9, 2, 4, 1, 2}, 9, GREEDY, NONE),
                null,
                _ -> {},
                Adapter.NONE));
    assertThat(guesser.chances(8)).hasSize(8);
    assertThat(guesser.guess(8)).containsExactly(3, 9, 2, 4, 1, 2, 3, 9);
  }

  @Test
  void aSlowStepIsSoonDoubtedUnlessItStaysSlow() {
    for (int measured : new int[] {2, 9}) {
      var times = new StepTimes(8);
      for (int step = 0; step < measured; step++) times.record(2, 300);
      for (int step = 0; step < 20; step++) times.record(1, 100);
      assertThat(times.of(2)).isCloseTo(measured == 2 ? 110 : 300, within(10.0));
    }
  }

  @Test
  void lookupFindsItsPlaceAgainAfterAnEdit() {
    int[] edited = {1, 2, 3, 4, 9, 5, 6, 20, 21, 22, 23, 24, 25, 26, 9, 7, 1, 2, 3, 30, 31, 9};
    var guesser =
        new LookupGuesser(
            new Job(Task.plain(edited, 9, GREEDY, NONE), null, _ -> {}, Adapter.NONE));
    guesser.chances(2);
    assertThat(guesser.guess(2)).containsExactly(5, 6);
  }

  @ParameterizedTest
  @CsvSource({"0.95, 0, 15", "0.8, 0, 10", "0.9, 30, 5", "0.3, 30, 0", "0.9, 100, 0"})
  void aDraftIsAsLongAsPays(double chance, long nanosPerRow, int expected) {
    var speculator =
        new Speculator(
            _ ->
                new Drafter.Guesser() {
                  @Override
                  public double[] chances(int most) {
                    return IntStream.rangeClosed(1, most)
                        .mapToDouble(i -> Math.pow(chance, i))
                        .toArray();
                  }

                  @Override
                  public int[] guess(int count) {
                    return new int[count];
                  }
                },
            new Capacity(1000, 9, 32, 32));
    for (int step = 0; step < 20; step++) {
      int rows = step % 2 == 0 ? 1 : 16;
      speculator.record(rows, 100 + nanosPerRow * (rows - 1));
    }
    var job = new Job(task(GREEDY, 99, NONE), null, _ -> {}, Adapter.NONE);
    assertThat(speculator.draft(List.of(job), 32, (_, _) -> true).getOrDefault(job, new int[0]))
        .hasSize(expected);
  }
}
