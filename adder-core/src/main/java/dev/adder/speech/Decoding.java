package dev.adder.speech;

import dev.adder.backend.Choice;
import dev.adder.backend.Sampler;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.Supplier;
import java.util.zip.Deflater;

/** One try at a window's text, in which timestamps come in pairs and never go back. */
final class Decoding extends Pass {
  private static final int LATEST_FIRST_TIMESTAMP = 50;

  /** Text that loops is likely, but worse than any that does not. */
  static final Comparator<Decoding> BY_MERIT =
      Comparator.comparing((Decoding each) -> !each.loops())
          .thenComparingDouble(Decoding::logProbability);

  private static final double MOST_COMPRESSION = 2.4;
  private static final double LEAST_LOG_PROBABILITY = -1;
  private static final double NO_SPEECH = 0.6;

  final double temperature;

  private final WhisperTokens names;
  private final Sampler sampler = new Sampler();
  private final Choice choice;
  private final int promptLength;
  private final int startPosition;
  private final int mostTokens;
  private double logProbabilities;
  private double noSpeechProbability;
  private int lastTimestamp;

  /** Takes a seed, so that a recording always gives the same text. */
  Decoding(
      List<Integer> prompt, WhisperTokens names, int positions, double temperature, long seed) {
    super(prompt);
    this.names = names;
    this.temperature = temperature;
    choice = new Choice((float) temperature, 0, 1, 0, seed);
    promptLength = prompt.size();
    startPosition = prompt.lastIndexOf(names.start);
    mostTokens = Math.min(positions, promptLength + positions / 2);
  }

  @Override
  boolean wantsLogits(int position) {
    return position == startPosition || position >= promptLength - 1;
  }

  @Override
  void take(int position, float[] logits, Supplier<float[][]> queries) {
    if (position == startPosition)
      noSpeechProbability = Math.exp(logits[names.noSpeech] - sampler.logTotal(logits));
    if (position < promptLength - 1) return;
    forbidWhatCannotFollow(logits);
    preferTimestampsIfLikelier(logits);
    int token = sampler.pick(logits, choice, position);
    logProbabilities += logits[token] - sampler.logTotal(logits);
    if (token >= names.firstTimestamp) lastTimestamp = token;
    if (token != names.end && tokens.size() < mostTokens) tokens.add(token);
  }

  List<Integer> drawn() {
    return tokens.subList(promptLength, tokens.size());
  }

  double logProbability() {
    return logProbabilities / (drawn().size() + 1);
  }

  double noSpeechProbability() {
    return noSpeechProbability;
  }

  double compressionRatio() {
    byte[] text = names.text(drawn()).strip().getBytes(StandardCharsets.UTF_8);
    try (var deflater = new Deflater()) {
      deflater.setInput(text);
      deflater.finish();
      return (double) text.length / deflater.deflate(new byte[2 * text.length + 64]);
    }
  }

  boolean doubtsSpeech() {
    return noSpeechProbability > NO_SPEECH;
  }

  boolean heardNoSpeech() {
    return doubtsSpeech() && logProbability() < LEAST_LOG_PROBABILITY;
  }

  boolean isUnlikelyOrLoops() {
    return logProbability() < LEAST_LOG_PROBABILITY || loops();
  }

  private boolean loops() {
    return compressionRatio() > MOST_COMPRESSION;
  }

  private void forbidWhatCannotFollow(float[] logits) {
    for (int token : names.suppressed) logits[token] = Float.NEGATIVE_INFINITY;
    int first = names.firstTimestamp;
    int count = drawn().size();
    if (count == 0) {
      forbid(logits, 0, first);
      forbid(logits, first + LATEST_FIRST_TIMESTAMP + 1, logits.length);
    } else if (tokens.getLast() < first) forbid(logits, first, lastTimestamp + 1);
    else if (count == 1 || drawn().get(count - 2) >= first) forbid(logits, first, logits.length);
    else {
      forbid(logits, 0, names.end);
      forbid(logits, first, lastTimestamp);
    }
  }

  private void preferTimestampsIfLikelier(float[] logits) {
    float best = Float.NEGATIVE_INFINITY;
    for (int token = 0; token <= names.end; token++) best = Math.max(best, logits[token]);
    double timestamps = 0;
    for (int token = names.firstTimestamp; token < logits.length; token++)
      timestamps += Math.exp(logits[token] - best);
    if (timestamps > 1) forbid(logits, 0, names.firstTimestamp);
  }

  private static void forbid(float[] logits, int from, int to) {
    if (from < to) Arrays.fill(logits, from, to, Float.NEGATIVE_INFINITY);
  }
}
