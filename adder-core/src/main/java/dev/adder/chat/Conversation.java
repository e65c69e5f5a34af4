package dev.adder.chat;

import dev.adder.Chat;
import dev.adder.Image;
import dev.adder.Sampling;
import dev.adder.engine.Sequence;
import dev.adder.typed.RecordSchema;
import java.io.DataInputStream;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A chat: its turns, and the sequence that holds what has been computed of them. */
public final class Conversation implements Chat {
  /** A message, the calls and results that it led to, and the answer. */
  private record Turn(Message message, List<Message> exchanges, Supplier<String> answer) {
    SessionFile.Turn saved() {
      return new SessionFile.Turn(message, answer.get());
    }
  }

  private final TextModel model;
  private final Sequence sequence = new Sequence();
  private final List<Turn> turns = new ArrayList<>();
  private @Nullable String system;
  // Templates that print the time would otherwise change the prompt's start at every turn.
  private LocalDateTime started = LocalDateTime.now(ZoneId.systemDefault());
  private volatile @Nullable Answer latest;
  private List<Action> tools = List.of();
  private Consumer<SessionFile.Turn> forgotten = _ -> {};

  Conversation(TextModel model, @Nullable String system) {
    this.model = model;
    this.system = system;
  }

  /**
   * Adds a turn, whose answer follows a JSON Schema if there is one. A message that fails changes
   * nothing.
   */
  public Answer say(String message, Sampling sampling, @Nullable Object schema, Image... images) {
    return round(question(message, images), List.of(), Tools.NONE, sampling, schema);
  }

  @Override
  public Stream<String> stream(String message, Sampling sampling) {
    return stream(message, sampling, new Image[0]);
  }

  @Override
  public Stream<String> stream(String message, Sampling sampling, Image... images) {
    return tools.isEmpty()
        ? say(message, sampling, null, images).pieces()
        : loop(question(message, images), sampling, null).stream();
  }

  @Override
  public <T extends Record> T ask(String message, Class<T> type, Sampling sampling) {
    return ask(message, type, sampling, new Image[0]);
  }

  @Override
  public <T extends Record> T ask(
      String message, Class<T> type, Sampling sampling, Image... images) {
    return loop(question(message, images), sampling, RecordSchema.of(type)).last().as(type);
  }

  @Override
  public Chat use(dev.adder.Tool... offered) {
    List<Action> actions = Action.all(List.of(offered));
    actions.forEach(Action::requireBody);
    tools = actions;
    return this;
  }

  private static Message question(String text, Image... images) {
    return Message.of("user", text).after(List.of(images));
  }

  private ToolLoop loop(Message message, Sampling sampling, @Nullable Object schema) {
    return new ToolLoop(
        tools,
        (exchanges, offered) -> round(message, exchanges, offered, sampling, schema),
        notice -> model.notice("%s", notice));
  }

  /** Adds a turn, or with exchanges carries the last one on. */
  private Answer round(
      Message message,
      List<Message> exchanges,
      Tools offered,
      Sampling sampling,
      @Nullable Object schema) {
    cancel();
    model.checkPlausible(message.content().length());
    int context = model.engine().context();
    int earlier = exchanges.isEmpty() ? turns.size() : turns.size() - 1;
    IntFunction<Prompt> without =
        oldest -> {
          List<Message> messages = messages(turns.subList(oldest, earlier), message, exchanges);
          return model.prompt(
              new ChatRequest(messages, offered, schema, Map.of(), Integer.MAX_VALUE, false),
              started);
        };
    Optional<Prompt> whole =
        TextModel.fitting(
            context - Math.min(sampling.maxTokens(), context / 8), () -> without.apply(0));
    // Dropping down to half means that the rest is computed again now and then, not at every turn.
    int dropped = whole.isPresent() ? 0 : TextModel.fewestDropped(earlier, context / 2, without);
    Prompt prompt = whole.orElseGet(() -> without.apply(dropped));

    Answer answer = model.answer(prompt, Options.of(sampling), sequence);
    if (dropped > 0)
      model.notice(
          "The context is full, so the oldest %s forgotten.",
          dropped == 1 ? "turn is" : dropped + " turns are");
    if (!exchanges.isEmpty()) turns.removeLast();
    forget(dropped);
    turns.add(new Turn(message, exchanges, answer::text));
    latest = answer;
    return answer;
  }

  @Override
  public void cancel() {
    Answer answer = latest;
    if (answer != null) answer.cancel();
  }

  @Override
  public void close() {
    cancel();
    model.engine().release(sequence);
  }

  /** Starts again, with the same system message. */
  public void clear() {
    close();
    forget(turns.size());
  }

  private void forget(int oldest) {
    turns.subList(0, oldest).forEach(turn -> forgotten.accept(turn.saved()));
    turns.subList(0, oldest).clear();
  }

  /** Hands over each turn that leaves the context from now on. */
  void onForgetting(Consumer<SessionFile.Turn> receiver) {
    forgotten = receiver;
  }

  /** Takes up a saved chat. A system message that this one was given replaces the saved one. */
  void resume(SessionFile saved, int firstTurn, DataInputStream computed) {
    if (system == null) system = saved.system();
    started = saved.started();
    saved.turns().stream()
        .skip(firstTurn)
        .forEach(turn -> turns.add(new Turn(turn.message(), List.of(), turn::answer)));
    model.engine().restore(sequence, computed);
  }

  /**
   * Writes the chat after some turns that have left the context, of which the first were cleared.
   */
  void save(Path file, List<SessionFile.Turn> earlier, int cleared) {
    cancel();
    List<SessionFile.Turn> all =
        Stream.concat(earlier.stream(), turns.stream().map(Turn::saved)).toList();
    new SessionFile(system, started, all, cleared, earlier.size(), model.context())
        .write(file, out -> model.engine().save(sequence, out));
  }

  private List<Message> messages(List<Turn> earlier, Message message, List<Message> exchanges) {
    var messages = new ArrayList<Message>();
    if (system != null) messages.add(Message.of("system", system));
    for (Turn turn : earlier) {
      messages.add(turn.message);
      messages.addAll(turn.exchanges);
      messages.add(Message.of("assistant", turn.answer.get()));
    }
    messages.add(message);
    messages.addAll(exchanges);
    return messages;
  }
}
