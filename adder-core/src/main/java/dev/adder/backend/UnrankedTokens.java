package dev.adder.backend;

/** Draws from all tokens in their own order, with no sort, as unranked.cuh does on a GPU. */
final class UnrankedTokens {
  private static final int RUN = 128;
  private static final int LOOP = 4096;
  private static final float LOG2_E = (float) (1 / Math.log(2));
  // Adding this rounds a float to a whole number, and leaves that in its lowest bits.
  private static final float ROUNDER = 0x1.8p23f;

  private float[] weights = new float[0];
  private float[] rests = new float[0];
  private float[] allSums = new float[0];
  private float[] sums = new float[0];
  private float lowestWeight;
  private double total;

  /**
   * Weighs the tokens, so that the best has one, and returns the log of their total with its logit.
   */
  double weigh(float[] logits, float temperature, int topK, float minP) {
    if (weights.length != logits.length) {
      weights = new float[logits.length];
      rests = new float[logits.length];
      allSums = new float[Math.ceilDiv(logits.length, RUN)];
      sums = new float[allSums.length];
    }
    float best = Float.NEGATIVE_INFINITY;
    for (float logit : logits) {
      if (logit > best) best = logit;
    }
    for (int from = 0; from < logits.length; from += LOOP)
      exponentiate(
          logits,
          best,
          LOG2_E / temperature,
          rests,
          weights,
          from,
          Math.min(logits.length, from + LOOP));
    if (topK > 0 && topK < logits.length) keepDownTo(logits, kthLargest(logits, topK));
    lowestWeight = 0;
    total = sum(0, 0, allSums);
    lowestWeight = minP;
    if (minP > 0) sum(0, 0, allSums);
    return best + Math.log(total);
  }

  // Plain arithmetic in short loops, which the JIT vectorises; Math.exp takes ten times as long.
  private static void exponentiate(
      float[] logits, float best, float scale, float[] rests, float[] into, int from, int end) {
    for (int i = from; i < end; i++) rests[i] = Math.max((logits[i] - best) * scale, -127);
    for (int i = from; i < end; i++) {
      float rounded = rests[i] + ROUNDER;
      rests[i] -= rounded - ROUNDER;
      into[i] = Float.intBitsToFloat((Float.floatToRawIntBits(rounded) + 127) << 23);
    }
    for (int i = from; i < end; i++) {
      float x = rests[i];
      float higher = 0.05550411f + x * (0.00961813f + x * (0.00133336f + x * 0.00015404f));
      into[i] *= 1 + x * (0.6931472f + x * (0.2402265f + x * higher));
    }
  }

  private void keepDownTo(float[] logits, float lowest) {
    for (int i = 0; i < logits.length; i++) weights[i] = logits[i] >= lowest ? weights[i] : 0;
  }

  // Finds its bits eleven at a time, from the top.
  private static float kthLargest(float[] logits, int k) {
    int prefix = 0;
    int left = k;
    for (int known = 0; known < Integer.SIZE; known += 11) {
      int[] counts = new int[1 << 11];
      int mask = (int) (-1L << (Integer.SIZE - known));
      for (float logit : logits) {
        int key = Sampler.ordered(Float.floatToRawIntBits(logit)) ^ Integer.MAX_VALUE;
        if ((key & mask) == prefix) counts[key << known >>> 21]++;
      }
      int digit = 0;
      while (left > counts[digit]) left -= counts[digit++];
      prefix |= digit << 21 >>> known;
    }
    return Float.intBitsToFloat(Sampler.ordered(prefix ^ Integer.MAX_VALUE));
  }

  /**
   * Returns a token, or -1 if none has a weight. Under top-p a token stands if those that beat it
   * weigh too little, and else the next is drawn from them.
   */
  int draw(Choice choice, int position, int attempt) {
    int token = find(0, 0, allSums, choice.random(position, attempt, 0));
    for (int round = 1; choice.topP() < 1 && token >= 0; round++) {
      double mass = sum(token, weights[token], sums);
      if (mass == 0 || mass < choice.topP() * total) break;
      token = find(token, weights[token], sums, choice.random(position, attempt, round));
    }
    return token;
  }

  // Sums each run's tokens that beat a bar, and returns the sum of all.
  private double sum(int bar, float barWeight, float[] into) {
    double all = 0;
    for (int run = 0; run < into.length; run++) {
      into[run] = sumOfRun(run * RUN, bar, barWeight);
      all += into[run];
    }
    return all;
  }

  private float sumOfRun(int first, int bar, float barWeight) {
    int end = Math.min(weights.length, first + RUN);
    int middle = Math.clamp(bar, first, end);
    return sumFrom(least(true, barWeight), first, middle)
        + sumFrom(least(false, barWeight), middle, end);
  }

  // The lower token wins a tie.
  private float least(boolean beforeBar, float barWeight) {
    return Math.max(lowestWeight, beforeBar ? barWeight : Math.nextUp(barWeight));
  }

  // Weights sort as their bits do. A mask spares the branch, which flat logits would defeat.
  private float sumFrom(float least, int from, int end) {
    int floor = Float.floatToRawIntBits(least);
    int one = Float.floatToRawIntBits(1);
    float sum = 0;
    for (int i = from; i < end; i++) {
      int bits = Float.floatToRawIntBits(weights[i]);
      sum += Float.intBitsToFloat(bits & ~((bits | (bits - floor) | (one - bits)) >> 31));
    }
    return sum;
  }

  private int find(int bar, float barWeight, float[] runs, float fraction) {
    double mass = 0;
    for (float run : runs) mass += run;
    double point = fraction * mass;
    int chosen = -1;
    double start = 0;
    double next = 0;
    for (int run = 0; run < runs.length && next <= point; next += runs[run++]) {
      if (runs[run] == 0) continue;
      chosen = run;
      start = next;
    }
    int token = -1;
    for (int i = chosen * RUN;
        chosen >= 0 && i < Math.min(weights.length, (chosen + 1) * RUN) && start <= point;
        i++) {
      if (!(weights[i] >= least(i < bar, barWeight))) continue;
      token = i;
      start += weights[i];
    }
    return token;
  }
}
