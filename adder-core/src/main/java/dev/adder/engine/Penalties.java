package dev.adder.engine;

import java.util.BitSet;
import java.util.Map;

/**
 * Lowers the logits of tokens that have occurred. The repeat penalty covers the prompt too, as in
 * transformers; the other two cover the answer alone, as in OpenAI's protocol. The bias is added to
 * its tokens whether or not they have.
 */
public record Penalties(
    float repeat, float presence, float frequency, int promptLength, Map<Integer, Float> bias) {
  static final Penalties NONE = new Penalties(1, 0, 0, 0, Map.of());

  boolean isNone() {
    return repeat == 1 && presence == 0 && frequency == 0 && bias.isEmpty();
  }

  void apply(float[] logits, int[] tokens, int count) {
    if (isNone()) return;
    var seen = new BitSet(logits.length);
    for (int i = 0; i < count; i++) seen.set(tokens[i]);
    seen.stream()
        .forEach(
            token ->
                logits[token] =
                    logits[token] > 0 ? logits[token] / repeat : logits[token] * repeat);
    for (int i = promptLength; i < count; i++) {
      logits[tokens[i]] -= frequency + (seen.get(tokens[i]) ? presence : 0);
      seen.clear(tokens[i]);
    }
    bias.forEach((token, amount) -> logits[token] += amount);
  }
}
