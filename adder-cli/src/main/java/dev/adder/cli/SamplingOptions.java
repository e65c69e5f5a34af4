package dev.adder.cli;

import dev.adder.Sampling;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The options that shape an answer. What is unset comes from the model. */
final class SamplingOptions {
  @Option(
      names = {"-n", "--max-tokens"},
      paramLabel = "N",
      description = "End the answer after this many tokens.")
  int maxTokens = Integer.MAX_VALUE;

  @Option(
      names = "--max-iters",
      paramLabel = "N",
      description = "Viper's cap on decode steps, each of which gives one token.")
  int maxSteps = Integer.MAX_VALUE;

  @Option(
      names = "--temperature",
      paramLabel = "T",
      description = "0 always takes the likeliest token.")
  @Nullable Double temperature;

  @Option(
      names = "--top-k",
      paramLabel = "K",
      description = "Keep this many of the likeliest tokens; 0 keeps all.")
  @Nullable Integer topK;

  @Option(
      names = "--top-p",
      paramLabel = "P",
      description = "Keep the likeliest tokens up to this total probability.")
  @Nullable Double topP;

  @Option(
      names = "--min-p",
      paramLabel = "P",
      description = "Drop tokens less likely than this share of the likeliest.")
  @Nullable Double minP;

  @Option(
      names = "--repeat-penalty",
      paramLabel = "FACTOR",
      description = "Make tokens of the prompt and answer less likely; 1 is off.")
  @Nullable Double repeatPenalty;

  @Option(
      names = "--presence-penalty",
      paramLabel = "X",
      description = "Take this from the logit of each token in the answer.")
  double presencePenalty;

  @Option(
      names = "--frequency-penalty",
      paramLabel = "X",
      description = "Take this from it again for each time that it occurs.")
  double frequencyPenalty;

  @Option(names = "--seed", paramLabel = "N", description = "Make the answer repeatable.")
  @Nullable Long seed;

  @Option(
      names = "--stop",
      paramLabel = "TEXT",
      description = "End the answer before this text. May be repeated.")
  List<String> stop = new ArrayList<>();

  Sampling sampling() {
    Sampling sampling =
        Sampling.defaults()
            .withMaxTokens(Math.min(maxTokens, maxSteps))
            .withStop(stop)
            .withPresencePenalty(presencePenalty)
            .withFrequencyPenalty(frequencyPenalty);
    if (temperature != null) sampling = sampling.withTemperature(temperature);
    if (topK != null) sampling = sampling.withTopK(topK);
    if (topP != null) sampling = sampling.withTopP(topP);
    if (minP != null) sampling = sampling.withMinP(minP);
    if (repeatPenalty != null) sampling = sampling.withRepeatPenalty(repeatPenalty);
    return seed == null ? sampling : sampling.withSeed(seed);
  }
}
