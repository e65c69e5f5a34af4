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
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** OpenAI's /v1/responses. */
final class Responses implements Block.Writer {
  private final Work work;
  private final boolean reportsTokens;
  private final Choices tokens;
  private final ResponseTools tools;
  private int sequence;

  private Responses(Work work, boolean reportsTokens, ResponseTools tools) {
    this.tools = tools;
    this.work = work;
    this.reportsTokens = reportsTokens;
    tokens = new Choices(work, "", 1);
  }

  static void answer(Work work, ResponseStore store) {
    Fields body = work.body;
    body.refuse("conversation", "prompt", "background", "moderation");
    boolean streams = body.flag("stream", false);
    int alternatives = body.integer("top_logprobs", 0, Requests.MAX_ALTERNATIVES, 0);
    boolean reportsTokens =
        alternatives > 0 || body.texts("include").contains("message.output_text.logprobs");
    Options options =
        Requests.options(
            work,
            Requests.maxTokens(body, 1, Requests.UNSTATED),
            reportsTokens ? alternatives : -1);
    List<Fields> items = ResponseInput.items(work, store);
    List<Message> messages = ResponseInput.messages(body, items);
    var tools = new ResponseTools(work);
    var request =
        new ChatRequest(
            messages,
            tools.chosen(),
            Requests.schema(
                body,
                body.has("response_format")
                    ? body.object("response_format")
                    : body.object("text").object("format")),
            Requests.variables(body),
            Requests.thinkingBudget(body),
            Requests.continues(body, messages, false));
    String truncation = body.text("truncation", "disabled");
    if (!truncation.matches("disabled|auto")) throw body.unsupportedValue("truncation");
    work.start(work.prompt(request, options, truncation.equals("auto")), options, 1);
    var writer = new Responses(work, reportsTokens, tools);
    for (String type : streams ? List.of("created", "in_progress") : List.<String>of())
      writer.send(type, Json.object("response", writer.response(List.of())));
    Map<String, @Nullable Object> response =
        writer.response(Block.read(work, streams ? writer : null));
    if (options.sharing().storable())
      store.put(
          work.apiKey,
          work.id("resp_"),
          Stream.concat(items.stream(), Fields.of("", response).objects("output").stream())
              .<Map<?, ?>>map(Fields::values)
              .toList());
    if (streams)
      writer.send(String.valueOf(response.get("status")), Json.object("response", response));
    else work.exchange.send(200, response);
  }

  @Override
  public void open(Block block) {
    send(
        "output_item.added",
        Json.object("output_index", block.index(), "item", item(block, "in_progress")));
    if (block.kind() != Block.Kind.CALL)
      sendAbout(block, "content_part.added", Json.object("part", part(block)));
  }

  @Override
  public void append(Block block, String text) {
    // A custom tool's input is known only once the JSON around it is whole.
    if (isCustom(block)) return;
    sendAbout(
        block,
        stem(block) + ".delta",
        Json.object("delta", text, "logprobs", logProbabilities(tokens.newTokens(0))));
  }

  @Override
  public void close(Block block) {
    boolean isCall = block.kind() == Block.Kind.CALL;
    if (isCustom(block))
      sendAbout(block, stem(block) + ".delta", Json.object("delta", input(block)));
    sendAbout(
        block,
        stem(block) + ".done",
        isCustom(block)
            ? Json.object("input", input(block))
            : isCall
                ? Json.object("name", tools.of(block.call()).name(), "arguments", block.text())
                : Json.object("text", block.text(), "logprobs", logProbabilities(block)));
    if (!isCall) sendAbout(block, "content_part.done", Json.object("part", part(block)));
    send(
        "output_item.done",
        Json.object(
            "output_index",
            block.index(),
            "item",
            item(block, reply().isCutShort() ? "incomplete" : "completed")));
  }

  private Reply reply() {
    return work.replies().getFirst();
  }

  private boolean isCustom(Block block) {
    return block.kind() == Block.Kind.CALL && tools.of(block.call()).isCustom();
  }

  private static String input(Block block) {
    return new Message.Call("", "", block.text().toString()).parsedArguments().get("input")
            instanceof String text
        ? text
        : "";
  }

  private Object call(Block block, String status) {
    ResponseTools.Declared tool = tools.of(block.call());
    Map<String, @Nullable Object> item =
        Json.object(
            "id",
            id(block),
            "type",
            tool.isCustom() ? "custom_tool_call" : "function_call",
            "call_id",
            "call_" + block.call().id(),
            "name",
            tool.name(),
            tool.isCustom() ? "input" : "arguments",
            tool.isCustom() ? input(block) : block.text().toString(),
            "status",
            status);
    if (!tool.namespace().isEmpty()) item.put("namespace", tool.namespace());
    return item;
  }

  private String stem(Block block) {
    return switch (block.kind()) {
      case REASONING -> "reasoning_text";
      case TEXT -> "output_text";
      case CALL -> isCustom(block) ? "custom_tool_call_input" : "function_call_arguments";
    };
  }

  private String id(Block block) {
    return work.id(
            switch (block.kind()) {
              case REASONING -> "rs_";
              case TEXT -> "msg_";
              case CALL -> isCustom(block) ? "ctc_" : "fc_";
            })
        + block.index();
  }

  private List<?> logProbabilities(List<JobOutput.Token> some) {
    return reportsTokens ? Choices.logProbabilities(work.model(), some) : List.of();
  }

  private List<?> logProbabilities(Block block) {
    List<JobOutput.Token> all = reply().answer().tokens();
    return block.kind() != Block.Kind.TEXT || block.text().isEmpty()
        ? List.of()
        : logProbabilities(all.subList(reply().reasoningTokens(), all.size()));
  }

  private Object part(Block block) {
    Map<String, @Nullable Object> part =
        Json.object("type", stem(block), "text", block.text().toString());
    if (block.kind() == Block.Kind.TEXT)
      part.putAll(Json.object("annotations", List.of(), "logprobs", logProbabilities(block)));
    return part;
  }

  private Object item(Block block, String status) {
    List<Object> content = status.equals("in_progress") ? List.of() : List.of(part(block));
    return switch (block.kind()) {
      case REASONING ->
          Json.object(
              "id",
              id(block),
              "type",
              "reasoning",
              "summary",
              List.of(),
              "content",
              content,
              "status",
              status);
      case TEXT ->
          Json.object(
              "id",
              id(block),
              "type",
              "message",
              "role",
              "assistant",
              "content",
              content,
              "status",
              status);
      case CALL -> call(block, status);
    };
  }

  private Map<String, @Nullable Object> response(List<Block> blocks) {
    Answer answer = reply().answer();
    String status =
        blocks.isEmpty() ? "in_progress" : reply().isCutShort() ? "incomplete" : "completed";
    Object usage =
        Json.object(
            "input_tokens",
            answer.promptTokens(),
            "input_tokens_details",
            Json.object("cached_tokens", answer.cachedTokens(), "cache_write_tokens", 0),
            "output_tokens",
            answer.tokens().size(),
            "output_tokens_details",
            Map.of("reasoning_tokens", reply().reasoningTokens()),
            "total_tokens",
            answer.promptTokens() + answer.tokens().size());
    Map<String, @Nullable Object> response =
        Json.object(
            "id",
            work.id("resp_"),
            "object",
            "response",
            "created_at",
            work.created,
            "status",
            status,
            "error",
            null,
            "incomplete_details",
            status.equals("incomplete") ? Map.of("reason", "max_output_tokens") : null,
            "model",
            work.modelId(),
            "output",
            blocks.stream()
                .map(
                    block -> item(block, block.index() == blocks.size() - 1 ? status : "completed"))
                .toList(),
            "usage",
            blocks.isEmpty() ? null : usage,
            "store",
            work.sharing().storable());
    // The protocol repeats the request's options.
    Json.object(
            "instructions",
            null,
            "max_output_tokens",
            null,
            "metadata",
            Map.of(),
            "parallel_tool_calls",
            true,
            "previous_response_id",
            null,
            "temperature",
            null,
            "text",
            Map.of("format", Map.of("type", "text")),
            "tool_choice",
            "auto",
            "tools",
            List.of(),
            "top_p",
            null,
            "truncation",
            "disabled")
        .forEach(
            (key, fallback) ->
                response.put(key, work.body.has(key) ? work.body.get(key) : fallback));
    return response;
  }

  private void sendAbout(Block block, String type, Map<String, @Nullable Object> fields) {
    fields.putAll(Json.object("item_id", id(block), "output_index", block.index()));
    if (block.kind() != Block.Kind.CALL) fields.put("content_index", 0);
    send(type, fields);
  }

  private void send(String type, Map<String, @Nullable Object> fields) {
    Map<String, @Nullable Object> event =
        Json.object("type", "response." + type, "sequence_number", sequence++);
    event.putAll(fields);
    work.exchange.event("response." + type, event);
  }
}
