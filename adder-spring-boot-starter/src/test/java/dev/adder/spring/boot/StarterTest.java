package dev.adder.spring.boot;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.TranscriptionOptions;
import dev.adder.testing.GgufBuilder;
import dev.adder.testing.RealModels;
import dev.adder.testing.Retrieval;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.ai.audio.transcription.TranscriptionModel;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.model.ChatModel;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.ai.rag.Query;
import org.springframework.ai.rag.postretrieval.document.DocumentPostProcessor;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.core.io.FileSystemResource;

class StarterTest {
  @EnableAutoConfiguration
  static class Application {}

  private final ApplicationContextRunner runner =
      new ApplicationContextRunner().withUserConfiguration(Application.class);

  @Test
  void propertiesGiveAChatClientAndClosingFreesTheModel(@TempDir Path folder) throws IOException {
    Path file = GgufBuilder.chatModel().write(folder.resolve("a model.gguf"));
    var loaded = new AtomicReference<Model>();
    runner
        .withPropertyValues(
            "spring.ai.adder.chat.model=" + file,
            "spring.ai.adder.chat.max-tokens=9",
            "spring.ai.adder.chat.seed=4",
            "spring.ai.adder.chat.context=64")
        .run(
            context -> {
              loaded.set(context.getBean(Model.class));
              assertThat(loaded.get().context()).isEqualTo(64);
              assertThat(
                      context
                          .getBean(ChatClient.Builder.class)
                          .build()
                          .prompt("Hi")
                          .call()
                          .content())
                  .isEqualTo(
                      loaded
                          .get()
                          .chat()
                          .ask("Hi", Sampling.defaults().withMaxTokens(9).withSeed(4)));
              assertThat(context).doesNotHaveBean(EmbeddingModel.class);
            });
    assertFails(Status.CANCELLED, "closed", () -> loaded.get().answer(Request.of("Hi")).text());
  }

  @Test
  @RealModels.Needed
  void anEncoderNeedsOneProperty() {
    runner
        .withPropertyValues("spring.ai.adder.embedding.model=" + RealModels.ENCODER)
        .run(
            context ->
                assertThat(context.getBean(EmbeddingModel.class).embed("A cat")).hasSize(384));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  @RealModels.Needed
  void theEndOfALongTextCountsUnlessItIsToBeCut(boolean truncate) {
    String start = "Rivers rise and fall. ".repeat(70);
    runner
        .withPropertyValues(
            "spring.ai.adder.embedding.model=" + RealModels.ENCODER,
            "spring.ai.adder.embedding.truncate=" + truncate)
        .run(
            context -> {
              EmbeddingModel model = context.getBean(EmbeddingModel.class);
              assertThat(
                      Arrays.equals(
                          model.embed(start + "APPROVED"), model.embed(start + "REJECTED")))
                  .isEqualTo(truncate);
            });
  }

  @Test
  void aWhisperTranscribesFilesAndBytesInTheLanguageThatIsNamed(@TempDir Path into) {
    Path file = Sounds.spoken(into.resolve("a.flac"), "Good morning", "");
    runner
        .withPropertyValues(
            "spring.ai.adder.transcription.model=" + Sounds.FOLDER.resolve("whisper"),
            "spring.ai.adder.transcription.language=de")
        .run(
            context -> {
              String expected =
                  context
                      .getBean(Model.class)
                      .transcribe(file, TranscriptionOptions.defaults().withLanguage("de"))
                      .text();
              TranscriptionModel bean = context.getBean(TranscriptionModel.class);
              assertThat(bean.transcribe(new FileSystemResource(file)))
                  .isNotEmpty()
                  .isEqualTo(expected);
              assertThat(
                      bean.streamTranscribe(new ByteArrayResource(Files.readAllBytes(file)))
                          .blockLast())
                  .isEqualTo(expected);
            });
  }

  @Test
  void aRerankerKeepsTheBestDocumentsWithTheirScores() {
    List<Document> found =
        Retrieval.DOCUMENTS.stream()
            .map(text -> new Document(text, Map.of("length", text.length())))
            .toList();
    runner
        .withPropertyValues(
            "spring.ai.adder.rerank.model=" + Retrieval.FOLDER.resolve("xlmr-reranker"),
            "spring.ai.adder.rerank.top-n=2")
        .run(
            context -> {
              List<Document> best =
                  context
                      .getBean(DocumentPostProcessor.class)
                      .process(new Query(Retrieval.QUERY), found);
              List<Integer> order =
                  Stream.of(0, 1, 2)
                      .sorted(Comparator.comparingDouble(i -> -Retrieval.logit("xlmr-reranker", i)))
                      .limit(2)
                      .toList();
              assertThat(best)
                  .extracting(Document::getId)
                  .isEqualTo(order.stream().map(i -> found.get(i).getId()).toList());
              assertThat(best.getFirst().getMetadata())
                  .isEqualTo(found.get(order.getFirst()).getMetadata());
              assertThat(best.getFirst().getScore())
                  .isCloseTo(
                      1 / (1 + Math.exp(-Retrieval.logit("xlmr-reranker", order.getFirst()))),
                      within(1e-5));
            });
  }

  @Test
  void nothingLoadsUnnamedOrWhenAnotherProviderIsPicked() {
    runner.run(context -> assertThat(context).hasNotFailed().doesNotHaveBean(ChatModel.class));
    runner
        .withPropertyValues(
            "spring.ai.adder.chat.model=/absent.gguf", "spring.ai.model.chat=ollama")
        .run(context -> assertThat(context).hasNotFailed().doesNotHaveBean(ChatModel.class));
  }

  @Test
  void aMisspeltPropertyIsNamed() {
    runner
        .withPropertyValues("spring.ai.adder.chat.modle=x")
        .run(
            context ->
                assertThat(context).getFailure().rootCause().hasMessageContaining("chat.modle"));
  }
}
