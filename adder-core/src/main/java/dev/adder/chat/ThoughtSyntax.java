package dev.adder.chat;

import dev.adder.grammar.Prose;
import dev.adder.grammar.Rule;
import dev.adder.grammar.Rules;
import dev.adder.text.Respelling;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.Stream;

/** The ways in which models mark their reasoning. An answer's text has them all as think tags. */
public enum ThoughtSyntax {
  TAGS("<think>", "</think>", "", ""),
  GEMMA("<|channel>thought", "<channel|>", "", ""),
  MISTRAL("[THINK]", "[/THINK]", "", ""),
  COHERE("<|START_THINKING|>", "<|END_THINKING|>", "", ""),
  /** gpt-oss: reasoning and content are messages of their own. */
  HARMONY(
      "<|channel|>analysis<|message|>",
      "<|end|>",
      "<|start|>assistant",
      "<|channel|>final<|message|>");

  final String opening;
  final String closing;
  private final String afterClosing;
  final String beforeContent;

  ThoughtSyntax(String opening, String closing, String afterClosing, String beforeContent) {
    this.opening = opening;
    this.closing = closing;
    this.afterClosing = afterClosing;
    this.beforeContent = beforeContent;
  }

  static ThoughtSyntax of(String template) {
    return template.contains(HARMONY.beforeContent)
        ? HARMONY
        : Stream.of(GEMMA, MISTRAL, COHERE)
            .filter(each -> template.contains(each.closing))
            .findFirst()
            .orElse(TAGS);
  }

  /** Returns the rule for the rest of a thought, and then for what follows it. */
  Rule thought(Rule then) {
    return Prose.until(
        closing, afterClosing.isEmpty() ? then : Rules.sequence(Rules.text(afterClosing), then));
  }

  Respelling asTags() {
    var tags = new HashMap<String, String>();
    if (this != TAGS)
      tags.putAll(Map.of(opening, TAGS.opening, closing + afterClosing, TAGS.closing));
    if (!beforeContent.isEmpty()) tags.put(beforeContent, "");
    if (this == COHERE) tags.putAll(Map.of("<|START_RESPONSE|>", "", "<|END_RESPONSE|>", ""));
    return new Respelling(tags);
  }

  /** Takes think tags out of an earlier answer, for a template that does not know them. */
  Message apart(Message message) {
    String text = message.content().stripLeading();
    int end = text.indexOf(TAGS.closing);
    boolean opens = text.startsWith(TAGS.opening);
    if (this == TAGS || !message.role().equals("assistant") || !opens) return message;
    return new Message(
        message.role(),
        end < 0 ? "" : text.substring(end + TAGS.closing.length()).stripLeading(),
        text.substring(TAGS.opening.length(), end < 0 ? text.length() : end).strip(),
        message.calls(),
        message.callId());
  }
}
