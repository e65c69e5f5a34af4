package dev.adder.chat;

import dev.adder.Image;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.Tool;
import dev.adder.ToolCall;
import dev.adder.grammar.JsonRules;
import dev.adder.io.Json;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import dev.adder.typed.RecordSchema;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** A request of the public API. */
public final class Question implements Request {
  public static final Question EMPTY = new Question();

  /** Messages as a chain from the last, so that adding one copies none. */
  private static final class History {
    final Message last;
    final @Nullable History earlier;

    History(Message last, @Nullable History earlier) {
      this.last = last;
      this.earlier = earlier;
    }
  }

  private @Nullable String plain;
  private @Nullable History history;
  private Sampling sampling = Sampling.defaults();
  private List<Action> tools = List.of();
  private boolean callRequired;
  private @Nullable Object schema;
  private Map<String, ?> variables = Map.of();

  private Question() {}

  public static Request continuing(String text) {
    return EMPTY.change(copy -> copy.plain = Objects.requireNonNull(text));
  }

  @Override
  public Request plusSystem(String text) {
    return plus(Message.of("system", text));
  }

  @Override
  public Request plusUser(String text) {
    return plus(Message.of("user", text));
  }

  @Override
  public Request plusUser(String text, Image... images) {
    return plus(Message.of("user", text).after(List.of(images)));
  }

  @Override
  public Request plusAssistant(String text, String reasoning, List<ToolCall> calls) {
    return plus(
        new Message(
            "assistant",
            text,
            reasoning,
            calls.stream()
                .map(call -> new Message.Call(call.id(), call.name(), call.arguments()))
                .toList(),
            ""));
  }

  @Override
  public Request plusResult(String callId, String result) {
    return plus(Message.result(callId, result));
  }

  @Override
  public Request plusResult(String callId, String result, Image... images) {
    return plus(Message.result(callId, result).after(List.of(images)));
  }

  @Override
  public Request withSampling(Sampling chosen) {
    return change(copy -> copy.sampling = chosen);
  }

  @Override
  public Request withTools(List<Tool> offered) {
    return change(copy -> copy.tools = Action.all(offered));
  }

  @Override
  public Request withCallRequired(boolean required) {
    return change(copy -> copy.callRequired = required);
  }

  @Override
  public Request withSchema(String json) {
    Object parsed = Json.parse(json, "The schema", Status.INVALID_ARGUMENT);
    // A fault in the schema shows here, once, and not in each answer of a batch.
    JsonRules.of(Objects.requireNonNullElse(parsed, json));
    return change(copy -> copy.schema = parsed);
  }

  @Override
  public Request withSchema(Class<? extends Record> type) {
    return change(copy -> copy.schema = RecordSchema.of(type));
  }

  @Override
  public Request withThinking(boolean wanted) {
    return change(copy -> copy.variables = Map.of("enable_thinking", wanted));
  }

  Answer start(TextModel model) {
    if (plain != null) return model.continuation(Text.foreign(plain), sampling, schema);
    return model.answer(model.prompt(asChat(), ChatRequest.today()), Options.of(sampling), null);
  }

  int count(TextModel model) {
    return plain != null
        ? model.count(Text.foreign(plain), Tokenizer.Frame.WHOLE)
        : model.count(asChat(), ChatRequest.today());
  }

  private ChatRequest asChat() {
    var messages = new ArrayList<Message>();
    for (History at = history; at != null; at = at.earlier) messages.add(at.last);
    return new ChatRequest(
        messages.reversed(),
        Action.offer(tools, callRequired),
        schema,
        variables,
        Integer.MAX_VALUE,
        false);
  }

  private Request plus(Message message) {
    Objects.requireNonNull(message.content(), "text");
    return change(copy -> copy.history = new History(message, history));
  }

  private Request change(Consumer<Question> edit) {
    var copy = new Question();
    copy.plain = plain;
    copy.history = history;
    copy.sampling = sampling;
    copy.tools = tools;
    copy.callRequired = callRequired;
    copy.schema = schema;
    copy.variables = variables;
    edit.accept(copy);
    if (copy.plain != null && !(copy.history == null && copy.tools.isEmpty()))
      throw Status.INVALID_ARGUMENT.error(
          "A request that continues plain text takes no messages or tools. Start from"
              + " Request.empty().");
    return copy;
  }
}
