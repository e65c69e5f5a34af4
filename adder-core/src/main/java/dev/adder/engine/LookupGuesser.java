package dev.adder.engine;

import java.util.Arrays;
import java.util.List;

/**
 * Finds the longest earlier stretch of a job's text that is like its end, and guesses what followed
 * there. That is free, so it learns even from guesses that are never run.
 */
final class LookupGuesser implements Drafter.Guesser {
  /** What a match of one token, two and so on is worth, until the text says otherwise. */
  private static final double[] EXPECTED = {0.1, 0.2, 0.35, 0.55, 0.7, 0.75, 0.8, 0.92};

  private static final int LONGEST_MATCH = 32;

  private final Job job;
  private final List<HitRate> rates = Arrays.stream(EXPECTED).mapToObj(HitRate::new).toList();
  private int[] guesses = {};
  private int guessedAt;
  private int matched;

  LookupGuesser(Job job) {
    this.job = job;
  }

  @Override
  public double[] chances(int most) {
    learn();
    int source = find();
    guessedAt = job.count;
    guesses = new int[matched == 0 ? 0 : most];
    double[] chances = new double[guesses.length];
    for (int i = 0; i < guesses.length; i++) {
      guesses[i] =
          source + i < job.count ? job.tokens[source + i] : guesses[source + i - job.count];
      chances[i] = (i == 0 ? 1 : chances[i - 1]) * rate(i).chance();
    }
    return chances;
  }

  @Override
  public int[] guess(int count) {
    return Arrays.copyOf(guesses, count);
  }

  private void learn() {
    boolean hit = true;
    for (int i = 0; hit && i < Math.min(guesses.length, job.count - guessedAt); i++) {
      hit = guesses[i] == job.tokens[guessedAt + i];
      rate(i).note(hit);
    }
  }

  private HitRate rate(int guess) {
    return rates.get(Math.min(matched + guess, rates.size()) - 1);
  }

  // Returns the position after the latest of the longest matches.
  private int find() {
    int[] tokens = job.tokens;
    int last = job.count - 1;
    int source = 0;
    matched = 0;
    for (int end = last - 1; end >= 0 && matched < LONGEST_MATCH; end--) {
      int length = 0;
      while (length <= end
          && length < LONGEST_MATCH
          && tokens[end - length] == tokens[last - length]) length++;
      if (length > matched) {
        matched = length;
        source = end + 1;
      }
    }
    return source;
  }
}
