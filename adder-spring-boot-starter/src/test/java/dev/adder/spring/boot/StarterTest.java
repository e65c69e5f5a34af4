package dev.adder.spring.boot;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.testing.GgufBuilder;
import dev.adder.testing.RealModels;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.model.ChatModel;
import org.springframework.ai.embedding.EmbeddingModel;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.test.context.runner.ApplicationContextRunner;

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
