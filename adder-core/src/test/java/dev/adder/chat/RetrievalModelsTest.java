package dev.adder.chat;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.quantise.Container;
import dev.adder.quantise.Conversion;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Retrieval;
import dev.adder.text.TextFiles;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

class RetrievalModelsTest {
  // Sums in FP32 in another order, against figures of six decimals.
  private static final double EXACT = 5e-5;
  // The seeded matrices are 32 wide, so eight bits cost them more than a real model's.
  private static final double EIGHT_BITS = 0.06;
  // Logits are not of unit length: these are near 3.
  private static final double EIGHT_BIT_LOGITS = 0.2;
  private static final String EMBEDDERS = "dev.adder.testing.Retrieval#EMBEDDERS";
  private static final String RERANKERS = "dev.adder.testing.Retrieval#RERANKERS";

  @TempDir Path folder;

  @ParameterizedTest
  @FieldSource(EMBEDDERS)
  void vectorsAreThoseOfSentenceTransformers(String name) {
    try (TextModel model = Retrieval.load(name)) {
      assertThat(model.context()).isEqualTo(Retrieval.WINDOW);
      for (String way : List.of("plain", "query", "document"))
        assertThat(Retrieval.vectorError(model, name, way)).as(way).isLessThan(EXACT);
    }
  }

  @ParameterizedTest
  @FieldSource(RERANKERS)
  void logitsAreThoseOfThePublishersCode(String name) {
    try (TextModel model = Retrieval.load(name)) {
      assertThat(Retrieval.logitError(model, name)).isLessThan(EXACT);
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "nomic",
        "xlmr",
        "modernbert",
        "gemma",
        "qwen3",
        "xlmr-reranker",
        "modernbert-reranker",
        "qwen3-reranker",
        "xlmr.q8_0"
      })
  void llamaCppsFilesGiveTheSame(String file) {
    String name = file.replace(".q8_0", "");
    Settings settings =
        Retrieval.EMBEDDERS.contains(name)
            ? Fixtures.quiet().withContext(Retrieval.WINDOW)
            : Fixtures.quiet();
    try (TextModel model = Retrieval.load(Retrieval.FOLDER.resolve(file + ".gguf"), settings)) {
      assertThat(Retrieval.error(model, name)).isLessThan(file.equals(name) ? EXACT : EIGHT_BITS);
    }
  }

  @ParameterizedTest
  @FieldSource({EMBEDDERS, RERANKERS})
  void aConvertedFileStandsAlone(String name) {
    checkConverted(name, "model.safetensors");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "nomic",
        "xlmr",
        "modernbert",
        "qwen3",
        "bert-reranker",
        "xlmr-reranker",
        "modernbert-reranker"
      })
  void aGgufKeepsThePromptsAndTheWindow(String name) {
    checkConverted(name, "model.gguf");
    // llama.cpp loads no BERT without this key.
    try (Checkpoint written = Checkpoint.open(folder.resolve("model.gguf"))) {
      assertThat(written.metadata().has("tokenizer.ggml.token_type_count"))
          .isEqualTo(written.tensors().containsKey("token_types.weight"));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"mpnet", "gemma", "modules", "judge", "qwen3-reranker"})
  void whatGgufCannotHoldIsRefused(String name) {
    assertFails(Status.UNSUPPORTED, ".safetensors", () -> checkConverted(name, "model.gguf"));
    assertThat(folder).isEmptyDirectory();
  }

  private void checkConverted(String name, String file) {
    Path output = folder.resolve(file);
    try (Checkpoint source = Checkpoint.open(Retrieval.FOLDER.resolve(name))) {
      assertThat(
              new Conversion(source, TextFiles.of(source), Container.of(output), Fixtures.quiet())
                  .write(output)
                  .quality())
          .isEmpty();
    }
    try (TextModel model = Retrieval.load(output, Fixtures.quiet())) {
      assertThat(Retrieval.error(model, name)).isLessThan(EXACT);
      if (Retrieval.EMBEDDERS.contains(name))
        assertThat(Retrieval.vectorError(model, name, "query")).isLessThan(EXACT);
    }
  }

  @ParameterizedTest
  @FieldSource({EMBEDDERS, RERANKERS})
  void lossyQualityMeansEightBitsAndSaysWhatTheyCost(String name) {
    var notices = new ArrayList<String>();
    try (TextModel model =
        Retrieval.load(
            Retrieval.FOLDER.resolve(name),
            Fixtures.quiet().withQualityLossy(true).withListener(Fixtures.into(notices)))) {
      assertThat(Retrieval.error(model, name))
          .isBetween(EXACT, Retrieval.RERANKERS.contains(name) ? EIGHT_BIT_LOGITS : EIGHT_BITS);
    }
    assertThat(notices.getLast())
        .contains(
            "Q8_0",
            Retrieval.RERANKERS.contains(name) ? "a logit is off by 0.0" : "mean cosine is 0.99");
  }

  @Test
  void aQwen3ThatIsNotNamedARerankerChats() throws IOException {
    Path copy =
        Fixtures.copyFolder(
            Retrieval.FOLDER.resolve("qwen3-reranker"), folder.resolve("qwen3-reranker-demo/chat"));
    try (TextModel model = Retrieval.load(copy, Fixtures.quiet())) {
      assertThat(model.use()).isEqualTo(TextModel.Use.TEXT);
      assertFails(
          Status.UNSUPPORTED,
          "writes text, and scores no documents",
          () -> model.rerank("a", List.of("b")));
    }
  }

  @Test
  void aModelOfAnotherKindSaysWhatItIs() {
    try (TextModel reranker = Retrieval.load("judge");
        TextModel embedder = Retrieval.load("qwen3")) {
      assertFails(
          Status.UNSUPPORTED, "is a reranker, and gives no embeddings", () -> reranker.embed("a"));
      assertFails(Status.UNSUPPORTED, "adder rerank", reranker::chat);
      assertFails(
          Status.UNSUPPORTED,
          "gives embeddings, and scores no",
          () -> embedder.rerank("a", List.of()));
      assertFails(Status.UNSUPPORTED, "adder embed", embedder::chat);
    }
  }
}
