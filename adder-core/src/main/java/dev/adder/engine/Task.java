package dev.adder.engine;

import dev.adder.backend.Choice;
import dev.adder.grammar.Constraint;
import dev.adder.job.Sharing;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What to generate.
 *
 * @param seeded whether the caller chose the seed
 * @param alternatives how many of the likeliest tokens to report with each log probability, or -1
 *     to report none
 * @param suppressed the tokens that the model's makers never let it write
 */
public record Task(
    int[] prompt,
    int maxTokens,
    Set<Integer> endTokens,
    Choice choice,
    boolean seeded,
    Penalties penalties,
    @Nullable Constraint constraint,
    int alternatives,
    Set<Integer> suppressed,
    Sharing sharing,
    Spans spans) {
  /** Makes a task that wants only tokens. */
  static Task plain(int[] prompt, int maxTokens, Choice choice, Penalties penalties) {
    return new Task(
        prompt,
        maxTokens,
        Set.of(),
        choice,
        false,
        penalties,
        null,
        -1,
        Set.of(),
        Sharing.OPEN,
        Spans.NONE);
  }

  /** Says whether the caller may expect the same answer again. */
  boolean isRepeatable() {
    return seeded || choice.isGreedy();
  }

  static Task encoding(int[] tokens, Sharing sharing) {
    return new Task(
        tokens,
        0,
        Set.of(),
        new Choice(0, 0, 1, 0, 0),
        false,
        new Penalties(1, 0, 0, 0, Map.of()),
        null,
        -1,
        Set.of(),
        sharing,
        Spans.NONE);
  }
}
