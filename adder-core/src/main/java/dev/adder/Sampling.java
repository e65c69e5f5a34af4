package dev.adder;

import java.util.List;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.function.Consumer;

/**
 * How to choose an answer's tokens and when to stop. What is left unset comes from the model.
 * Immutable: each {@code with} method returns a changed copy.
 */
public final class Sampling {
  private int maxTokens = Integer.MAX_VALUE;
  private OptionalDouble temperature = OptionalDouble.empty();
  private OptionalInt topK = OptionalInt.empty();
  private OptionalDouble topP = OptionalDouble.empty();
  private OptionalDouble minP = OptionalDouble.empty();
  private OptionalDouble repeatPenalty = OptionalDouble.empty();
  private int penaltyWindow = Integer.MAX_VALUE;
  private double presencePenalty;
  private double frequencyPenalty;
  private OptionalLong seed = OptionalLong.empty();
  private List<String> stop = List.of();

  private Sampling() {}

  /** Returns the model's own defaults, with a fresh seed for each answer. */
  public static Sampling defaults() {
    return new Sampling();
  }

  /** Ends the answer after this many tokens; -1 and -2 set no limit, as in llama.cpp. */
  public Sampling withMaxTokens(int count) {
    Range.check("The token limit", count, -2, Integer.MAX_VALUE);
    return change(copy -> copy.maxTokens = count < 0 ? Integer.MAX_VALUE : count);
  }

  /** Sets the temperature; zero always takes the likeliest token. */
  public Sampling withTemperature(double value) {
    Range.check("The temperature", value, 0, 100);
    return change(copy -> copy.temperature = OptionalDouble.of(value));
  }

  /** Keeps only this many of the likeliest tokens; zero or -1 keeps all. */
  public Sampling withTopK(int count) {
    Range.check("Top-k", count, -1, Integer.MAX_VALUE);
    return change(copy -> copy.topK = OptionalInt.of(Math.max(0, count)));
  }

  /** Keeps the fewest likeliest tokens whose probabilities reach this total. */
  public Sampling withTopP(double value) {
    Range.check("Top-p", value, 0, 1);
    return change(copy -> copy.topP = OptionalDouble.of(value));
  }

  /** Drops tokens less likely than this share of the likeliest. */
  public Sampling withMinP(double value) {
    Range.check("Min-p", value, 0, 1);
    return change(copy -> copy.minP = OptionalDouble.of(value));
  }

  /** Makes every token of the prompt and the answer less likely by this factor; 1 is off. */
  public Sampling withRepeatPenalty(double value) {
    if (!(value > 0 && value <= 100)) {
      throw Status.INVALID_ARGUMENT.error(
          "The repeat penalty must be above 0 and at most 100; 1 turns it off.");
    }
    return change(copy -> copy.repeatPenalty = OptionalDouble.of(value));
  }

  /** Takes this from the logit of each token that the answer already holds. */
  public Sampling withPresencePenalty(double value) {
    Range.check("The presence penalty", value, -100, 100);
    return change(copy -> copy.presencePenalty = value);
  }

  /** Takes this from a token's logit for each time that the answer holds it. */
  public Sampling withFrequencyPenalty(double value) {
    Range.check("The frequency penalty", value, -100, 100);
    return change(copy -> copy.frequencyPenalty = value);
  }

  /**
   * Lets the three penalties see only this many of the latest tokens; -1, as by default, lets them
   * see all.
   */
  public Sampling withPenaltyWindow(int tokens) {
    Range.check("The penalties' window", tokens, -1, Integer.MAX_VALUE);
    return change(copy -> copy.penaltyWindow = tokens < 0 ? Integer.MAX_VALUE : tokens);
  }

  /**
   * Makes answers repeatable. As in llama.cpp, -1 and 4,294,967,295 ask for a fresh seed each time.
   */
  public Sampling withSeed(long value) {
    boolean unset = value == -1 || value == 0xffff_ffffL;
    return change(copy -> copy.seed = unset ? OptionalLong.empty() : OptionalLong.of(value));
  }

  /**
   * Ends the answer just before any of these strings, but never within a schema's JSON or a call.
   */
  public Sampling withStop(List<String> strings) {
    if (strings.stream().anyMatch(String::isEmpty)) {
      throw Status.INVALID_ARGUMENT.error(
          "A stop string is empty. Give it at least one character.");
    }
    return change(copy -> copy.stop = List.copyOf(strings));
  }

  /** Returns what {@link #withMaxTokens} set. */
  public int maxTokens() {
    return maxTokens;
  }

  /** Returns what {@link #withTemperature} set. */
  public OptionalDouble temperature() {
    return temperature;
  }

  /** Returns what {@link #withTopK} set. */
  public OptionalInt topK() {
    return topK;
  }

  /** Returns what {@link #withTopP} set. */
  public OptionalDouble topP() {
    return topP;
  }

  /** Returns what {@link #withMinP} set. */
  public OptionalDouble minP() {
    return minP;
  }

  /** Returns what {@link #withRepeatPenalty} set. */
  public OptionalDouble repeatPenalty() {
    return repeatPenalty;
  }

  /** Returns what {@link #withPresencePenalty} set. */
  public double presencePenalty() {
    return presencePenalty;
  }

  /** Returns what {@link #withFrequencyPenalty} set. */
  public double frequencyPenalty() {
    return frequencyPenalty;
  }

  /** Returns what {@link #withPenaltyWindow} set. */
  public int penaltyWindow() {
    return penaltyWindow;
  }

  /** Returns what {@link #withSeed} set. */
  public OptionalLong seed() {
    return seed;
  }

  /** Returns what {@link #withStop} set. */
  public List<String> stop() {
    return stop;
  }

  private Sampling change(Consumer<Sampling> edit) {
    var copy = new Sampling();
    copy.maxTokens = maxTokens;
    copy.temperature = temperature;
    copy.topK = topK;
    copy.topP = topP;
    copy.minP = minP;
    copy.repeatPenalty = repeatPenalty;
    copy.presencePenalty = presencePenalty;
    copy.frequencyPenalty = frequencyPenalty;
    copy.penaltyWindow = penaltyWindow;
    copy.seed = seed;
    copy.stop = stop;
    edit.accept(copy);
    return copy;
  }
}
