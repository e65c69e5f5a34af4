package dev.adder.chat;

import dev.adder.Chat;
import dev.adder.Sampling;
import dev.adder.engine.Sequence;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A chat: its turns, and the sequence that holds what has been computed of them. */
public final class Conversation implements Chat {
  private record Turn(String message, Supplier<String> answer) {}

  private final TextModel model;
  private final Sequence sequence = new Sequence();
  private final List<Turn> turns = new ArrayList<>();
  private @Nullable String system;
  // Templates that print the time would otherwise change the prompt's start at every turn.
  private LocalDateTime started = LocalDateTime.now(ZoneId.systemDefault());
  private volatile @Nullable Answer latest;

  Conversation(TextModel model, @Nullable String system) {
    this.model = model;
    this.system = system;
  }

  /**
   * Adds a turn, whose answer follows a JSON Schema if there is one. A message that fails changes
   * nothing.
   */
  public Answer say(String message, Sampling sampling, @Nullable Object schema) {
    cancel();
    int context = model.engine().context();
    Prompt prompt = prompt(turns, message, schema);
    int dropped = 0;
    // Dropping down to half means that the rest is computed again now and then, not at every turn.
    boolean full = prompt.tokens().length > context - Math.min(sampling.maxTokens(), context / 8);
    while (full && prompt.tokens().length > context / 2 && dropped < turns.size())
      prompt = prompt(turns.subList(++dropped, turns.size()), message, schema);
    Answer answer = model.answer(prompt, Options.of(sampling), sequence);
    if (dropped > 0)
      model.notice(
          "The context is full, so the oldest %s forgotten.",
          dropped == 1 ? "turn is" : dropped + " turns are");
    turns.subList(0, dropped).clear();
    turns.add(new Turn(message, answer::text));
    latest = answer;
    return answer;
  }

  @Override
  public Stream<String> stream(String message, Sampling sampling) {
    return say(message, sampling, null).pieces();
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

  /** Takes up the chat in a file. A system message that this one was given replaces the file's. */
  public void resume(Path file) {
    SessionFile.read(
        file,
        (saved, computed) -> {
          if (system == null) system = saved.system();
          started = saved.started();
          saved.turns().forEach(turn -> turns.add(new Turn(turn.message(), turn::answer)));
          model.engine().restore(sequence, computed);
        });
  }

  public void save(Path file) {
    cancel();
    var saved =
        new SessionFile(
            system,
            started,
            turns.stream()
                .map(turn -> new SessionFile.Turn(turn.message, turn.answer.get()))
                .toList());
    saved.write(file, out -> model.engine().save(sequence, out));
  }

  private Prompt prompt(List<Turn> earlier, String message, @Nullable Object schema) {
    var messages = new ArrayList<Message>();
    if (system != null) messages.add(Message.of("system", system));
    for (Turn turn : earlier) {
      messages.add(Message.of("user", turn.message));
      messages.add(Message.of("assistant", turn.answer.get()));
    }
    messages.add(Message.of("user", message));
    model.checkPlausible(message.length());
    return model.prompt(ChatRequest.of(messages, schema), started);
  }
}
