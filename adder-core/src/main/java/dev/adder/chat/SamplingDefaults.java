package dev.adder.chat;

import dev.adder.Sampling;
import dev.adder.backend.Choice;
import dev.adder.engine.Penalties;
import dev.adder.io.Metadata;
import java.util.Map;
import java.util.SplittableRandom;

/** Fills in what a caller left unset from the model's advice, and failing that with mild values. */
record SamplingDefaults(Metadata advice) {
  Choice choice(Sampling asked) {

    double temperature = advice.flag("do_sample", true) ? advised("temperature", 0.7, 100) : 0;
    return new Choice(
        (float) asked.temperature().orElse(temperature),
        asked.topK().orElse((int) advised("top_k", 40, Integer.MAX_VALUE)),
        (float) asked.topP().orElse(advised("top_p", 0.95, 1)),
        (float) asked.minP().orElse(advised("min_p", 0, 1)),
        asked.seed().orElseGet(() -> new SplittableRandom().nextLong()));
  }

  Penalties penalties(Sampling asked, int promptLength, Map<Integer, Float> bias) {
    double repeat = asked.repeatPenalty().orElse(advised("repetition_penalty", 1, 100));
    return new Penalties(
        repeat > 0 ? (float) repeat : 1,
        (float) asked.presencePenalty(),
        (float) asked.frequencyPenalty(),
        promptLength,
        bias,
        asked.penaltyWindow());
  }

  private double advised(String key, double fallback, double most) {
    return Math.clamp(advice.number(key, fallback), 0, most);
  }
}
