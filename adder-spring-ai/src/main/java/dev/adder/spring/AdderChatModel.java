package dev.adder.spring;

import dev.adder.Model;
import dev.adder.Response;
import dev.adder.Status;
import io.micrometer.observation.Observation;
import io.micrometer.observation.ObservationRegistry;
import io.micrometer.observation.contextpropagation.ObservationThreadLocalAccessor;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import org.jspecify.annotations.Nullable;
import org.springframework.ai.chat.messages.AssistantMessage;
import org.springframework.ai.chat.metadata.ChatGenerationMetadata;
import org.springframework.ai.chat.metadata.ChatResponseMetadata;
import org.springframework.ai.chat.metadata.DefaultUsage;
import org.springframework.ai.chat.model.ChatModel;
import org.springframework.ai.chat.model.ChatResponse;
import org.springframework.ai.chat.model.Generation;
import org.springframework.ai.chat.model.MessageAggregator;
import org.springframework.ai.chat.observation.ChatModelObservationContext;
import org.springframework.ai.chat.observation.ChatModelObservationDocumentation;
import org.springframework.ai.chat.observation.DefaultChatModelObservationConvention;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.chat.prompt.Prompt;
import org.springframework.ai.model.tool.ToolCallingChatOptions;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

/** Answers Spring AI's prompts. A {@code ChatClient} runs the tools that it calls. */
public final class AdderChatModel implements ChatModel {
  static final String PROVIDER = "adder";
  private static final Scheduler VIRTUAL =
      Schedulers.fromExecutor(Thread::startVirtualThread, true);

  private final Model model;
  private final AdderChatOptions defaults;
  private final ObservationRegistry observations;

  private AdderChatModel(Model model, AdderChatOptions defaults, ObservationRegistry observations) {
    this.model = model;
    this.defaults = defaults;
    this.observations = observations;
  }

  /** Wraps a model, under the name that responses and observations give it. */
  public static AdderChatModel of(Model model, String name) {
    return new AdderChatModel(
        model, AdderChatOptions.builder().model(name).build(), ObservationRegistry.NOOP);
  }

  /** Returns a copy with options for the prompts that leave them unset. */
  public AdderChatModel withOptions(ChatOptions options) {
    return new AdderChatModel(model, merged(options), observations);
  }

  /** Returns a copy that reports each answer to Micrometer. */
  public AdderChatModel withObservations(ObservationRegistry registry) {
    return new AdderChatModel(model, defaults, registry);
  }

  @Override
  public AdderChatOptions getOptions() {
    return defaults;
  }

  @Override
  public ChatResponse call(Prompt prompt) {
    AdderChatOptions options = merged(prompt.getOptions());
    ChatModelObservationContext context = context(prompt, options, false);
    return observation(context)
        .observe(
            () -> {
              Response response = model.answer(Requests.from(prompt.getInstructions(), options));
              ChatResponse whole = ending(UUID.randomUUID().toString(), response, response.text());
              context.setResponse(whole);
              return whole;
            });
  }

  @Override
  public Flux<ChatResponse> stream(Prompt prompt) {
    return Flux.deferContextual(
        outer -> {
          AdderChatOptions options = merged(prompt.getOptions());
          ChatModelObservationContext context = context(prompt, options, true);
          Observation observation =
              observation(context)
                  .parentObservation(outer.getOrDefault(ObservationThreadLocalAccessor.KEY, null))
                  .start();
          Flux<ChatResponse> chunks =
              Flux.using(
                      () -> model.answer(Requests.from(prompt.getInstructions(), options)),
                      this::chunks,
                      Response::cancel)
                  .subscribeOn(VIRTUAL);
          return new MessageAggregator()
              .aggregate(chunks, context::setResponse)
              .doOnError(observation::error)
              .doFinally(_ -> observation.stop());
        });
  }

  private Flux<ChatResponse> chunks(Response response) {
    String id = UUID.randomUUID().toString();
    return Flux.fromStream(response::stream)
        .map(
            piece ->
                new ChatResponse(
                    List.of(new Generation(new AssistantMessage(piece))), metadata(id).build()))
        .concatWith(Mono.fromSupplier(() -> ending(id, response, "")));
  }

  private ChatResponse ending(String id, Response response, String text) {
    AssistantMessage message =
        AssistantMessage.builder()
            .content(text)
            .properties(
                response.reasoning().isEmpty()
                    ? Map.of()
                    : Map.of(Requests.REASONING, response.reasoning()))
            // A call that was cut short must not be run.
            .toolCalls(
                response.finish() != Response.Finish.CALLS
                    ? List.of()
                    : response.calls().stream()
                        .map(
                            call ->
                                new AssistantMessage.ToolCall(
                                    call.id(), "function", call.name(), call.arguments()))
                        .toList())
            .build();
    String reason =
        response.finish() == Response.Finish.CALLS ? "TOOL_CALLS" : response.finish().name();
    return new ChatResponse(
        List.of(
            new Generation(message, ChatGenerationMetadata.builder().finishReason(reason).build())),
        metadata(id)
            .usage(new DefaultUsage(response.promptTokens(), response.answerTokens()))
            .build());
  }

  private ChatResponseMetadata.Builder metadata(String id) {
    return ChatResponseMetadata.builder().id(id).model(Objects.requireNonNull(defaults.getModel()));
  }

  private AdderChatOptions merged(@Nullable ChatOptions given) {
    if (given == null) return defaults;
    if (given.getModel() != null && !given.getModel().equals(defaults.getModel()))
      throw Status.INVALID_ARGUMENT.error(
          "The options ask for %s, but this model is %s. Leave the name unset, or load that model.",
          given.getModel(), defaults.getModel());
    AdderChatOptions.Builder merged = defaults.mutate().combineWith(given.mutate());
    // A ChatClient's options already hold the defaults, and combining would list them twice.
    if (given.getStopSequences() != null) merged.stopSequences(given.getStopSequences());
    if (given instanceof ToolCallingChatOptions tools && tools.getToolCallbacks() != null)
      merged.toolCallbacks(tools.getToolCallbacks());
    return merged.build();
  }

  private static ChatModelObservationContext context(
      Prompt prompt, ChatOptions options, boolean streaming) {
    return ChatModelObservationContext.builder()
        .prompt(new Prompt(prompt.getInstructions(), options))
        .provider(PROVIDER)
        .streaming(streaming)
        .build();
  }

  private Observation observation(ChatModelObservationContext context) {
    return ChatModelObservationDocumentation.CHAT_MODEL_OPERATION.observation(
        null, new DefaultChatModelObservationConvention(), () -> context, observations);
  }
}
