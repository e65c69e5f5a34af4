package dev.adder.quantise;

import dev.adder.backend.Sampler;

/** Sums how far one model's predictions are from a reference's. */
public final class Divergence {
  private double kl;
  private int agreed;
  private int count;

  public Divergence() {}

  /** Adds one position's logits. Many threads may do so at once. */
  public void add(float[] reference, float[] logits) {
    int expected = likeliest(reference);
    int actual = likeliest(logits);
    double referenceTotal = 0;
    double difference = 0;
    for (int i = 0; i < logits.length; i++) {
      double weight = Math.exp(reference[i] - reference[expected]);
      referenceTotal += weight;
      difference += weight * ((double) reference[i] - logits[i]);
    }
    double one =
        difference / referenceTotal
            - reference[expected]
            - Math.log(referenceTotal)
            + logTotal(logits);
    if (Double.isNaN(one)) throw Sampler.notANumber();
    synchronized (this) {
      // Whole multiples of a small unit add up alike in any order.
      kl += Math.rint(Math.max(0, one) * 0x1p32) * 0x1p-32;
      agreed += expected == actual ? 1 : 0;
      count++;
    }
  }

  /** Returns the mean Kullback-Leibler divergence from the reference, in nats. */
  public synchronized double klMean() {
    return kl / count;
  }

  /** Returns the share of positions at which both rank the same token first. */
  public synchronized double top1Agreement() {
    return (double) agreed / count;
  }

  /** Returns what turns logits into log probabilities when it is taken from them. */
  public static double logTotal(float[] logits) {
    float peak = logits[likeliest(logits)];
    double total = 0;
    for (float logit : logits) total += Math.exp(logit - peak);
    return peak + Math.log(total);
  }

  private static int likeliest(float[] logits) {
    int best = 0;
    for (int i = 1; i < logits.length; i++) {
      if (logits[i] > logits[best]) best = i;
    }
    return best;
  }
}
