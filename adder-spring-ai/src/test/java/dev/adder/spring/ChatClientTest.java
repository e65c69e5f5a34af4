package dev.adder.spring;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Status;
import dev.adder.testing.RealModels;
import io.micrometer.observation.tck.TestObservationRegistry;
import java.lang.reflect.Proxy;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.ai.chat.client.AdvisorParams;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.model.ChatResponse;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.document.Document;
import org.springframework.ai.embedding.EmbeddingOptions;
import org.springframework.ai.embedding.EmbeddingRequest;

@RealModels.Needed
class ChatClientTest {
  private static final String FRANCE = "What is the capital of France?";
  private static final String PARIS = "The capital of France is Paris.";
  private final TestObservationRegistry registry = TestObservationRegistry.create();
  // The limit leaves room for answers that another processor's rounding spells at more length.
  private final AdderChatModel model =
      AdderChatModel.of(RealModels.shared(RealModels.CHAT), "smol")
          .withOptions(ChatOptions.builder().temperature(0.0).maxTokens(200).build())
          .withObservations(registry);
  private final ChatClient client = ChatClient.create(model);

  record Capital(String city) {}

  static class Clock {
    int calls;

    @org.springframework.ai.tool.annotation.Tool(name = "get_current_time", returnDirect = true)
    String now() {
      return ++calls + " o'clock";
    }
  }

  @Test
  void anAnswerIsCountedAndObserved() {
    ChatResponse response = client.prompt(FRANCE).call().chatResponse();
    assertThat(response.getResult().getOutput().getText()).isEqualTo(PARIS);
    assertThat(response.getResult().getMetadata().getFinishReason()).isEqualTo("STOP");
    assertThat(response.getMetadata().getUsage().getPromptTokens()).isEqualTo(37);
    assertThat(registry)
        .hasObservationWithNameEqualTo("gen_ai.client.operation")
        .that()
        .hasContextualNameEqualTo("chat smol")
        .hasHighCardinalityKeyValue("gen_ai.usage.input_tokens", "37");
  }

  @Test
  void aStreamComesInPiecesAndCanBeDropped() {
    List<String> pieces = client.prompt(FRANCE).stream().content().collectList().block();
    assertThat(pieces).hasSizeGreaterThan(3);
    assertThat(String.join("", pieces)).isEqualTo(PARIS);
    assertThat(model.stream(FRANCE).take(2).collectList().block()).isEqualTo(pieces.subList(0, 2));
  }

  @Test
  void aPromptsOptionsOverrideTheDefaults() {
    ChatResponse response =
        model.call(new Prompt(FRANCE, ChatOptions.builder().maxTokens(2).build()));
    assertThat(response.getResult().getOutput().getText()).isEqualTo("The capital");
    assertThat(response.getResult().getMetadata().getFinishReason()).isEqualTo("LENGTH");
    assertFails(
        Status.INVALID_ARGUMENT,
        "this model is smol",
        () -> model.call(new Prompt(FRANCE, ChatOptions.builder().model("other").build())));
  }

  @Test
  void anEntityIsHeldToItsSchema() {
    assertThat(
            client
                .prompt(FRANCE)
                .advisors(AdvisorParams.ENABLE_NATIVE_STRUCTURED_OUTPUT)
                .call()
                .entity(Capital.class)
                .city())
        .contains("Paris");
  }

  @Test
  void anEntityIsHeldToItsSchemaUnasked() {
    record Verdict(boolean isCity) {}
    for (long seed = 0; seed < 5; seed++)
      assertThat(
              client
                  .prompt("Is Paris a city?")
                  .options(AdderChatOptions.builder().seed(seed).temperature(1.5))
                  .call()
                  .entity(Verdict.class))
          .isNotNull();
  }

  @Test
  void theClientRunsTheToolThatIsCalled() {
    Model real = RealModels.shared(RealModels.CHAT);
    // So small a model calls a tool only when it must.
    var insisting =
        (Model)
            Proxy.newProxyInstance(
                Model.class.getClassLoader(),
                new Class<?>[] {Model.class},
                (_, _, arguments) -> real.answer(((Request) arguments[0]).withCallRequired(true)));
    ChatClient client =
        ChatClient.create(AdderChatModel.of(insisting, "smol").withOptions(model.getOptions()));
    var clock = new Clock();
    String question = "What is the time now? Use the get_current_time tool.";
    assertThat(client.prompt(question).tools(clock).call().content()).contains("1 o'clock");
    int before = clock.calls;
    assertThat(
            String.join(
                "", client.prompt(question).tools(clock).stream().content().collectList().block()))
        .contains((before + 1) + " o'clock");
  }

  @Test
  void embeddingsKeepTheirOrder() {
    var encoder =
        AdderEmbeddingModel.of(RealModels.shared(RealModels.ENCODER), "mini")
            .withObservations(registry);
    assertThat(encoder.embed(List.of("A dog", "A cat")).get(1))
        .containsExactly(encoder.embed(new Document("A cat")), within(1e-4f));
    assertThat(encoder.dimensions()).isEqualTo(384);
    var shorter =
        new EmbeddingRequest(List.of("A cat"), EmbeddingOptions.builder().dimensions(64).build());
    assertThat(encoder.call(shorter).getResult().getOutput()).hasSize(64);
  }
}
