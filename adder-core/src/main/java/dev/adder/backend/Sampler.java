package dev.adder.backend;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.LongHeap;
import java.util.Arrays;
import java.util.function.IntPredicate;

/** Draws tokens on the host. It keeps its buffers, so it serves one thread. */
public final class Sampler {
  // A token this much less likely than the best is never drawn with 24 random bits.
  private static final float NEGLIGIBLE = 25;

  private final LongHeap best = new LongHeap();
  private int[] tokens = new int[64];
  private double[] weights = new double[64];

  private final UnrankedTokens unranked = new UnrankedTokens();
  // How many tokens were last ranked, if any were.
  private int ranked;

  public Sampler() {}

  /** Picks the token at a position. Among equal logits the lowest token ranks first. */
  public int pick(float[] logits, Choice choice, int position) {
    weigh(logits, choice);
    return draw(choice, position, 0);
  }

  /** Picks among the allowed tokens, asking only about those likely enough to matter. */
  public int pick(float[] logits, Choice choice, int position, IntPredicate allowed) {
    weighRanked(logits, choice, allowed);
    return draw(choice, position, 0);
  }

  /** Prepares for {@link #draw}. */
  public void weigh(float[] logits, Choice choice) {
    ranked = 0;
    if (choice.isRanked()
        || !Double.isFinite(
            unranked.weigh(logits, choice.temperature(), choice.topK(), choice.minP())))
      weighRanked(logits, choice, _ -> true);
  }

  private void weighRanked(float[] logits, Choice choice, IntPredicate allowed) {
    ranked =
        rank(
            logits,
            choice.isGreedy() ? 1 : choice.topK() == 0 ? logits.length : choice.topK(),
            NEGLIGIBLE * choice.temperature() + 1,
            allowed);
    for (int i = 0; i < ranked; i++)
      weights[i] =
          i == 0 ? 1 : Math.exp((logits[tokens[i]] - logits[tokens[0]]) / choice.temperature());
  }

  /** Draws from the logits that were last weighed. Attempts are independent of each other. */
  public int draw(Choice choice, int position, int attempt) {
    if (ranked == 0) return unranked.draw(choice, position, attempt);
    double total = 0;
    for (int i = 0; i < ranked; i++) total += weights[i];
    int kept = 1;
    double mass = 1;
    while (kept < ranked && mass < choice.topP() * total && weights[kept] >= choice.minP())
      mass += weights[kept++];
    double left = choice.random(position, attempt, 0) * mass;
    int chosen = 0;
    while (chosen < kept - 1 && left >= weights[chosen]) left -= weights[chosen++];
    return tokens[chosen];
  }

  /** Returns what to take from a logit to get its log probability. */
  public double logTotal(float[] logits) {
    return unranked.weigh(logits, 1, 0, 0);
  }

  /** Returns some of the likeliest tokens, in order. */
  public int[] likeliest(float[] logits, int count) {
    int found = count == 0 ? 0 : rank(logits, count, Float.POSITIVE_INFINITY, _ -> true);
    return Arrays.copyOf(tokens, found);
  }

  // Lists the candidates within reach of the best, likeliest first, and returns how many there are.
  private int rank(float[] logits, int limit, float reach, IntPredicate allowed) {
    float floor = Float.NEGATIVE_INFINITY;
    best.clear();
    for (int token = 0; token < logits.length; token++) {
      float logit = logits[token];
      if (!(logit > floor) || !allowed.test(token)) continue;
      best.add(
          (long) ordered(Float.floatToRawIntBits(logit + 0f)) << 32 | Integer.MAX_VALUE - token);
      if (best.size() > limit) best.removeLeast();
      floor =
          Math.max(
              floor,
              best.size() == limit
                  ? Float.intBitsToFloat(ordered((int) (best.least() >> 32)))
                  : logit - reach);
    }
    int count = best.size();
    if (count == 0) throw notANumber();
    if (count > tokens.length) {
      tokens = new int[logits.length];
      weights = new double[logits.length];
    }
    for (int i = count - 1; i >= 0; i--) tokens[i] = Integer.MAX_VALUE - (int) best.removeLeast();
    return count;
  }

  public static AdderException notANumber() {
    return Status.CORRUPT_MODEL.error(
        "The model's output is not a number, so its weights are damaged. Download it again.");
  }

  // Makes a float's bits sort as the float does, and back.
  static int ordered(int bits) {
    return bits ^ bits >> 31 & Integer.MAX_VALUE;
  }
}
