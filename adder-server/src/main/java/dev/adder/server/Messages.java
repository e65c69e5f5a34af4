package dev.adder.server;

import dev.adder.chat.Answer;
import dev.adder.chat.ChatRequest;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Reply;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Anthropic's /v1/messages. */
final class Messages implements Block.Writer {
  private final Work work;
  // With no tokens wanted, one is drawn and dropped, so that the prompt is cached.
  private final boolean onlyCaches;
  private boolean started;

  private Messages(Work work, boolean onlyCaches) {
    this.work = work;
    this.onlyCaches = onlyCaches;
  }

  static void count(Work work) {
    work.exchange.send(
        200,
        Map.of(
            "input_tokens",
            work.model().count(work.withPreset(MessagesRequest.read(work)), ChatRequest.today())));
  }

  static void answer(Work work) {
    Fields body = work.body;
    if (!body.has("max_tokens")) throw body.wrong("max_tokens", "is missing");
    boolean streams = body.flag("stream", false);
    int most = Requests.maxTokens(body, 0, 0);
    Options options = Requests.options(work, Math.max(1, most), -1);
    work.start(work.prompt(MessagesRequest.read(work), options, false), options, 1);
    var writer = new Messages(work, most == 0);
    if (streams) work.exchange.onSilence(writer::ping);
    List<Block> blocks = Block.read(work, streams && most > 0 ? writer : null);
    if (!streams) {
      Map<String, @Nullable Object> message = writer.message(most == 0 ? List.of() : blocks);
      message.putAll(writer.stop());
      work.exchange.send(200, message);
      return;
    }
    writer.start();
    writer.send("message_delta", Json.object("delta", writer.stop(), "usage", writer.usage()));
    writer.send("message_stop", Json.object());
  }

  private void ping() {
    start();
    send("ping", Json.object());
  }

  // If it can, the message starts with its first block, when it is known how much of the prompt was
  // cached. The last event has that too.
  private void start() {
    if (!started) send("message_start", Json.object("message", message(List.of())));
    started = true;
  }

  @Override
  public void open(Block block) {
    start();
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

  private Map<String, @Nullable Object> message(List<Block> blocks) {
    return Json.object(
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
  }

  private Map<String, @Nullable Object> stop() {
    Reply reply = work.replies().getFirst();
    String sequence = onlyCaches ? null : reply.answer().stop().orElse(null);
    return Json.object(
        "stop_reason",
        sequence == null ? reason(reply) : "stop_sequence",
        "stop_sequence",
        sequence);
  }

  private String reason(Reply reply) {
    if (reply.answer().end().equals(Optional.of(JobOutput.End.CONTEXT_FULL)))
      return "model_context_window_exceeded";
    if (onlyCaches || reply.isCutShort()) return "max_tokens";
    return reply.message().calls().isEmpty() ? "end_turn" : "tool_use";
  }

  // Here, unlike in OpenAI's protocols, the input does not count what was cached.
  private Object usage() {
    Answer answer = work.replies().getFirst().answer();
    int cached = answer.tokens().isEmpty() && answer.end().isEmpty() ? 0 : answer.cachedTokens();
    return Json.object(
        "input_tokens",
        answer.promptTokens() - cached,
        "cache_read_input_tokens",
        cached,
        "cache_creation_input_tokens",
        0,
        "output_tokens",
        onlyCaches ? 0 : answer.tokens().size());
  }

  private void send(String type, Map<String, @Nullable Object> fields) {
    Map<String, @Nullable Object> event = Json.object("type", type);
    event.putAll(fields);
    work.exchange.event(type, event);
  }
}
