package dev.adder.server;

import dev.adder.chat.Answer;
import dev.adder.chat.ChatRequest;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Reply;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Anthropic's /v1/messages. */
final class Messages implements Block.Writer {
  private final Work work;
  private boolean started;

  private Messages(Work work) {
    this.work = work;
  }

  static void count(Work work) {
    work.exchange.send(
        200,
        Map.of(
            "input_tokens",
            work.model().count(MessagesRequest.read(work.body), ChatRequest.today())));
  }

  static void answer(Work work) {
    Fields body = work.body;
    if (!body.has("max_tokens")) throw body.wrong("max_tokens", "is missing");
    boolean streams = body.flag("stream", false);
    Options options =
        Requests.options(body, Requests.maxTokens(body, "max_tokens", 0), "stop_sequences", -1);
    work.start(work.model().prompt(MessagesRequest.read(body), ChatRequest.today()), options, 1);
    var writer = new Messages(work);
    List<Block> blocks = Block.read(work, streams ? writer : null);
    if (!streams) {
      work.exchange.send(200, writer.message(blocks));
      return;
    }
    writer.send("message_delta", Json.object("delta", writer.stop(), "usage", writer.usage()));
    writer.send("message_stop", Json.object());
  }

  // The message starts with its first block, when it is known how much of the prompt was cached.
  @Override
  public void open(Block block) {
    if (!started) send("message_start", Json.object("message", message(List.of())));
    started = true;
    send(
        "content_block_start",
        Json.object("index", block.index(), "content_block", describe(block)));
  }

  @Override
  public void append(Block block, String text) {
    Object delta =
        switch (block.kind()) {
          case REASONING -> Json.object("type", "thinking_delta", "thinking", text);
          case TEXT -> Json.object("type", "text_delta", "text", text);
          case CALL -> Json.object("type", "input_json_delta", "partial_json", text);
        };
    send("content_block_delta", Json.object("index", block.index(), "delta", delta));
  }

  @Override
  public void close(Block block) {
    send("content_block_stop", Json.object("index", block.index()));
  }

  private static Object describe(Block block) {
    String text = block.text().toString();
    return switch (block.kind()) {
      case REASONING -> Json.object("type", "thinking", "thinking", text, "signature", "");
      case TEXT -> Json.object("type", "text", "text", text);
      case CALL ->
          Json.object(
              "type",
              "tool_use",
              "id",
              "toolu_" + block.call().id(),
              "name",
              block.call().name(),
              "input",
              new Message.Call("", "", text).parsedArguments());
    };
  }

  private Object message(List<Block> blocks) {
    Map<String, @Nullable Object> message =
        Json.object(
            "id",
            work.id("msg_"),
            "type",
            "message",
            "role",
            "assistant",
            "model",
            work.modelId(),
            "content",
            blocks.stream().map(Messages::describe).toList(),
            "stop_reason",
            null,
            "stop_sequence",
            null,
            "usage",
            usage());
    if (!blocks.isEmpty()) message.putAll(stop());
    return message;
  }

  private Map<String, @Nullable Object> stop() {
    Reply reply = work.replies().getFirst();
    Optional<String> sequence = reply.answer().stop();
    String reason =
        reply.isCutShort()
            ? "max_tokens"
            : sequence.isPresent()
                ? "stop_sequence"
                : reply.message().calls().isEmpty() ? "end_turn" : "tool_use";
    return Json.object("stop_reason", reason, "stop_sequence", sequence.orElse(null));
  }

  // Here, unlike in OpenAI's protocols, the input does not count what was cached.
  private Object usage() {
    Answer answer = work.replies().getFirst().answer();
    return Json.object(
        "input_tokens",
        answer.promptTokens() - answer.cachedTokens(),
        "cache_read_input_tokens",
        answer.cachedTokens(),
        "cache_creation_input_tokens",
        0,
        "output_tokens",
        answer.tokens().size());
  }

  private void send(String type, Map<String, @Nullable Object> fields) {
    Map<String, @Nullable Object> event = Json.object("type", type);
    event.putAll(fields);
    work.exchange.event(type, event);
  }
}
