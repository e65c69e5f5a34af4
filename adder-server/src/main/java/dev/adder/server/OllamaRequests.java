package dev.adder.server;

import dev.adder.Image;
import dev.adder.chat.ChatRequest;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Reads what Ollama's two routes for text have in common. */
final class OllamaRequests {
  // Ollama's penalties see this many tokens unless it is told otherwise.
  private static final int PENALTY_WINDOW = 64;

  private OllamaRequests() {}

  static Options options(Work work) {
    Fields given = work.body.object("options");
    ForeignOptions.refuse(given, Set.of());
    int most = Requests.maxTokens(given, 0, Requests.UNSTATED);
    boolean reportsTokens = work.body.flag("logprobs", false);
    int alternatives = work.body.integer("top_logprobs", 0, Requests.MAX_ALTERNATIVES, 0);
    Options options =
        Requests.options(
            work, given, most == 0 ? Integer.MAX_VALUE : most, reportsTokens ? alternatives : -1);
    boolean statesWindow =
        given.has("repeat_last_n") || work.offer().preset().options().containsKey("repeat_last_n");
    work.remarks.onUnread(given);
    return statesWindow
        ? options
        : new Options(
            options.sampling().withPenaltyWindow(PENALTY_WINDOW),
            options.bias(),
            options.alternatives(),
            options.endless(),
            options.sharing());
  }

  static @Nullable Object schema(Fields body) {
    return switch (body.get("format")) {
      case null -> null;
      case String text when text.isEmpty() -> null;
      case String text when text.equals("json") -> Map.of("type", "object");
      case Map<?, ?> schema -> schema;
      default -> throw body.wrong("format", "must be \"json\" or a JSON Schema");
    };
  }

  static Prompt prompt(Work work, List<Message> messages, Options options) {
    Fields body = work.body;
    var request =
        new ChatRequest(
            messages,
            Requests.openAiTools(body),
            schema(body),
            Requests.variables(body),
            Integer.MAX_VALUE,
            Requests.isStartOfAnswer(messages.getLast()));
    return work.prompt(request, options, body.flag("truncate", false));
  }

  /**
   * Reads a conversation. Calls need no ids there, so a result is that of the first open call of
   * its tool.
   */
  static List<Message> messages(Fields body) {
    var messages = new ArrayList<Message>();
    var open = new ArrayList<Message.Call>();
    for (Fields message : body.objects("messages")) {
      List<Image> images = Content.images(message);
      if (message.text("role").equalsIgnoreCase("tool")) {
        String id = message.text("tool_call_id", "");
        String tool = message.text("tool_name", "");
        Optional<Message.Call> call =
            open.stream()
                .filter(
                    each ->
                        id.isEmpty()
                            ? tool.isEmpty() || each.name().equals(tool)
                            : each.id().equals(id))
                .findFirst();
        call.ifPresent(open::remove);
        messages.add(
            Message.result(call.map(Message.Call::id).orElse(id), message.text("content", ""))
                .after(images));
        continue;
      }
      open.clear();
      for (Fields call : message.objects("tool_calls"))
        open.add(
            new Message.Call(
                call.text("id", "call_" + messages.size() + "_" + open.size()),
                call.object("function").text("name"),
                Requests.arguments(call.object("function"))));
      messages.add(
          new Message(
                  Requests.role(message),
                  message.text("content", ""),
                  message.text("thinking", ""),
                  List.copyOf(open),
                  "")
              .after(images));
    }
    return messages;
  }
}
