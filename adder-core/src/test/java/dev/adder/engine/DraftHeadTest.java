package dev.adder.engine;

import static dev.adder.testing.Fixtures.assertFails;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Choice;
import dev.adder.chat.Answer;
import dev.adder.chat.Message;
import dev.adder.chat.TextModel;
import dev.adder.format.Checkpoint;
import dev.adder.model.SyntheticModel;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import dev.adder.testing.Sights;
import dev.adder.text.Text;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The expected logits are those of transformers' MtpLayer, and of EAGLE's own code. */
class DraftHeadTest {
  private static final Path FOLDER = Fixtures.DRAFTS;
  private static final Choice GREEDY = new Choice(0, 0, 1, 0, 0);

  private static final int DEPTH = 3;

  private final Settings settings =
      Fixtures.quiet().withDevice("cpu").withThreads(1).withPrefixDiskMb(0);

  @TempDir Path folder;

  private Settings drafting(String draft) {
    return settings.withDraft(draft.equals("mtp") ? draft : FOLDER.resolve(draft).toString());
  }

  private static Engine engine(String model, Settings settings) {
    return new Engine(Checkpoint.open(FOLDER.resolve(model)), settings);
  }

  private static Task greedy(int prompt, int answer) {
    return Task.plain(Arrays.copyOf(Fixtures.IDS, prompt), answer, GREEDY, Penalties.NONE);
  }

  @ParameterizedTest
  @CsvSource({
    "qwen35, mtp, qwen35",
    "qwen35.gguf, mtp, qwen35",
    "qwen35, mtp-qwen35.gguf, qwen35",
    "glm4moe, mtp, glm4moe",
    "glm4moe.gguf, mtp, glm4moe",
    "deepseek3, mtp, deepseek3",
    "qwen35moe, mtp, qwen35moe",
    "qwen3next, mtp, qwen3next",
    "llama, eagle3, eagle3",
    "llama, eagle3.gguf, eagle3"
  })
  void logitsAreTheOraclesAlongAnAnswerAndAfterACachedPrompt(
      String model, String draft, String oracle) throws IOException {
    checkAlongAnAnswer(FOLDER.resolve(model), drafting(draft), oracle);
  }

  @Test
  void anEagleHeadIsAlsoReadAsSpeculatorsSavesIt() throws IOException {
    Path head = Fixtures.copyFolder(FOLDER.resolve("eagle3"), folder.resolve("my head"));
    Path weights = head.resolve("model.safetensors");
    Files.writeString(
        weights,
        Files.readString(weights, ISO_8859_1).replace("midlayer.", "layers.0."),
        ISO_8859_1);
    Files.writeString(
        head.resolve("config.json"),
        "{\"eagle_aux_hidden_state_layer_ids\": [2, 4, 5], \"transformer_layer_config\": %s}"
            .formatted(Files.readString(head.resolve("config.json"))));
    checkAlongAnAnswer(FOLDER.resolve("llama"), settings.withDraft(head.toString()), "eagle3");
  }

  private static void checkAlongAnAnswer(Path model, Settings settings, String oracle)
      throws IOException {
    HeadOracle.checkAlongAnAnswer(Checkpoint.open(model), settings, oracle, 1e-3);
  }

  @ParameterizedTest
  @CsvSource({"glm4moe, mtp", "llama, eagle3"})
  void guessesAreTheSameWhereverTheStoreOfStreamsStartsAgain(String model, String draft) {
    var accepted = new HashSet<Integer>();
    Task task = Task.plain(new int[] {1, 2}, 110, new Choice(2, 0, 1, 0, 7), Penalties.NONE);
    try (var engine = engine(model, drafting(draft).withContext(128))) {
      engine.alwaysGuess(2);
      // A batch has no more rows than the context, so each answer fills the store at other steps.
      for (int round = 0; round < 5; round++) {
        Job job = engine.start(task, null);
        SpeculationTest.read(job);
        accepted.add(job.acceptedGuesses.get());
      }
    }
    assertThat(accepted).singleElement().isNotEqualTo(0);
  }

  @Test
  void aModelAndItsHeadShareALimitOnMemoryByTheirPages() {
    var notices = new ArrayList<String>();
    Checkpoint file = Checkpoint.open(FOLDER.resolve("glm4moe"));
    try (var engine =
        new Engine(
            file.with(file.metadata().with("max_position_embeddings", 1L << 20)),
            drafting("mtp").withMaxMemoryMb(12).withListener(Fixtures.into(notices)))) {
      engine.load();
      assertThat(notices.getLast())
          .startsWith(String.format(Locale.ROOT, "The context is %,d tokens", engine.context()));

      long layers = engine.program().slots().size();
      assertThat(
              engine.context() * engine.program().cacheBytesPerPosition() * (layers + 1) / layers)
          .isBetween(6L << 20, 12L << 20);
    }
  }

  @ParameterizedTest
  @CsvSource({"qwen35, mtp", "deepseek3, mtp", "llama, eagle3"})
  void sampledAnswersInOneBatchAreThoseWithoutADraft(String model, String draft) {
    List<Task> tasks =
        IntStream.range(0, 9)
            .mapToObj(seed -> RecurrentStateTest.task(70, 1 + 9 * seed, seed, 60))
            .toList();
    try (var plain = engine(model, settings.withDraft("None"));
        var drafting = engine(model, drafting(draft))) {
      drafting.alwaysGuess(2);
      List<Job> jobs = tasks.stream().map(task -> drafting.start(task, null)).toList();
      for (Job job : jobs)
        assertThat(SpeculationTest.read(job))
            .isEqualTo(SpeculationTest.read(plain.start(job.task, null)));
      assertThat(jobs.stream().mapToInt(job -> job.acceptedGuesses.get()).sum()).isPositive();
    }
  }

  @Test
  void aHeadRunsBesideAPictureAndAnAdapter() {
    Settings adapted = settings.withAdapter(Fixtures.ADAPTERS.resolve("qwen35-plain").toString());
    List<Message> asked = List.of(Message.of("user", "").after(List.of(Sights.picture(40, 30))));
    String model = Sights.FOLDER.resolve("qwen35").toString();
    String head = FOLDER.resolve("mtp-qwen35.gguf").toString();
    try (TextModel plain = TextModel.open(model, settings);
        TextModel drafting = TextModel.open(model, settings.withDraft(head))) {
      drafting.engine().alwaysGuess(DEPTH);
      assertThat(Sights.answer(drafting, asked).ids())
          .isNotEmpty()
          .isEqualTo(Sights.answer(plain, asked).ids());
    }
    try (var plain = engine("../models/qwen35", adapted);
        var drafting = engine("../models/qwen35", adapted.withDraft(head))) {
      drafting.alwaysGuess(DEPTH);
      assertThat(Answers.greedy(drafting, Fixtures.IDS, 20))
          .isEqualTo(Answers.greedy(plain, Fixtures.IDS, 20));
    }
  }

  @Test
  void anAnswerUnderASchemaIsTheOneWithoutADraft() throws IOException {
    Path model =
        GgufBuilder.chatModel(new SyntheticModel("qwen35", 64, 64, 4, 2, 1, 32, 262, false, 1))
            .write(folder.resolve("chat.gguf"));
    var answers = new HashSet<String>();
    for (String draft : List.of("none", "mtp")) {
      try (TextModel text = TextModel.open(model.toString(), settings.withDraft(draft))) {
        text.engine().alwaysGuess(DEPTH);
        Answer answer =
            text.continuation(
                Text.trusted("Hi"),
                Sampling.defaults().withSeed(3).withTemperature(100).withTopK(0).withMaxTokens(200),
                Map.of(
                    "type",
                    "array",
                    "minItems",
                    3L,
                    "items",
                    Map.of("type", "string", "minLength", 20L, "maxLength", 30L)));
        answer.pieces().forEach(_ -> {});
        answers.add(text.detokenize(answer.ids()));
      }
    }
    assertThat(answers).singleElement().asString().matches("(?s)\\s*\\[\\s*\".{60,}");
  }

  @Test
  void aHeadDrawsWithTheRandomNumbersOfTheTokenThatItGuesses() {
    var flat = new Choice(1000, 0, 1, 0, 7);
    try (var engine = engine("glm4moe", drafting("mtp"))) {
      engine.alwaysGuess(DEPTH);
      Job job = engine.start(Task.plain(new int[] {1}, 100, flat, Penalties.NONE), null);
      SpeculationTest.read(job);
      assertThat(job.acceptedGuesses.get()).isGreaterThan(60);
    }
  }

  @Test
  void theCpuTakesTheHeadUnlessToldNotToOrShortOfMemory() {
    Function<Settings, String> loaded =
        own -> {
          try (var engine = engine("qwen35.gguf", own)) {
            return engine.load();
          }
        };
    assertThat(loaded.apply(settings)).contains("draft head");
    assertThat(loaded.apply(settings.withDraft("none"))).doesNotContain("draft head");
    assertThat(loaded.apply(settings.withDraft("ngram"))).doesNotContain("draft head");
    assertThat(loaded.apply(settings.withMaxMemoryMb(1))).doesNotContain("draft head");
    assertThat(loaded.apply(settings.withDevice("reference"))).doesNotContain("draft head");
  }

  @Test
  void aDamagedHeadStopsOnlyThoseWhoAskedForIt() {
    Function<Settings, Engine> damaged =
        own -> {
          Checkpoint whole = Checkpoint.open(FOLDER.resolve("qwen35.gguf"));
          return new Engine(
              whole.with(
                  whole.kind(),
                  whole.tensors().values().stream()
                      .filter(tensor -> !tensor.name().contains("enorm"))
                      .toList()),
              own);
        };
    try (var byDefault = damaged.apply(settings);
        var asked = damaged.apply(drafting("mtp"))) {
      assertThat(SpeculationTest.read(byDefault.start(greedy(9, 5), null))).hasSize(5);
      assertFails(Status.CORRUPT_MODEL, "enorm", asked::load);
    }
  }

  @Test
  void aRoundedModelKeepsItsHeadAndItsAnswer() {
    Settings rounded = settings.withQualityLossy(true).withWeights("Q8_0");
    try (var plain = engine("qwen35", rounded.withDraft("none"));
        var drafting = engine("qwen35", rounded)) {
      assertThat(drafting.load()).contains("draft head");
      drafting.alwaysGuess(DEPTH);
      assertThat(SpeculationTest.read(drafting.start(greedy(9, 70), null)))
          .isEqualTo(SpeculationTest.read(plain.start(greedy(9, 70), null)));
    }
  }

  @Test
  void aSavedSequenceHasTheHeadsPagesToo() {
    var saved = new ByteArrayOutputStream();
    var sequence = new Sequence();
    try (var engine = engine("glm4moe", settings)) {
      SpeculationTest.read(engine.start(greedy(70, 1), sequence));
      engine.save(sequence, new DataOutputStream(saved));
    }
    try (var engine = engine("glm4moe", settings);
        var plain = engine("glm4moe", settings.withDraft("none"))) {
      var restored = new Sequence();
      engine.restore(restored, new DataInputStream(new ByteArrayInputStream(saved.toByteArray())));
      Job job = engine.start(greedy(80, 9), restored);
      assertThat(SpeculationTest.read(job))
          .isEqualTo(SpeculationTest.read(plain.start(job.task, null)));
      assertThat(job.cachedTokens()).isEqualTo(70);
    }
  }

  @ParameterizedTest
  @CsvSource({
    "llama, mtp, has no head",
    "../models/llama2, eagle3, for another model",
    "../models/bf16, mtp, has no head"
  })
  void aHeadThatCannotWorkIsRefusedAtLoad(String model, String draft, String message) {
    try (var engine = engine(model, drafting(draft))) {
      assertFails(Status.INVALID_ARGUMENT, message, engine::load);
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"eagle3", "eagle3.gguf", "mtp-qwen35.gguf"})
  void aHeadIsNoModel(String head) {
    assertFails(Status.INVALID_ARGUMENT, "with --draft", () -> engine(head, settings));
  }
}
