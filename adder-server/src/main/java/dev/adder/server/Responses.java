package dev.adder.server;

import dev.adder.chat.Answer;
import dev.adder.chat.ChatRequest;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import dev.adder.chat.Reply;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** OpenAI's /v1/responses. Nothing is stored, so each request brings its whole conversation. */
final class Responses implements Block.Writer {
  private final Work work;
  private final boolean reportsTokens;
  private final Choices tokens;
  private int sequence;

  private Responses(Work work, boolean reportsTokens) {
    this.work = work;
    this.reportsTokens = reportsTokens;
    tokens = new Choices(work, "", 1);
  }

  static void answer(Work work) {
    Fields body = work.body;
    body.refuse("previous_response_id", "conversation", "prompt", "background", "moderation");
    boolean streams = body.flag("stream", false);
    int alternatives = body.integer("top_logprobs", 0, Requests.MAX_ALTERNATIVES, 0);
    boolean reportsTokens =
        alternatives > 0 || body.texts("include").contains("message.output_text.logprobs");
    Options options =
        Requests.options(
            work,
            Requests.maxTokens(body, 1, Integer.MAX_VALUE),
            reportsTokens ? alternatives : -1);
    List<Message> messages = messages(body);
    var request =
        new ChatRequest(
            messages,
            Requests.openAiTools(body),
            Requests.schema(
                body,
                body.has("response_format")
                    ? body.object("response_format")
                    : body.object("text").object("format")),
            Requests.variables(body),
            Requests.thinkingBudget(body),
            Requests.continues(body, messages, false));
    work.start(
        switch (body.text("truncation", "disabled")) {
          case "disabled" -> work.model().prompt(request, ChatRequest.today());
          case "auto" -> truncated(work.model(), request, options.sampling().maxTokens());
          default -> throw body.unsupportedValue("truncation");
        },
        options,
        1);
    var writer = new Responses(work, reportsTokens);
    for (String type : streams ? List.of("created", "in_progress") : List.<String>of())
      writer.send(type, Json.object("response", writer.response(List.of())));
    Map<String, @Nullable Object> response =
        writer.response(Block.read(work, streams ? writer : null));
    if (streams)
      writer.send(String.valueOf(response.get("status")), Json.object("response", response));
    else work.exchange.send(200, response);
  }

  // Drops whole turns from the start, so that no result is left without its call.
  private static Prompt truncated(TextModel model, ChatRequest request, int maxTokens) {
    List<Message> all = request.messages();
    int[] turns =
        IntStream.range(0, all.size())
            .filter(i -> i == 0 || all.get(i).role().equals("user"))
            .toArray();
    IntFunction<Prompt> without =
        dropped ->
            model.prompt(
                request.withMessages(
                    IntStream.range(0, all.size())
                        .filter(i -> i >= turns[dropped] || all.get(i).role().equals("system"))
                        .mapToObj(all::get)
                        .toList()),
                ChatRequest.today());
    int room = model.context() - Math.min(maxTokens, model.context() / 8);
    return TextModel.fitting(room, () -> without.apply(0))
        .orElseGet(() -> without.apply(TextModel.fewestDropped(turns.length - 1, room, without)));
  }

  private static List<Message> messages(Fields body) {
    var messages = new ArrayList<Message>();
    if (!body.text("instructions", "").isEmpty())
      messages.add(Message.of("system", body.text("instructions")));
    if (body.get("input") instanceof String text) messages.add(Message.of("user", text));
    else if (body.list("input").isEmpty())
      throw body.wrong("input", "must be a string or hold at least one item");
    else body.objects("input").forEach(item -> messages.add(message(item)));
    return messages;
  }

  private static Message message(Fields item) {
    return switch (item.text("type", "message")) {
      case "message" -> Message.of(Requests.role(item), item.content("content"));
      case "reasoning" ->
          new Message(
              "assistant",
              "",
              item.content(item.has("content") ? "content" : "summary"),
              List.of(),
              "");
      case "function_call" ->
          new Message(
              "assistant",
              "",
              "",
              List.of(
                  new Message.Call(
                      item.text("call_id"), item.text("name"), Requests.arguments(item))),
              "");
      case "function_call_output" -> Message.result(item.text("call_id"), item.content("output"));
      default -> throw item.unsupportedValue("type");
    };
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
    sendAbout(
        block,
        stem(block) + ".delta",
        Json.object("delta", text, "logprobs", logProbabilities(tokens.newTokens(0))));
  }

  @Override
  public void close(Block block) {
    boolean isCall = block.kind() == Block.Kind.CALL;
    sendAbout(
        block,
        stem(block) + ".done",
        isCall
            ? Json.object("name", block.call().name(), "arguments", block.text())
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

  private static String stem(Block block) {
    return switch (block.kind()) {
      case REASONING -> "reasoning_text";
      case TEXT -> "output_text";
      case CALL -> "function_call_arguments";
    };
  }

  private String id(Block block) {
    return work.id(
            switch (block.kind()) {
              case REASONING -> "rs_";
              case TEXT -> "msg_";
              case CALL -> "fc_";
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
    Map<String, @Nullable Object> part = Json.object("type", stem(block), "text", block.text());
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
      case CALL ->
          Json.object(
              "id",
              id(block),
              "type",
              "function_call",
              "call_id",
              "call_" + block.call().id(),
              "name",
              block.call().name(),
              "arguments",
              block.text(),
              "status",
              status);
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
            false);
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
