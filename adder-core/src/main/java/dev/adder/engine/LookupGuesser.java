package dev.adder.engine;

import java.util.Arrays;
import java.util.List;

/**
 * Finds the earlier stretch of a job's text that is most like its end, and guesses what followed
 * there. That is free, so it learns even from guesses that are never run.
 */
final class LookupGuesser implements Drafter.Guesser {
  /** What a match of one token, two and so on is worth, until the text says otherwise. */
  private static final double[] EXPECTED = {0.25, 0.45, 0.6, 0.7, 0.75, 0.8, 0.85, 0.92};

  private static final int LONGEST_MATCH = 32;

  // After an edit a match is short, but the tokens before it are much the same. So many of those
  // count, and so many that are the same are worth one more that matches.
  private static final int NEARBY = 9;
  private static final int NEARBY_PER_TOKEN = 5;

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
    HitRate.learn(guesses, guessedAt, job, this::rate);
    int source = find();
    guessedAt = job.count;
    guesses = new int[matched == 0 ? 0 : most];
    for (int i = 0; i < guesses.length; i++)
      guesses[i] =
          source + i < job.count ? job.tokens[source + i] : guesses[source + i - job.count];
    return HitRate.chances(guesses.length, this::rate);
  }

  @Override
  public int[] guess(int count) {
    return Arrays.copyOf(guesses, count);
  }

  private HitRate rate(int guess) {
    return rates.get(Math.min(matched + guess, rates.size()) - 1);
  }

  // Returns the position after the latest of the best matches.
  private int find() {
    int[] tokens = job.tokens;
    int last = job.count - 1;
    int source = 0;
    int best = 0;
    for (int end = last - 1; end >= 0 && best < LONGEST_MATCH * NEARBY_PER_TOKEN; end--) {
      int length = 0;
      while (length <= end
          && length < LONGEST_MATCH
          && tokens[end - length] == tokens[last - length]) length++;
      if (length == 0 || length * NEARBY_PER_TOKEN + NEARBY <= best) continue;
      int score = length * NEARBY_PER_TOKEN + sharedNearby(end - length, last - length);
      if (score <= best) continue;
      best = score;
      source = end + 1;
    }
    matched = best / NEARBY_PER_TOKEN;
    return source;
  }

  private int sharedNearby(int earlierEnd, int laterEnd) {
    int shared = 0;
    for (int later = laterEnd; later > Math.max(-1, laterEnd - NEARBY); later--) {
      boolean found = false;
      for (int earlier = earlierEnd; earlier > Math.max(-1, earlierEnd - NEARBY); earlier--)
        found |= earlier != later && job.tokens[earlier] == job.tokens[later];
      if (found) shared++;
    }
    return shared;
  }
}
