package dev.adder.chat;

import dev.adder.picture.Picture;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A conversation to be answered.
 *
 * @param schema a JSON Schema for the answer, or null
 * @param variables more for the template, such as {@code enable_thinking}
 * @param thinkingBudget after how many tokens reasoning is brought to an end
 * @param continues whether the last message is the assistant's own, for it to carry on
 */
public record ChatRequest(
    List<Message> messages,
    Tools tools,
    @Nullable Object schema,
    Map<String, ?> variables,
    int thinkingBudget,
    boolean continues) {
  public ChatRequest withMessages(List<Message> others) {
    return new ChatRequest(others, tools, schema, variables, thinkingBudget, continues);
  }

  List<Picture> pictures() {
    return messages.stream()
        .flatMap(message -> message.pictures().stream())
        .map(each -> Picture.of(each.image()))
        .toList();
  }

  /** Returns the time for templates, which stands still for a day so that prompts start alike. */
  public static LocalDateTime today() {
    return LocalDate.now(ZoneId.systemDefault()).atStartOfDay();
  }
}
