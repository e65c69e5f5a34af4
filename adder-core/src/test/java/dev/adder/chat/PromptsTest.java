package dev.adder.chat;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.engine.Spans;
import dev.adder.format.Checkpoint;
import dev.adder.io.Json;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import dev.adder.text.Text;
import dev.adder.text.TextProfile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What a model is given, and where its answer ends. */
class PromptsTest {
  private static final Sampling SHORT = Sampling.defaults().withSeed(1).withMaxTokens(200);
  private static final String NO_BOS = "{% for m in messages %}<|turn|>{{ m.content }}{% endfor %}";
  private static final int TURN = 259;

  @TempDir Path folder;

  private TextModel load(GgufBuilder file) throws IOException {
    return TextModel.load(
        file.write(Files.createTempFile(folder, "", ".gguf")).toString(),
        Fixtures.quiet().withDevice("cpu").withThreads(1));
  }

  private static ChatRequest request(List<Message> messages, Tools tools) {
    return new ChatRequest(messages, tools, null, Map.of(), Integer.MAX_VALUE, false);
  }

  private int[] start(GgufBuilder file) throws IOException {
    try (TextModel model = load(file)) {
      return Arrays.copyOf(
          model
              .prompt(request(List.of(Message.of("user", "Hi")), Tools.NONE), ChatRequest.today())
              .tokens(),
          2);
    }
  }

  private static Answer read(Answer answer) {
    answer.pieces().forEach(_ -> {});
    return answer;
  }

  @Test
  void aChatStartsWithOneBosIfTheFileAsksForIt() throws IOException {
    assertThat(start(GgufBuilder.chatModel())).containsExactly(1, TURN);
    GgufBuilder bare = GgufBuilder.chatModel().put("tokenizer.chat_template", NO_BOS);
    assertThat(start(bare.put("tokenizer.ggml.add_bos_token", true))).containsExactly(1, TURN);
    assertThat(start(bare.put("tokenizer.ggml.add_bos_token", false))).startsWith(TURN);
  }

  @Test
  void phi3StripsWhiteSpaceAfterItsSpecialTokens() throws IOException {
    // Its vocabulary is Llama's and a few more. The ids are llama.cpp's.
    var file =
        new GgufBuilder().put("general.architecture", "phi3").put("tokenizer.ggml.model", "llama");
    try (Checkpoint llama =
        Checkpoint.open(Fixtures.shared("testdata/tokenizers/ggml-vocab-llama-spm.gguf"))) {
      var pieces = new ArrayList<Object>(llama.metadata().list("tokenizer.ggml.tokens"));
      var scores =
          new ArrayList<Object>(
              llama.metadata().list("tokenizer.ggml.scores").stream()
                  .map(score -> ((Number) score).doubleValue())
                  .toList());
      var kinds =
          new ArrayList<Object>(
              llama.metadata().list("tokenizer.ggml.token_type").stream()
                  .map(kind -> ((Number) kind).intValue())
                  .toList());
      for (String name : "endoftext assistant p1 p2 p3 p4 system end p5 p6 user".split(" ", -1)) {
        pieces.add("<|" + name + "|>");
        scores.add(0.0);
        kinds.add(3);
      }
      file.put("tokenizer.ggml.tokens", pieces)
          .put("tokenizer.ggml.scores", scores)
          .put("tokenizer.ggml.token_type", kinds)
          .put("tokenizer.ggml.bos_token_id", 1);
    }
    TextProfile profile = TextProfile.open(file.write(folder.resolve("phi.gguf")));
    assertThat(
            profile
                .tokenizer()
                .encode(Text.trusted("<|user|>\nHello<|end|>\n<|assistant|>\n"), true))
        .containsExactly(1, 32010, 15043, 32007, 32001);
    assertThat(profile.endTokens()).containsExactlyInAnyOrder(2, 32000, 32007);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "</s>",
        "<|eom_id|>",
        "<end_of_turn>",
        "<turn|>",
        "<|call|>",
        "<|fim_pad|>",
        "<EOT>"
      })
  void aTokenThatEndsAnswersIsKnownByItsName(String piece) throws IOException {
    assertThat(
            TextProfile.open(
                    GgufBuilder.chatModel().rename(2, piece).write(folder.resolve("a.gguf")))
                .endTokens())
        .containsExactly(2);
  }

  @ParameterizedTest
  @ValueSource(doubles = {0, 1})
  void aSuppressedTokenIsNeverWritten(double temperature) throws IOException {
    List<Integer> suppressed = IntStream.range(0, 250).boxed().toList();
    try (TextModel model =
        load(GgufBuilder.chatModel().put("tokenizer.ggml.suppress_tokens", suppressed))) {
      assertThat(
              IntStream.of(
                  read(model.continuation(
                          Text.foreign("a"), SHORT.withTemperature(temperature), null))
                      .ids()))
          .hasSize(200)
          .doesNotContainAnyElementsOf(suppressed);
    }
  }

  @Test
  void aStopStringCutsNeitherJsonNorACall() throws IOException {
    Object schema =
        Json.parse(
            "{\"type\": \"object\", \"properties\": {\"city\": {\"const\": \"Paris\"}},"
                + " \"required\": [\"city\"]}",
            "",
            Status.INVALID_ARGUMENT);
    Sampling stopping = SHORT.withMaxTokens(900).withStop(List.of("Paris"));
    try (TextModel model = load(GgufBuilder.chatModel().put("llama.context_length", 2048))) {
      assertThat(read(model.continuation(Text.foreign("a"), stopping, schema)).text())
          .contains("Paris")
          .endsWith("}");
      var tools =
          new Tools(
              List.of(new Tools.Tool("weather", "", (Map<?, ?>) schema, true)), true, "", false);
      Reply reply =
          model.reply(
              model.prompt(request(List.of(Message.of("user", "Hi")), tools), ChatRequest.today()),
              Options.of(stopping));
      while (!reply.hasEnded()) reply.next(() -> false);
      assertThat(reply.message().calls().getFirst().parsedArguments())
          .isEqualTo(Map.of("city", "Paris"));
    }
  }

  @Test
  void aStopStringEndsProseButNotACallThatTheModelChose() {
    var parser =
        new ReplyParser(
            new Prompt(
                new int[0],
                true,
                false,
                new Tools(List.of(new Tools.Tool("f", "", Map.of(), true)), false, "", false),
                ToolSyntax.HERMES,
                ThoughtSyntax.TAGS,
                null,
                false,
                0,
                Spans.NONE));
    assertThat(parser.isInCallAfter("I will look up Paris")).isFalse();
    assertThat(
            parser.isInCallAfter(
                "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"city\": \"Paris"))
        .isTrue();
  }

  // Joining them in pairs would copy 400 GB.
  @Test
  @Timeout(60)
  void veryManyMessagesOfOneRoleAreRefusedAsTooLong() throws IOException {
    try (TextModel model = load(GgufBuilder.chatModel())) {
      assertFails(
          Status.CONTEXT_FULL,
          "context holds",
          () ->
              model.prompt(
                  request(Collections.nCopies(300_000, Message.of("user", "1234567")), Tools.NONE),
                  ChatRequest.today()));
    }
  }

  @ParameterizedTest
  @ValueSource(longs = {-1, 4_294_967_295L})
  void otherProgramsSpellingsOfNoSeedSetNone(long seed) {
    assertThat(SHORT.withSeed(seed).seed()).isEmpty();
  }
}
