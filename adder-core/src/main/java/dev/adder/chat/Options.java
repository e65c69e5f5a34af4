package dev.adder.chat;

import dev.adder.Sampling;
import dev.adder.job.Sharing;
import java.util.Map;

/**
 * How to choose an answer's tokens.
 *
 * @param bias what to add to some tokens' logits
 * @param alternatives how many likely tokens to report with each one's log probability, or -1 for
 *     no report
 * @param endless whether to go on past the tokens that end an answer, as benchmarks want
 */
public record Options(
    Sampling sampling,
    Map<Integer, Float> bias,
    int alternatives,
    boolean endless,
    Sharing sharing) {
  public static Options of(Sampling sampling) {
    return new Options(sampling, Map.of(), -1, false, Sharing.OPEN);
  }

  /** Returns the options for one of several answers to the same prompt. */
  public Options variant(int index) {
    return sampling.seed().isEmpty()
        ? this
        : new Options(
            sampling.withSeed(sampling.seed().getAsLong() + 0x9e3779b9L * index),
            bias,
            alternatives,
            endless,
            sharing);
  }
}
