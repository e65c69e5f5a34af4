package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Choice;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * The probabilities that a choice should give, found the slow way: by sorting, in transformers'
 * order.
 */
public final class Distributions {
  public static final List<Choice> CHOICES =
      List.of(
          new Choice(1, 0, 1, 0, 1),
          new Choice(0.7f, 0, 0.9f, 0, 2),
          new Choice(1.3f, 0, 0.2f, 0, 3),
          new Choice(1, 0, 1, 0.1f, 4),
          new Choice(1, 101, 1, 0, 5),
          new Choice(2, 700, 0.8f, 0.3f, 6),
          new Choice(1, 0, 0, 0, 7),
          new Choice(0.8f, 100, 0.95f, 0, 8),
          new Choice(0, 0, 1, 0, 9));
  private static final int BINS = 20;

  private Distributions() {}

  /** Returns normal logits, some of which are never to be drawn. */
  public static float[] logits(int count, double deviation) {
    var random = new SplittableRandom(count);
    float[] logits = new float[count];
    for (int i = 0; i < count; i++)
      logits[i] =
          i % 97 == 5 ? Float.NEGATIVE_INFINITY : (float) random.nextGaussian(-1, deviation);
    return logits;
  }

  /**
   * Checks that no token is one that the choice rules out, and that they are spread as it says, by
   * rank and by number.
   */
  public static void assertFollow(int[] tokens, float[] logits, Choice choice) {
    int[] byRank =
        IntStream.range(0, logits.length)
            .boxed()
            .sorted(Comparator.comparingDouble(token -> -logits[token]))
            .mapToInt(token -> token)
            .toArray();
    double[] expected = probabilities(logits, byRank, choice);
    assertThat(IntStream.of(tokens).filter(token -> expected[token] == 0))
        .as("ruled out by %s", choice)
        .isEmpty();
    int[] counts = new int[logits.length];
    for (int token : tokens) counts[token]++;
    for (int[] order : List.of(byRank, IntStream.range(0, logits.length).toArray())) {
      double[] wanted = new double[BINS];
      double[] seen = new double[BINS];
      double before = 0;
      for (int token : order) {
        int bin = Math.min(BINS - 1, (int) (before * BINS));
        wanted[bin] += expected[token] * tokens.length;
        seen[bin] += counts[token];
        before += expected[token];
      }
      // Chi-squared with 19 degrees of freedom passes 60 four times in a million.
      assertThat(
              IntStream.range(0, BINS)
                  .filter(bin -> wanted[bin] > 0)
                  .mapToDouble(bin -> Math.pow(seen[bin] - wanted[bin], 2) / wanted[bin])
                  .sum())
          .as("%s", choice)
          .isLessThan(60);
    }
  }

  private static double[] probabilities(float[] logits, int[] byRank, Choice choice) {
    int kept = choice.isGreedy() ? 1 : choice.topK() == 0 ? logits.length : choice.topK();
    double[] weights = new double[logits.length];
    for (int token : Arrays.copyOf(byRank, Math.min(kept, logits.length)))
      weights[token] =
          kept == 1 ? 1 : Math.exp((logits[token] - logits[byRank[0]]) / choice.temperature());
    double nucleus = choice.topP() * DoubleStream.of(weights).sum();
    double mass = 0;
    for (int token : byRank) {
      if (mass > 0 && mass >= nucleus || weights[token] < choice.minP()) weights[token] = 0;
      mass += weights[token];
    }
    double total = mass;
    return DoubleStream.of(weights).map(weight -> weight / total).toArray();
  }
}
