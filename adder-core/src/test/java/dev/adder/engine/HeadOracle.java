package dev.adder.engine;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.backend.Choice;
import dev.adder.backend.Sampler;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.job.Sharing;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Checks each of a head's drafts against the logits of transformers' MtpLayer or of EAGLE's own
 * code, and then passes on one that is right up to some point.
 */
public final class HeadOracle implements Drafter {
  private static final Choice GREEDY = new Choice(0, 0, 1, 0, 0);
  private static final int PROMPT = 55;
  private static final int ANSWER = 20;
  private static final int DEPTH = 3;

  private final TappedRunner runner;
  private final HeadDrafter head;
  private final double tolerance;
  private final List<Long> answer;
  private final List<Long> tokens;
  private final FloatBuffer expected;
  private final Map<Guesser, Job> jobs = new HashMap<>();
  private int checked;

  private HeadOracle(TappedRunner runner, String name, double tolerance) throws IOException {
    this.runner = runner;
    this.tolerance = tolerance;
    head = new HeadDrafter(runner, false);
    Metadata facts = Metadata.read(Fixtures.DRAFTS.resolve(name + ".json"));
    answer = facts.list("answer", Long.class);
    tokens = facts.list("tokens", Long.class);
    expected =
        ByteBuffer.wrap(Files.readAllBytes(Fixtures.DRAFTS.resolve(name + ".logits")))
            .order(ByteOrder.LITTLE_ENDIAN)
            .asFloatBuffer();
  }

  /** Follows the oracle's answer, and then its end again after a cached prompt. */
  public static void checkAlongAnAnswer(
      Checkpoint model, Settings settings, String name, double tolerance) throws IOException {
    try (var loader = new Loader(model, settings, UnaryOperator.identity())) {
      assertThat(loader.standaloneDrafter()).isEmpty();
      try (var runner = (TappedRunner) loader.load(settings, new ArrayDeque<>())) {
        var oracle = new HeadOracle(runner, name, tolerance);
        var generator =
            new Generator(
                Loaded.of(loader.program(), runner, settings),
                1,
                Optional.empty(),
                Optional.of(new Speculator(oracle, runner.capacity())),
                loader.pictureEncoder(settings),
                loader.files(),
                () -> false);
        generator.alwaysGuess(DEPTH);
        oracle.follow(generator, PROMPT, PROMPT + 15);
        oracle.follow(generator, PROMPT + 11, PROMPT + ANSWER);
        assertThat(oracle.checked).isGreaterThan(5);
      }
    }
  }

  private void follow(Generator generator, int from, int to) {
    int[] all =
        IntStream.concat(
                Arrays.stream(Fixtures.IDS, 0, PROMPT), answer.stream().mapToInt(Long::intValue))
            .toArray();
    Task task = Task.plain(Arrays.copyOf(all, from), to - from, GREEDY, Penalties.NONE);
    var job = new Job(task, null, _ -> {}, Adapter.NONE);
    generator.scheduler().add(job);
    while (!generator.scheduler().jobs().isEmpty()) generator.step();
    assertThat(SpeculationTest.read(job)).isEqualTo(Arrays.stream(all, from, to).boxed().toList());
    assertThat(job.acceptedGuesses.get()).isPositive();
    assertThat(job.cachedTokens()).isEqualTo(from / 64 * 64);
  }

  /** Checks what a GPU does where no draft is named. */
  public static void checkDefaults(Supplier<Checkpoint> model, Settings settings) {
    int[] prompt = Arrays.copyOf(Fixtures.IDS, PROMPT);
    // So hot a draw depends on little but the random numbers, which the head shares.
    Task fresh = Task.plain(prompt, 60, new Choice(1000, 0, 1, 0, 7), Penalties.NONE);
    Task seeded =
        new Task(
            prompt,
            60,
            Set.of(),
            new Choice(1, 20, 1, 0, 7),
            true,
            Penalties.NONE,
            null,
            -1,
            Set.of(),
            Sharing.OPEN,
            Spans.NONE);
    try (var plain = new Engine(model.get(), settings.withDraft("none"));
        var drafting = new Engine(model.get(), settings)) {
      drafting.alwaysGuess(DEPTH);
      for (Task task : List.of(seeded, Task.plain(prompt, 60, GREEDY, Penalties.NONE))) {
        Job job = drafting.start(task, null);
        assertThat(SpeculationTest.read(job))
            .isEqualTo(SpeculationTest.read(plain.start(task, null)));
        assertThat(job.acceptedGuesses.get()).isZero();
      }
      for (Job job : Stream.generate(() -> drafting.start(fresh, null)).limit(9).toList()) {
        assertThat(SpeculationTest.read(job)).hasSize(60);
        assertThat(job.acceptedGuesses.get()).isGreaterThan(20);
      }
    }
  }

  @Override
  public Guesser open(Job job) {
    Guesser guesser = head.open(job);
    jobs.put(guesser, job);
    return guesser;
  }

  @Override
  public void catchUp() {
    head.catchUp();
  }

  @Override
  public Map<Guesser, int[]> guess(Map<Guesser, Integer> counts) {
    var made = new HashMap<Guesser, int[]>();
    counts.forEach(
        (guesser, count) -> {
          int done = jobs.get(guesser).count - PROMPT;
          // Some steps go without, so that the head has more to catch up on.
          int depth = Math.min(count, done % (DEPTH + 1));
          if (depth > 0) check(guesser.guess(depth), done);
          made.put(
              guesser,
              IntStream.range(done, done + depth)
                  .map(i -> i % 3 == 0 ? 0 : answer.get(i).intValue())
                  .toArray());
        });
    return made;
  }

  private void check(int[] guesses, int done) {
    float[] wanted = new float[tokens.size()];
    float[] found = new float[wanted.length];
    expected.get(((done - 1) * DEPTH + guesses.length - 1) * wanted.length, wanted);
    runner.headStages().getLast().runner().logits(0, found);
    assertThat(Fixtures.worstError(List.of(found), List.of(wanted))).isLessThan(tolerance);
    assertThat(guesses[guesses.length - 1])
        .isEqualTo(tokens.get(new Sampler().pick(wanted, GREEDY, 0)).intValue());
    checked++;
  }
}
