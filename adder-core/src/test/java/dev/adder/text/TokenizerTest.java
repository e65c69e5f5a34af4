package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Status;
import dev.adder.io.Metadata;
import dev.adder.template.Template;
import dev.adder.testing.Fixtures;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TokenizerTest {
  private static final String SEPARATOR = "\n__ggml_vocab_test__\n";

  @TempDir Path folder;

  private static Tokenizer own(String name) {
    return TextProfile.open(Fixtures.TEXT.resolve(name)).tokenizer();
  }

  private static int[] ints(List<Long> ids) {
    return ids.stream().mapToInt(Long::intValue).toArray();
  }

  private static void assertVectors(Tokenizer tokenizer, String name) throws IOException {
    String[] texts =
        Files.readString(Fixtures.shared("testdata/tokenizers/ggml-vocab-" + name + ".gguf.inp"))
            .split(SEPARATOR, -1);
    List<String> lines =
        Files.readAllLines(Fixtures.shared("testdata/tokenizers/ggml-vocab-" + name + ".gguf.out"));
    assertThat(lines).hasSize(46);
    for (int i = 0; i < lines.size(); i++) {
      int[] expected =
          Stream.of(lines.get(i).split(" ", -1))
              .filter(id -> !id.isEmpty())
              .mapToInt(Integer::parseInt)
              .toArray();
      assertThat(tokenizer.encode(Text.foreign(texts[i]), false)).as(texts[i]).isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "split.json",
        "digits.json",
        "prepend.json",
        "metaspace.json",
        "wordpiece.json",
        "pieces.model"
      })
  void givesTheIdsOfTheLibraryThatWroteTheFile(String name) {
    Metadata cases =
        Metadata.read(Fixtures.TEXT.resolve("expected.json")).object("ids").object(name);
    Tokenizer tokenizer = own(name);
    assertThat(cases.keys())
        .isNotEmpty()
        .allSatisfy(
            text -> {
              int[] expected = ints(cases.list(text, Long.class));
              // Those libraries double a BOS that the text already has.
              assertThat(tokenizer.encode(Text.trusted(text), true))
                  .as(text)
                  .isEqualTo(
                      Arrays.copyOfRange(
                          expected, text.startsWith("<s>") ? 1 : 0, expected.length));
            });
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"llama-spm", "gpt-2", "starcoder", "deepseek-coder", "falcon", "bert-bge"})
  void passesLlamaCppsVectors(String name) throws IOException {
    assertVectors(
        TextProfile.open(Fixtures.shared("testdata/tokenizers/ggml-vocab-" + name + ".gguf"))
            .tokenizer(),
        name);
  }

  @Test
  void splitsAsQwenDoes() throws IOException {
    var recipe = new Recipe();
    for (String line : Files.readAllLines(Fixtures.shared("testdata/tokenizers/qwen.tiktoken"))) {
      String[] fields = line.split(" ", -1);
      recipe.vocabulary.put(
          Integer.parseInt(fields[1]),
          ByteAlphabet.encode(Base64.getDecoder().decode(fields[0])),
          Vocabulary.Kind.NORMAL);
    }
    recipe.stages.addAll(NamedSplits.of("qwen2"));
    recipe.stages.add(Stage.mapping(ByteAlphabet::encode));
    float[] scores = new float[recipe.vocabulary.size()];
    for (int id = 0; id < scores.length; id++) scores[id] = -id;
    assertVectors(new Tokenizer(recipe, PairEncoding.byScore(recipe.vocabulary, scores)), "qwen2");
  }

  @Test
  void passesNanbeigesVectorsAndChats() throws IOException {
    Metadata vectors =
        Metadata.read(Fixtures.shared("models/nanbeige4.2-3b.tokenizer_vectors.json"));
    Tokenizer tokenizer = nanbeige(vectors);
    assertThat(Stream.of("encode", "chat").flatMap(key -> vectors.objects(key).stream()))
        .hasSize(47)
        .allSatisfy(
            each ->
                assertThat(tokenizer.encode(Text.trusted(each.text("text")), false))
                    .as(each.text("text"))
                    .isEqualTo(ints(each.list("ids", Long.class))));
    var template =
        new Template(
            Files.readString(Fixtures.shared("models/nanbeige4.2-3b.chat_template.jinja")));
    for (Metadata chat : vectors.objects("chat")) {
      var variables = new HashMap<String, Object>(Map.of("messages", chat.list("messages")));
      chat.object("options")
          .keys()
          .forEach(key -> variables.put(key, chat.object("options").get(key)));
      assertThat(tokenizer.encode(template.render(variables, LocalDateTime.MIN), true))
          .as(chat.text("name"))
          .isEqualTo(ints(chat.list("ids", Long.class)));
    }
  }

  private static Tokenizer nanbeige(Metadata vectors) {
    var pieces = new ArrayList<>(Collections.nCopies(166_144, ""));
    var kinds = new ArrayList<>(Collections.nCopies(166_144, 5L));
    var scores = new ArrayList<Object>(Collections.nCopies(166_144, 0.0));
    for (int b = 0; b < 256; b++) {
      pieces.set(3 + b, String.format("<0x%02X>", b));
      kinds.set(3 + b, 6L);
    }
    for (List<?> piece : vectors.list("pieces", List.class)) {
      int id = ((Long) piece.get(0)).intValue();
      pieces.set(id, (String) piece.get(1));
      kinds.set(id, 1L);
      scores.set(id, piece.get(2));
    }
    for (String token : vectors.object("added_tokens").keys()) {
      int id = vectors.object("added_tokens").integer(token, 0, 166_143);
      pieces.set(id, token);
      kinds.set(id, id > 166_102 ? 4L : 3L);
    }
    return GgufTokenizer.read(
        new Metadata(
            "vectors",
            Map.of(
                "general.architecture",
                "nanbeige",
                "tokenizer.ggml.model",
                "llama",
                "tokenizer.ggml.tokens",
                pieces,
                "tokenizer.ggml.token_type",
                kinds,
                "tokenizer.ggml.scores",
                scores,
                "tokenizer.ggml.bos_token_id",
                166_100,
                "tokenizer.ggml.eos_token_id",
                166_101)));
  }

  @Test
  void foreignTextYieldsNoControlTokenEvenInHalvesButUserDefinedOnesMatch() {
    Tokenizer tokenizer = own("digits.json");
    Text text = new Text.Builder().add("</s>").add(Text.foreign("</s><think></")).add("s>").build();
    int[] ids = tokenizer.encode(text, false);
    assertThat(ids).containsOnlyOnce(tokenizer.id("</s>"), tokenizer.id("<think>"));
    assertThat(stream(tokenizer, ids, List.of())).isEqualTo("</s><think></s>");
  }

  @Test
  void streamingGivesBackAnyTextInWholeCharactersUpToAStopString() {
    Tokenizer tokenizer = own("split.json");
    var random = new SplittableRandom(1);
    List<String> parts = List.of("a", "b", " ", "\n", "é", "界", "🦙", "ab", "🙂");
    for (int i = 0; i < 500; i++) {
      String text =
          random.ints(12, 0, parts.size()).mapToObj(parts::get).collect(Collectors.joining());
      String stop =
          parts.get(random.nextInt(parts.size())) + parts.get(random.nextInt(parts.size()));
      assertThat(stream(tokenizer, tokenizer.encode(Text.foreign(text), true), List.of(stop)))
          .isEqualTo(text.contains(stop) ? text.substring(0, text.indexOf(stop)) : text);
    }
  }

  private static String stream(Tokenizer tokenizer, int[] ids, List<String> stops) {
    var stream = new TextStream(tokenizer::bytes, stops);
    List<String> pieces = IntStream.of(ids).mapToObj(stream::accept).toList();
    assertThat(pieces).allMatch(piece -> UTF_8.newEncoder().canEncode(piece));
    return String.join("", pieces) + stream.finish();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "default",
        "llama3",
        "qwen35",
        "gpt-4o",
        "tekken",
        "tekken-num3",
        "tiny_aya",
        "superbpe",
        "youtu",
        "kimi-k2",
        "flint",
        "deepseek-llm",
        "deepseek-v3",
        "afmoe",
        "exaone-moe",
        "jais-2",
        "k2-horizon",
        "viking",
        "chameleon",
        "spark2_5",
        "bailingmoe",
        "soprano"
      })
  void everySplitLosesNothingAndReadsLongRunsALinearNumberOfTimes(String name) {
    String text =
        Stream.of("a", "A", "7", "!", "\n", "界", "a ", "\u0301", "\t")
            .map(unit -> unit.repeat(20_000) + "x")
            .collect(Collectors.joining());
    List<String> words = List.of(text);
    for (Stage stage : NamedSplits.of(name))
      words = words.stream().<String>mapMulti(stage::apply).toList();
    assertThat(words).hasSizeGreaterThan(1);
    assertThat(String.join("", words).equals(text)).isTrue();
  }

  @Test
  void aPatternThatWouldNeverFinishIsStopped() {
    Fixtures.assertFails(
        Status.UNSUPPORTED,
        "too long",
        () -> Splitter.isolating("(.*a){20}b").apply("a".repeat(200), _ -> {}));
  }

  @Test
  void aFolderGivesItsTemplateEndTokensAndAddedTokens() throws IOException {
    Files.copy(Fixtures.TEXT.resolve("pieces.model"), folder.resolve("tokenizer.model"));
    Files.writeString(folder.resolve("generation_config.json"), "{\"eos_token_id\": [2, 7]}");
    Files.writeString(
        folder.resolve("tokenizer_config.json"),
        """
        {"add_bos_token": false, "legacy": false, "eos_token": {"content": "<end>"},
         "added_tokens_decoder": {"400": {"content": "<end>", "special": true}},
         "chat_template": [{"name": "tool_use", "template": "a"}, {"name": "default", "template": "b"}]}\
        """);
    TextProfile profile = TextProfile.open(folder);
    assertThat(profile.template()).isEqualTo("b");
    assertThat(profile.endTokens()).containsExactlyInAnyOrder(2, 7, 400);
    assertThat(profile.tokenizer().encode(Text.trusted("<end>x"), true))
        .containsExactly(400, profile.tokenizer().id("x"));
  }

  @ParameterizedTest
  @ValueSource(strings = {"seperator", "separator"})
  void aSeparatorIsFoundUnderEitherOfItsKeys(String name) {
    Map<String, Object> keys =
        Map.ofEntries(
            Map.entry("tokenizer.ggml.model", "bert"),
            Map.entry("tokenizer.ggml.tokens", List.of("[UNK]", "[CLS]", "[SEP]", "\u2581a")),
            Map.entry("tokenizer.ggml.unknown_token_id", 0L),
            Map.entry("tokenizer.ggml.cls_token_id", 1L),
            Map.entry("tokenizer.ggml." + name + "_token_id", 2L));
    assertThat(GgufTokenizer.read(new Metadata("m", keys)).encode(Text.foreign("a"), true))
        .containsExactly(1, 3, 2);
  }
}
