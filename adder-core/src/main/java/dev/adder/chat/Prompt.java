package dev.adder.chat;

import dev.adder.engine.Spans;
import dev.adder.grammar.JsonRules;
import dev.adder.grammar.Rule;
import dev.adder.grammar.Rules;
import org.jspecify.annotations.Nullable;

/**
 * Tokens to answer, and what is known of the answer's form.
 *
 * @param isTurn whether the answer is a turn of a chat, which has markers and starts with no added
 *     space
 * @param thinking whether the tokens end inside a think block
 * @param isJson whether the answer must be JSON or a call, which a stop string would leave broken
 */
public record Prompt(
    int[] tokens,
    boolean isTurn,
    boolean thinking,
    Tools tools,
    ToolSyntax syntax,
    ThoughtSyntax thoughts,
    @Nullable Rule rule,
    boolean isJson,
    int thinkingBudget,
    Spans spans) {
  public static Prompt plain(int[] tokens, @Nullable Object schema) {
    return new Prompt(
        tokens,
        false,
        false,
        Tools.NONE,
        ToolSyntax.HERMES,
        ThoughtSyntax.TAGS,
        schema == null ? null : Rules.sequence(Rules.SPACE, JsonRules.of(schema)),
        schema != null,
        Integer.MAX_VALUE,
        Spans.NONE);
  }

  /** Returns the prompt with some tokens before its own. */
  public Prompt after(int[] earlier) {
    return new Prompt(
        Passage.joined(earlier, tokens),
        isTurn,
        thinking,
        tools,
        syntax,
        thoughts,
        rule,
        isJson,
        thinkingBudget,
        spans.shifted(earlier.length));
  }
}
