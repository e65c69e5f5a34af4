package dev.adder.engine;

import dev.adder.Chat;
import dev.adder.Sampling;
import dev.adder.template.Template;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A chat: its turns, and the sequence that holds what has been computed of them. */
public final class Conversation implements Chat {
  private record Turn(String message, Answer answer) {}

  private final TextModel model;
  private final Template template;
  private final @Nullable String system;
  private final Sequence sequence = new Sequence();
  private final List<Turn> turns = new ArrayList<>();
  // Templates that print the time would otherwise change the prompt's start at every turn.
  private final LocalDateTime started = LocalDateTime.now(ZoneId.systemDefault());
  private volatile @Nullable Answer latest;

  Conversation(TextModel model, Template template, @Nullable String system) {
    this.model = model;
    this.template = template;
    this.system = system;
  }

  /** Adds a turn, whose answer is computed as it is read. A message that fails changes nothing. */
  public Answer say(String message, Sampling sampling) {
    cancel();
    int context = model.engine().context();
    int[] prompt = prompt(turns, message);
    int dropped = 0;
    // Dropping down to half means that the rest is computed again now and then, not at every turn.
    boolean full = prompt.length > context - Math.min(sampling.maxTokens(), context / 8);
    while (full && prompt.length > context / 2 && dropped < turns.size())
      prompt = prompt(turns.subList(++dropped, turns.size()), message);
    var answer = model.answer(sequence, prompt, sampling, true);
    if (dropped > 0)
      model.notice(
          "The context is full, so the oldest %s forgotten.",
          dropped == 1 ? "turn is" : dropped + " turns are");
    turns.subList(0, dropped).clear();
    turns.add(new Turn(message, answer));
    latest = answer;
    return answer;
  }

  @Override
  public Stream<String> stream(String message, Sampling sampling) {
    return say(message, sampling).pieces();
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

  private int[] prompt(List<Turn> earlier, String message) {
    var messages = new ArrayList<Map<String, Object>>();
    if (system != null) messages.add(message("system", system));
    for (Turn turn : earlier) {
      messages.add(message("user", turn.message));
      messages.add(message("assistant", turn.answer.text()));
    }
    messages.add(message("user", message));
    Map<String, @Nullable Object> variables = TextModel.templateVariables(model.profile());
    variables.put("messages", messages);
    variables.put("add_generation_prompt", true);
    model.checkPlausible(message.length());
    return model.encode(template.render(variables, started), false);
  }

  private static Map<String, Object> message(String role, String content) {
    var message = new LinkedHashMap<String, Object>();
    message.put("role", role);
    message.put("content", content);
    return message;
  }
}
