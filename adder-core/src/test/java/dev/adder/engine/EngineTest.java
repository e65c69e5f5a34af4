package dev.adder.engine;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Adder;
import dev.adder.AdderException;
import dev.adder.Chat;
import dev.adder.Listener;
import dev.adder.Model;
import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.chat.Answer;
import dev.adder.chat.Conversation;
import dev.adder.chat.TextModel;
import dev.adder.format.Checkpoint;
import dev.adder.job.JobOutput;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import dev.adder.text.Text;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Gatherers;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class EngineTest {
  @ParameterizedTest
  @ValueSource(strings = {"phi4", "phi4.gguf"})
  void aContextPastLongRopesFirstLengthGivesTheLogitsOfALongText(String model) throws IOException {
    Path file = Fixtures.MODELS.resolve(model);
    assertThat(
            Fixtures.worstError(
                Fixtures.logits(file, Fixtures.quiet().withContext(129)),
                Fixtures.logitsIn("phi4.stretched.logits")))
        .isLessThan(1e-4);
    assertThat(
            Fixtures.worstError(
                Fixtures.logits(file, Fixtures.quiet().withContext(128)),
                Fixtures.expectedLogits(model)))
        .isLessThan(1e-4);
  }

  private static final Sampling SHORT = Sampling.defaults().withSeed(1).withMaxTokens(8);

  private final List<String> notices = new ArrayList<>();
  private final Settings settings =
      Fixtures.quiet().withDevice("cpu").withListener(Fixtures.into(notices));
  private String file;

  @BeforeEach
  void writeModel(@TempDir Path folder) throws IOException {
    file = GgufBuilder.chatModel().write(folder.resolve("toy.gguf")).toString();
  }

  private static String all(Stream<String> pieces) {
    return pieces.collect(Collectors.joining());
  }

  @Test
  void aSeedRepeatsAnAnswerAndAnotherChangesIt() {
    try (Model model = Adder.load(file, settings)) {
      assertThat(all(model.complete("Hi", SHORT)))
          .isEqualTo(all(model.complete("Hi", SHORT)))
          .isNotEqualTo(all(model.complete("Hi", SHORT.withSeed(2))));
    }
  }

  @Test
  void aKnownPrefixIsNotComputedAgainAndGivesTheSameBits() {
    try (var engine =
        new Engine(Checkpoint.open(Path.of(file)), settings.withDevice("reference"))) {
      var work = new AtomicInteger();
      var rows = new ArrayList<float[]>();
      var sequence = new Sequence();
      engine.evaluate(
          sequence,
          Fixtures.IDS,
          80,
          79,
          () -> work.incrementAndGet() < 0,
          row -> rows.add(row.clone()));
      int twoChunks = work.getAndSet(0);
      engine.evaluate(
          sequence,
          Fixtures.IDS,
          80,
          79,
          () -> work.incrementAndGet() < 0,
          row -> rows.add(row.clone()));
      assertThat(work).hasValue(twoChunks / 2);
      assertThat(rows.get(1)).isEqualTo(rows.get(0));
    }
  }

  @Test
  void chatsThatOutgrowThePagePoolAnswerAsTheyWouldAlone() {
    try (Model model = Adder.load(file, settings.withContext(64))) {
      List<Chat> chats = Stream.generate(model::chat).limit(9).toList();
      Sampling brief = SHORT.withMaxTokens(3);
      for (String message : List.of("one", "two")) {
        assertThat(
                chats.stream()
                    .gather(Gatherers.mapConcurrent(9, chat -> all(chat.stream(message, brief))))
                    .distinct())
            .hasSize(1);
      }
    }
  }

  @Test
  void aFullChatDropsItsOldestTurnsButKeepsTheSystemMessage() {
    try (TextModel model = TextModel.load(file, settings.withContext(128))) {
      Conversation chat = model.conversation("S");
      Sampling silent = SHORT.withMaxTokens(0);
      int first = chat.say("x".repeat(50), silent, null).promptTokens();
      assertThat(chat.say("x".repeat(50), silent, null).promptTokens()).isGreaterThan(first + 50);
      assertFails(
          Status.CONTEXT_FULL,
          "the context holds 128",
          () -> chat.say("x".repeat(200), silent, null));
      assertThat(notices).isEmpty();
      assertThat(chat.say("x".repeat(50), silent, null).promptTokens()).isEqualTo(first);
      assertThat(notices)
          .containsExactly("The context is full, so the oldest 2 turns are forgotten.");
    }
  }

  @Test
  void aCancelledAnswerStaysInTheChat() {
    try (TextModel model = TextModel.load(file, settings)) {
      Conversation chat = model.conversation(null);
      Answer answer = chat.say("Hi", SHORT.withMaxTokens(100), null);
      answer.pieces().forEach(_ -> chat.cancel());
      assertThat(answer.end()).contains(JobOutput.End.CANCELLED);
      assertThat(answer.ids()).hasSizeBetween(1, 10);
      assertThat(chat.say("Hi", SHORT, null).promptTokens())
          .isGreaterThanOrEqualTo(2 * answer.promptTokens() - 1 + answer.text().length());
    }
  }

  @Test
  void anAnswerEndsWithANoticeWhenTheContextIsFull() {
    try (TextModel model = TextModel.load(file, settings.withContext(16))) {
      Answer answer = model.continuation(Text.foreign("Hi"), SHORT.withMaxTokens(99), null);
      assertThat(all(answer.pieces())).isEqualTo(answer.text());
      assertThat(answer.promptTokens() + answer.ids().length).isEqualTo(17);
      assertThat(notices).singleElement().asString().contains("16 tokens is full");
    }
  }

  @Test
  void anAnswerEndsAtTheModelsEndToken(@TempDir Path folder) throws IOException {
    int[] tokens;
    try (TextModel model = TextModel.load(file, settings)) {
      Answer answer = model.continuation(Text.foreign("Hi"), SHORT, null);
      all(answer.pieces());
      tokens = answer.ids();
    }
    Path ending =
        GgufBuilder.chatModel()
            .put("tokenizer.ggml.eos_token_id", tokens[3])
            .write(folder.resolve("ends.gguf"));
    try (TextModel model = TextModel.load(ending.toString(), settings)) {
      Answer answer = model.continuation(Text.foreign("Hi"), SHORT, null);
      all(answer.pieces());
      assertThat(answer.ids()).containsExactly(Arrays.copyOf(tokens, 3));
      assertThat(answer.end()).contains(JobOutput.End.FINISHED);
    }
  }

  @Test
  void closingAModelWhileItAnswersIsSafe() {
    Model model = Adder.load(file, settings);
    var started = new CompletableFuture<String>();
    var reader =
        CompletableFuture.runAsync(
            () -> {
              while (true) model.complete("Hi", SHORT).forEach(started::complete);
            });
    started.join();
    model.close();
    model.close();
    assertThatThrownBy(reader::join)
        .cause()
        .isInstanceOfSatisfying(
            AdderException.class, e -> assertThat(e.status()).isEqualTo(Status.CANCELLED));
  }

  @ParameterizedTest
  @ValueSource(strings = {"cpu", "reference"})
  void aStepPastTheTimeoutEnds(String device) {
    try (Model model =
        Adder.load(file, settings.withDevice(device).withTimeout(Duration.ofNanos(1)))) {
      assertFails(Status.TIMEOUT, "--timeout", () -> all(model.complete("Hi", SHORT)));
    }
  }

  @Test
  void chunksShrinkOnASlowMachineAndGrowOnAFastOne() {
    var chunks = new ChunkSizer(3e9, Duration.ofSeconds(15), 512);
    assertThat(chunks.rows()).isEqualTo(5);
    chunks.record(5, Duration.ofMillis(50).toNanos());
    chunks.record(1, Duration.ofSeconds(1).toNanos());
    assertThat(chunks.rows()).isEqualTo(512);
    chunks.record(512, Duration.ofSeconds(30).toNanos());
    assertThat(chunks.rows()).isEqualTo(256);
  }

  @Test
  void perplexityScoresTheSecondHalfOfEachWindow() {
    try (TextModel model = TextModel.load(file, settings)) {
      String text = "abcdefghijklmnop\n";
      int[] ids = model.profile().tokenizer().encode(Text.foreign(text.strip()), true);
      double surprise = 0;
      for (int first : new int[] {0, 8}) {
        int[] window = Arrays.copyOfRange(ids, first, first + 8);
        window[0] = ids[0];
        List<float[]> rows = Fixtures.logits(model.engine(), window, 8);
        for (int at = 4; at < 7; at++) {
          float[] row = rows.get(at);
          surprise +=
              Math.log(IntStream.range(0, row.length).mapToDouble(i -> Math.exp(row[i])).sum())
                  - row[window[at + 1]];
        }
      }
      assertThat(
              new Evaluation(model.profile().tokenizer(), text, 8)
                  .run(model.engine(), null, 9, 2, new Listener() {})
                  .perplexity())
          .isCloseTo(Math.exp(surprise / 6), within(1e-3));
    }
  }

  @Test
  void penaltiesLowerTheTokensThatOccurred() {
    float[] logits = {4, -4, 4, 4};
    new Penalties(2, 0.5f, 0.25f, 2, Map.of(3, 0.5f)).new Tally()
        .after(new int[] {0, 1, 2, 2, 3}, 4)
        .apply(logits);
    assertThat(logits).containsExactly(2, -8, 1, 4.5f);
  }

  @Test
  void aPenaltyForgetsWhatHasLeftItsWindow() {
    Penalties.Tally tally = new Penalties(2, 0, 0, 1, Map.of(0, 0.5f), 2).new Tally();
    int[] tokens = {0, 1, 2, 3};
    float[] logits = {4, 4, 4, 4};
    tally.after(tokens, 2);
    tally.after(tokens, 3).apply(logits);
    assertThat(logits).containsExactly(4.5f, 2, 2, 4);
  }
}
