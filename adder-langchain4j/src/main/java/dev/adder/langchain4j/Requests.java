package dev.adder.langchain4j;

import static java.util.Objects.requireNonNullElse;

import dev.adder.Image;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.Tool;
import dev.adder.ToolCall;
import dev.langchain4j.agent.tool.ToolSpecification;
import dev.langchain4j.data.message.AiMessage;
import dev.langchain4j.data.message.ChatMessage;
import dev.langchain4j.data.message.Content;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.data.message.SystemMessage;
import dev.langchain4j.data.message.TextContent;
import dev.langchain4j.data.message.ToolExecutionResultMessage;
import dev.langchain4j.data.message.UserMessage;
import dev.langchain4j.exception.UnsupportedFeatureException;
import dev.langchain4j.internal.Json;
import dev.langchain4j.internal.JsonSchemaElementUtils;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.request.ResponseFormat;
import dev.langchain4j.model.chat.request.ResponseFormatType;
import dev.langchain4j.model.chat.request.ToolChoice;
import dev.langchain4j.model.chat.request.json.JsonSchemaElement;
import java.util.Base64;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;

/** Turns LangChain4j's requests into Adder's. */
final class Requests {
  private static final String ANY_OBJECT = "{\"type\":\"object\"}";
  private static final String NO_PARAMETERS =
      "{\"type\":\"object\",\"properties\":{},\"additionalProperties\":false}";

  private Requests() {}

  static Request from(
      List<ChatMessage> messages, ChatRequestParameters parameters, Sampling base, boolean sees) {
    if (!sees && messages.stream().anyMatch(Requests::hasImage))
      throw new UnsupportedFeatureException(
          "The model does not support images. Use one that sees, or send only text.");
    Request request = Request.empty().withSampling(sampling(parameters, base));
    for (ChatMessage message : messages) request = plus(request, message);
    if (parameters.toolChoice() != ToolChoice.NONE)
      request =
          request
              .withTools(parameters.toolSpecifications().stream().map(Requests::tool).toList())
              .withCallRequired(parameters.toolChoice() == ToolChoice.REQUIRED);
    ResponseFormat format = parameters.responseFormat();
    if (format == null || format.type() != ResponseFormatType.JSON) return request;
    return request.withSchema(
        format.jsonSchema() == null ? ANY_OBJECT : json(format.jsonSchema().rootElement()));
  }

  private static Sampling sampling(ChatRequestParameters given, Sampling base) {
    Sampling sampling = base;
    if (given.temperature() != null) sampling = sampling.withTemperature(given.temperature());
    if (given.topK() != null) sampling = sampling.withTopK(given.topK());
    if (given.topP() != null) sampling = sampling.withTopP(given.topP());
    if (given.presencePenalty() != null)
      sampling = sampling.withPresencePenalty(given.presencePenalty());
    if (given.frequencyPenalty() != null)
      sampling = sampling.withFrequencyPenalty(given.frequencyPenalty());
    if (given.maxOutputTokens() != null) sampling = sampling.withMaxTokens(given.maxOutputTokens());
    return given.stopSequences().isEmpty() ? sampling : sampling.withStop(given.stopSequences());
  }

  private static Request plus(Request request, ChatMessage message) {
    return switch (message) {
      case SystemMessage system -> request.plusSystem(system.text());
      case UserMessage user -> plusUser(request, user.contents());
      case AiMessage answer ->
          request.plusAssistant(
              requireNonNullElse(answer.text(), ""),
              requireNonNullElse(answer.thinking(), ""),
              answer.toolExecutionRequests().stream()
                  .map(
                      call ->
                          new ToolCall(
                              requireNonNullElse(call.id(), ""),
                              call.name(),
                              requireNonNullElse(call.arguments(), "{}")))
                  .toList());
      case ToolExecutionResultMessage result ->
          request.plusResult(
              requireNonNullElse(result.id(), ""),
              text(result.contents()),
              images(result.contents()));
      default -> throw unsupported(message.type() + " messages");
    };
  }

  // Each of Adder's messages has its pictures first, and those in a row are joined.
  private static Request plusUser(Request request, List<Content> parts) {
    Request longer = request;
    for (int start = 0, end = 1; end <= parts.size(); end++) {
      if (end < parts.size()
          && !(parts.get(end) instanceof ImageContent && parts.get(end - 1) instanceof TextContent))
        continue;
      longer = longer.plusUser(text(parts.subList(start, end)), images(parts.subList(start, end)));
      start = end;
    }
    return longer;
  }

  private static boolean hasImage(ChatMessage message) {
    List<Content> parts =
        message instanceof UserMessage user
            ? user.contents()
            : message instanceof ToolExecutionResultMessage result ? result.contents() : List.of();
    return parts.stream().anyMatch(ImageContent.class::isInstance);
  }

  private static Image[] images(List<Content> parts) {
    return parts.stream()
        .filter(ImageContent.class::isInstance)
        .map(part -> image((ImageContent) part))
        .toArray(Image[]::new);
  }

  private static Image image(ImageContent part) {
    String base64 =
        part.image().base64Data() != null
            ? part.image().base64Data()
            : String.valueOf(part.image().url()).replaceFirst("(?i)^data:[^,]*;base64,", "");
    if (base64.contains(":"))
      throw new UnsupportedFeatureException(
          "Adder fetches no URL. Give the image itself, as base64 data.");
    return Image.of(Base64.getMimeDecoder().decode(base64));
  }

  private static String text(List<Content> parts) {
    return parts.stream()
        .filter(part -> !(part instanceof ImageContent))
        .map(
            part -> {
              if (part instanceof TextContent plain) return plain.text();
              throw unsupported(part.type() + " content");
            })
        .collect(Collectors.joining("\n"));
  }

  private static Tool tool(ToolSpecification tool) {
    return Tool.declared(
        tool.name(),
        requireNonNullElse(tool.description(), ""),
        tool.parameters() == null ? NO_PARAMETERS : json(tool.parameters()));
  }

  private static String json(JsonSchemaElement schema) {
    return Json.toJson(JsonSchemaElementUtils.toMap(schema));
  }

  private static UnsupportedFeatureException unsupported(String what) {
    return new UnsupportedFeatureException(
        "Adder does not support "
            + what.toLowerCase(Locale.ROOT)
            + ". Send only text and pictures.");
  }
}
