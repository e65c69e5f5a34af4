package dev.adder.spring;

import static java.util.Objects.requireNonNullElse;

import dev.adder.AdderException;
import dev.adder.Image;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.Tool;
import dev.adder.ToolCall;
import java.util.Base64;
import java.util.List;
import java.util.regex.Pattern;
import org.springframework.ai.chat.messages.AssistantMessage;
import org.springframework.ai.chat.messages.Message;
import org.springframework.ai.chat.messages.SystemMessage;
import org.springframework.ai.chat.messages.ToolResponseMessage;
import org.springframework.ai.chat.messages.UserMessage;
import org.springframework.ai.content.Media;
import org.springframework.ai.content.MediaContent;
import org.springframework.ai.converter.BeanOutputConverter;
import org.springframework.ai.tool.ToolCallback;

/** Turns Spring AI's prompts into Adder's requests. */
final class Requests {
  static final String REASONING = "reasoningContent";

  private static final String[] AROUND_SCHEMA = aroundSchema();

  private Requests() {}

  static Request from(List<Message> messages, AdderChatOptions options) {
    Request request = Request.empty().withSampling(sampling(options));
    for (Message message : messages) request = plus(request, message);
    if (options.getToolCallbacks() != null)
      request =
          request.withTools(
              options.getToolCallbacks().stream()
                  .map(ToolCallback::getToolDefinition)
                  .map(tool -> Tool.declared(tool.name(), tool.description(), tool.inputSchema()))
                  .toList());
    return options.getOutputSchema() == null
        ? withEntity(request, messages)
        : request.withSchema(options.getOutputSchema());
  }

  // Unless it is told otherwise, entity() only writes its schema at the end of the user's message.
  private static Request withEntity(Request request, List<Message> messages) {
    String text =
        messages.reversed().stream()
            .filter(UserMessage.class::isInstance)
            .findFirst()
            .map(Message::getText)
            .orElse("")
            .stripTrailing();
    int start = text.lastIndexOf(AROUND_SCHEMA[0]) + AROUND_SCHEMA[0].length();
    int end = text.length() - AROUND_SCHEMA[1].length();
    if (start < AROUND_SCHEMA[0].length() || start > end || !text.endsWith(AROUND_SCHEMA[1]))
      return request;
    try {
      return request.withSchema(text.substring(start, end));
    } catch (AdderException e) {
      System.getLogger("dev.adder")
          .log(
              System.Logger.Level.WARNING,
              "The model is shown an entity's schema, but not held to it. " + e.getMessage());
      return request;
    }
  }

  private static String[] aroundSchema() {
    var converter = new BeanOutputConverter<>(String.class);
    return converter.getFormat().strip().split(Pattern.quote(converter.getJsonSchema()), 2);
  }

  private static Sampling sampling(AdderChatOptions given) {
    Sampling sampling = Sampling.defaults();
    if (given.getTemperature() != null) sampling = sampling.withTemperature(given.getTemperature());
    if (given.getTopK() != null) sampling = sampling.withTopK(given.getTopK());
    if (given.getTopP() != null) sampling = sampling.withTopP(given.getTopP());
    if (given.getPresencePenalty() != null)
      sampling = sampling.withPresencePenalty(given.getPresencePenalty());
    if (given.getFrequencyPenalty() != null)
      sampling = sampling.withFrequencyPenalty(given.getFrequencyPenalty());
    if (given.getMaxTokens() != null) sampling = sampling.withMaxTokens(given.getMaxTokens());
    if (given.getSeed() != null) sampling = sampling.withSeed(given.getSeed());
    return given.getStopSequences() == null
        ? sampling
        : sampling.withStop(given.getStopSequences());
  }

  private static Request plus(Request request, Message message) {
    List<Media> media = message instanceof MediaContent content ? content.getMedia() : List.of();
    if (!media.isEmpty() && !(message instanceof UserMessage))
      throw Status.UNSUPPORTED.error("Only the user's messages may hold media. Leave it out.");
    String text = requireNonNullElse(message.getText(), "");
    return switch (message) {
      case AssistantMessage answer ->
          request.plusAssistant(
              text,
              String.valueOf(answer.getMetadata().getOrDefault(REASONING, "")),
              answer.getToolCalls().stream()
                  .map(call -> new ToolCall(call.id(), call.name(), call.arguments()))
                  .toList());
      case ToolResponseMessage results -> {
        Request longer = request;
        for (ToolResponseMessage.ToolResponse result : results.getResponses())
          longer = longer.plusResult(result.id(), result.responseData());
        yield longer;
      }
      case SystemMessage _ -> request.plusSystem(text);
      default -> request.plusUser(text, media.stream().map(Requests::image).toArray(Image[]::new));
    };
  }

  private static Image image(Media media) {
    if (!media.getMimeType().getType().equals("image"))
      throw Status.UNSUPPORTED.error(
          "A message holds %s, but Adder reads only text and pictures. Leave it out.",
          media.getMimeType());
    if (media.getData() instanceof byte[] bytes) return Image.of(bytes);
    String base64 = String.valueOf(media.getData()).replaceFirst("(?i)^data:[^,]*;base64,", "");
    if (base64.contains(":"))
      throw Status.UNSUPPORTED.error("Adder fetches no URL. Give the picture as a Resource.");
    return Image.of(Base64.getMimeDecoder().decode(base64));
  }
}
