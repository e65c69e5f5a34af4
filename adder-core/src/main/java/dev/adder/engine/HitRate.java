package dev.adder.engine;

import java.util.function.IntFunction;

/** How often guesses of some kind have been right of late. */
final class HitRate {
  private static final double FIRST_WEIGHT = 4;
  private static final double FADING = 0.95;

  private static final double RELAXING = 0.005;

  private final double expected;
  private double hits;
  private double tries = FIRST_WEIGHT;

  HitRate(double expected) {
    this.expected = expected;
    hits = expected * FIRST_WEIGHT;
  }

  /** Notes how guesses from some position on have fared, up to the first miss. */
  static void learn(int[] guesses, int position, Job job, IntFunction<HitRate> rateAtDepth) {
    boolean hit = true;
    for (int i = 0; hit && i < Math.min(guesses.length, job.count - position); i++) {
      hit = guesses[i] == job.tokens[position + i];
      rateAtDepth.apply(i).note(hit);
    }
  }

  /** Returns, for each of some guesses, the chance that it and all before it are right. */
  static double[] chances(int count, IntFunction<HitRate> rateAtDepth) {
    double[] chances = new double[count];
    for (int i = 0; i < count; i++)
      chances[i] = (i == 0 ? 1 : chances[i - 1]) * rateAtDepth.apply(i).chance();
    return chances;
  }

  /** Moves a little back to what was expected, so that guessing is tried again now and then. */
  void relax() {
    hits += RELAXING * (expected * tries - hits);
  }

  double chance() {
    return hits / tries;
  }

  void note(boolean hit) {
    hits = FADING * hits + (hit ? 1 : 0);
    tries = FADING * tries + 1;
  }
}
