package dev.adder.engine;

import dev.adder.backend.Adjustments;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/**
 * Lowers the logits of tokens that have occurred. The repeat penalty covers the prompt too, as in
 * transformers; the other two cover the answer alone, as in OpenAI's protocol. The bias is added to
 * its tokens whether or not they have.
 *
 * @param window how many of the latest tokens count
 */
public record Penalties(
    float repeat,
    float presence,
    float frequency,
    int promptLength,
    Map<Integer, Float> bias,
    int window) {
  static final Penalties NONE = new Penalties(1, 0, 0, 0, Map.of());

  Penalties(
      float repeat, float presence, float frequency, int promptLength, Map<Integer, Float> bias) {
    this(repeat, presence, frequency, promptLength, bias, Integer.MAX_VALUE);
  }

  boolean dependOnTokens() {
    return repeat != 1 || presence != 0 || frequency != 0;
  }

  /** Keeps one answer's adjustments up to date. */
  final class Tally {
    private Adjustments adjustments = new Adjustments(repeat);
    private final Set<Integer> answered = new HashSet<>();
    private int counted;

    Tally() {
      bias.forEach(adjustments::add);
    }

    /**
     * Returns them for the position after some tokens, which must begin with those given before.
     */
    Adjustments after(int[] tokens, int count) {
      if (dependOnTokens() && count > window && counted < count) {
        adjustments = new Adjustments(repeat);
        bias.forEach(adjustments::add);
        answered.clear();
        counted = count - window;
      }
      for (; dependOnTokens() && counted < count; counted++) {
        int token = tokens[counted];
        if (repeat != 1) adjustments.markRepeated(token);
        if (counted >= promptLength)
          adjustments.add(token, -frequency - (answered.add(token) ? presence : 0));
      }
      return adjustments;
    }
  }
}
