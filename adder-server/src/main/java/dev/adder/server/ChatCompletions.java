package dev.adder.server;

import dev.adder.chat.ChatRequest;
import dev.adder.chat.Event;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Reply;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** OpenAI's /v1/chat/completions. */
final class ChatCompletions {
  private static final String CHUNK = "chat.completion.chunk";

  private final Work work;
  private final boolean reportsTokens;
  private final Choices choices;

  private ChatCompletions(Work work, boolean reportsTokens) {
    this.work = work;
    this.reportsTokens = reportsTokens;
    choices = new Choices(work, "chatcmpl-", work.replies().size());
  }

  static void answer(Work work) {
    Fields body = work.body;
    body.refuse("audio", "web_search_options", "functions", "function_call", "moderation", "echo");
    if (body.texts("modalities").stream().anyMatch(kind -> !kind.equals("text")))
      throw body.unsupportedValue("modalities");
    boolean streams = body.flag("stream", false);
    boolean reportsTokens = body.flag("logprobs", false);
    int alternatives = body.integer("top_logprobs", 0, Requests.MAX_ALTERNATIVES, 0);
    if (alternatives > 0 && !reportsTokens)
      throw body.wrong("top_logprobs", "needs logprobs to be true");
    Options options =
        Requests.options(
            work,
            Requests.maxTokens(body, 1, Requests.UNSTATED),
            reportsTokens ? alternatives : -1);
    List<Message> messages =
        body.objects("messages").stream().map(ChatCompletions::message).toList();
    if (messages.isEmpty()) throw body.wrong("messages", "must hold at least one message");
    Fields last = body.objects("messages").getLast();
    var request =
        new ChatRequest(
            messages,
            Requests.openAiTools(body),
            Requests.schema(body, body.object("response_format")),
            Requests.variables(body),
            Requests.thinkingBudget(body),
            Requests.continues(
                body, messages, last.flag("prefix", false) || last.flag("partial", false)));
    work.start(work.prompt(request, options, false), options, Requests.answers(body));
    var writer = new ChatCompletions(work, reportsTokens);
    if (streams) writer.stream();
    else writer.choices.sendWhole("chat.completion", writer::whole);
  }

  static Message message(Fields message) {
    message.refuse("function_call", "audio", "images");
    String role = message.text("role");
    if (role.equals("tool"))
      return Content.result(message.text("tool_call_id", ""), message, "content");
    List<Message.Call> calls =
        message.objects("tool_calls").stream()
            .map(
                call ->
                    new Message.Call(
                        call.text("id", ""),
                        call.object("function").text("name"),
                        Requests.arguments(call.object("function"))))
            .toList();
    Message said = Content.of(Requests.role(message), message, "content");
    return new Message(
        said.role(),
        said.content(),
        message.get("reasoning") instanceof String other
            ? other
            : message.text("reasoning_content", ""),
        calls,
        "",
        said.pictures());
  }

  private Map<String, @Nullable Object> whole(int index) {
    Reply reply = work.replies().get(index);
    Message said = reply.message();
    Map<String, @Nullable Object> message =
        Json.object(
            "role",
            "assistant",
            "content",
            said.content().isEmpty() && !said.calls().isEmpty() ? null : said.content(),
            "refusal",
            null);
    if (!said.reasoning().isEmpty()) message.put("reasoning_content", said.reasoning());
    if (!said.calls().isEmpty())
      message.put(
          "tool_calls",
          said.calls().stream().map(call -> describe(call, call.arguments())).toList());
    return choice(index, "message", message, Choices.finishReason(reply));
  }

  private void stream() {
    for (int i = 0; i < work.replies().size(); i++)
      choices.sendChunk(
          CHUNK, choice(i, "delta", Json.object("role", "assistant", "content", ""), null));
    work.read(
        (index, reply, events) -> {
          for (Event event : events)
            choices.sendChunk(CHUNK, choice(index, "delta", delta(reply, event), null));
          if (reply.hasEnded())
            choices.sendChunk(CHUNK, choice(index, "delta", Map.of(), Choices.finishReason(reply)));
        });
    choices.endStream(CHUNK);
  }

  private static Map<String, ?> delta(Reply reply, Event event) {
    return switch (event) {
      case Event.Reasoning(String text) -> Map.of("reasoning_content", text);
      case Event.Content(String text) -> Map.of("content", text);
      case Event.Call(int index, _) -> {
        Map<String, @Nullable Object> call = describe(reply.call(index), "");
        call.put("index", index);
        yield Map.of("tool_calls", List.of(call));
      }
      case Event.Arguments(int index, String text) ->
          Map.of(
              "tool_calls",
              List.of(Json.object("index", index, "function", Map.of("arguments", text))));
    };
  }

  private static Map<String, @Nullable Object> describe(Message.Call call, String arguments) {
    return Json.object(
        "id",
        "call_" + call.id(),
        "type",
        "function",
        "function",
        Json.object("name", call.name(), "arguments", arguments));
  }

  private Map<String, @Nullable Object> choice(
      int index, String key, Object message, @Nullable String finishReason) {
    Object tokens =
        reportsTokens
            ? Json.object(
                "content",
                Choices.logProbabilities(work.model(), choices.newTokens(index)),
                "refusal",
                null)
            : null;
    return Json.object(
        "index", index, key, message, "logprobs", tokens, "finish_reason", finishReason);
  }
}
