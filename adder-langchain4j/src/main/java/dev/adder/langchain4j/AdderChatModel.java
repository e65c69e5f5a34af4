package dev.adder.langchain4j;

import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Response;
import dev.adder.Sampling;
import dev.adder.ToolCall;
import dev.langchain4j.agent.tool.ToolExecutionRequest;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.model.chat.Capability;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.response.ChatResponse;
import dev.langchain4j.model.output.FinishReason;
import dev.langchain4j.model.output.TokenUsage;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;

/**
 * Answers LangChain4j's chat requests. Immutable: each {@code with} method returns a changed copy.
 */
public final class AdderChatModel implements ChatModel {
  private final Model model;
  private final String name;
  private final Sampling sampling;
  private final ChatRequestParameters defaults;
  private final List<ChatModelListener> listeners;

  private AdderChatModel(
      Model model,
      String name,
      Sampling sampling,
      ChatRequestParameters defaults,
      List<ChatModelListener> listeners) {
    this.model = model;
    this.name = name;
    this.sampling = sampling;
    this.defaults = defaults;
    this.listeners = List.copyOf(listeners);
  }

  /** Wraps a model, under the name that responses and listeners give it. */
  public static AdderChatModel of(Model model, String name) {
    return new AdderChatModel(
        model,
        name,
        Sampling.defaults(),
        ChatRequestParameters.builder().modelName(name).build(),
        List.of());
  }

  /** Sets what LangChain4j has no parameter for, such as a seed. Its parameters take precedence. */
  public AdderChatModel withSampling(Sampling chosen) {
    return new AdderChatModel(model, name, chosen, defaults, listeners);
  }

  /** Sets parameters for the requests that leave them unset. */
  public AdderChatModel withParameters(ChatRequestParameters parameters) {
    return new AdderChatModel(
        model, name, sampling, defaults.overrideWith(checked(parameters)), listeners);
  }

  /** Sets who hears of each request, response and error. */
  public AdderChatModel withListeners(List<ChatModelListener> receivers) {
    return new AdderChatModel(model, name, sampling, defaults, receivers);
  }

  /** Returns the same model with the same settings, for streaming. */
  public StreamingChatModel streaming() {
    return new Streaming(this);
  }

  @Override
  public ChatResponse doChat(ChatRequest request) {
    return translate(model.answer(translate(request)));
  }

  @Override
  public CompletableFuture<ChatResponse> doChatAsync(ChatRequest request) {
    var future = new CompletableFuture<ChatResponse>();
    Thread.startVirtualThread(
        () -> {
          try {
            Response response = model.answer(translate(request));
            var _ = future.whenComplete((_, _) -> response.cancel());
            future.complete(translate(response));
          } catch (RuntimeException | Error e) {
            future.completeExceptionally(e);
          }
        });
    return future;
  }

  @Override
  public ChatRequestParameters defaultRequestParameters() {
    return defaults;
  }

  @Override
  public List<ChatModelListener> listeners() {
    return listeners;
  }

  @Override
  public Set<Capability> supportedCapabilities() {
    return Set.of(Capability.RESPONSE_FORMAT_JSON_SCHEMA);
  }

  Model model() {
    return model;
  }

  Request translate(ChatRequest request) {
    return Requests.from(request.messages(), checked(request.parameters()), sampling, model.sees());
  }

  private ChatRequestParameters checked(ChatRequestParameters parameters) {
    if (parameters.modelName() != null && !parameters.modelName().equals(name))
      throw new UnsupportedFeatureException(
          "This is "
              + name
              + ", so the modelName "
              + parameters.modelName()
              + " is not supported. Leave it unset, or load that model.");
    return parameters;
  }

  ChatResponse translate(Response response) {
    return ChatResponse.builder()
        .id(UUID.randomUUID().toString())
        .modelName(name)
        .aiMessage(
            AiMessage.builder()
                .text(
                    response.text().isEmpty() && !response.calls().isEmpty()
                        ? null
                        : response.text())
                .thinking(response.reasoning().isEmpty() ? null : response.reasoning())
                .toolExecutionRequests(
                    response.calls().stream().map(AdderChatModel::translate).toList())
                .build())
        .tokenUsage(new TokenUsage(response.promptTokens(), response.answerTokens()))
        .finishReason(
            switch (response.finish()) {
              case STOP -> FinishReason.STOP;
              case CALLS -> FinishReason.TOOL_EXECUTION;
              case LENGTH -> FinishReason.LENGTH;
              case CANCELLED -> FinishReason.OTHER;
            })
        .build();
  }

  static ToolExecutionRequest translate(ToolCall call) {
    return ToolExecutionRequest.builder()
        .id(call.id())
        .name(call.name())
        .arguments(call.arguments())
        .build();
  }
}
