package dev.adder.chat;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Status;
import dev.adder.io.Json;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class EmbedderTest {
  private static final String POOLING =
      "{\"type\": \"sentence_transformers.models.Pooling\", \"path\": \"1_Pooling\"}";

  @TempDir Path folder;

  @BeforeEach
  void writeEncoder() throws IOException {
    for (String name : List.of("config.json", "model.safetensors"))
      Files.copy(Fixtures.MODELS.resolve("bert").resolve(name), folder.resolve(name));
    Map<String, Integer> vocabulary =
        Map.of("[UNK]", 0, "[CLS]", 1, "[SEP]", 2, "a", 3, "b", 4, "c", 5);
    Files.writeString(
        folder.resolve("tokenizer.json"),
        Json.write(
            Map.of(
                "model", Map.of("type", "WordPiece", "unk_token", "[UNK]", "vocab", vocabulary),
                "pre_tokenizer", Map.of("type", "BertPreTokenizer"),
                "post_processor",
                    Map.of(
                        "type",
                        "BertProcessing",
                        "cls",
                        List.of("[CLS]", 1),
                        "sep",
                        List.of("[SEP]", 2)))));
    Files.writeString(folder.resolve("sentence_bert_config.json"), "{\"max_seq_length\": 6}");
    Files.writeString(
        Files.createDirectory(folder.resolve("1_Pooling")).resolve("config.json"),
        "{\"pooling_mode_mean_tokens\": true}");
    Files.writeString(folder.resolve("modules.json"), "[" + POOLING + "]");
  }

  private TextModel load() {
    return TextModel.load(folder.toString(), Fixtures.quiet().withDevice("cpu").withThreads(1));
  }

  @Test
  void aLongTextIsTheMeanOfItsWindowsByTheirLengths() {
    try (TextModel model = load()) {
      assertThat(model.context()).isEqualTo(6);
      List<Embedding> all = model.embed(List.of("a b a b c", "a b a b", "c"));
      double[] sum =
          IntStream.range(0, all.getFirst().vector().length)
              .mapToDouble(i -> 4 * all.get(1).vector()[i] + all.get(2).vector()[i])
              .toArray();
      double length = Math.sqrt(DoubleStream.of(sum).map(x -> x * x).sum());
      for (int i = 0; i < sum.length; i++)
        assertThat((double) all.getFirst().vector()[i]).isCloseTo(sum[i] / length, within(1e-6));
      assertThat(all).extracting(Embedding::tokens).containsExactly(9, 6, 3);
      assertThat(all).noneMatch(Embedding::truncated);
    }
  }

  @Test
  void truncatingReadsOnlyTheFirstWindow() {
    try (TextModel model = load()) {
      List<Embedding> all =
          model.embed(
              List.of("a b a b c", "a b a b"), EmbeddingOptions.defaults().withTruncate(true));
      assertThat(all.getFirst().vector()).containsExactly(all.getLast().vector(), within(1e-6f));
      assertThat(all).extracting(Embedding::truncated).containsExactly(true, false);
    }
  }

  @Test
  void idsMustHaveTheEncodersOwnTokensAroundThem() {
    try (TextModel model = load()) {
      Embedder embedder = model.embedder();
      assertThat(
              embedder
                  .read(new int[] {1, 3, 2}, EmbeddingOptions.defaults())
                  .windows()
                  .getFirst()
                  .tokens())
          .containsExactly(1, 3, 2);
      for (int[] ids : new int[][] {{3}, {1}, {1, 3}, {3, 2}})
        assertFails(
            Status.INVALID_ARGUMENT,
            "check_embedding_ctx_length=False",
            () -> embedder.read(ids, EmbeddingOptions.defaults()));
    }
  }

  @Test
  void aModuleThatIsNotRunIsRefused() throws IOException {
    Files.writeString(
        folder.resolve("modules.json"),
        "[" + POOLING + ", {\"type\": \"sentence_transformers.models.LSTM\"}]");
    assertFails(Status.UNSUPPORTED, "LSTM", this::load);
  }

  @Test
  void aClassifierIsRefusedByItsNameOrItsHead() throws IOException {
    Path config = folder.resolve("config.json");
    Files.writeString(
        config,
        Files.readString(config).replaceFirst("\"Bert\\w+\"", "\"BertForSequenceClassification\""));
    assertFails(Status.UNSUPPORTED, "classifier", this::load);
    Path ranker =
        GgufBuilder.chatModel()
            .declare("cls.output.weight", 0, 2, 64, 0)
            .write(folder.resolve("a.gguf"));
    assertFails(
        Status.UNSUPPORTED,
        "classifier",
        () -> TextModel.load(ranker.toString(), Fixtures.quiet()));
  }
}
