package dev.adder.backend;

import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import org.jspecify.annotations.Nullable;

/** Picks a mixture's experts on the host. It serves one thread. */
public final class Router {
  private final int used;
  private final Mixture.Routing routing;
  private final float[] preferences;
  private final float @Nullable [] gains;
  private final float[] ranks;

  public Router(Mixture mixture) {
    used = mixture.used();
    routing = mixture.routing();
    ranks = new float[mixture.experts().size()];
    preferences =
        routing.preferences() == null ? new float[ranks.length] : routing.preferences().values();
    gains = routing.gains() == null ? null : routing.gains().values();
  }

  /**
   * Writes a token's experts, best first, and their weights. Scores that are not numbers rank last.
   */
  public void route(float[] scores, int[] chosen, float[] weights, int at) {
    for (int i = 0; i < ranks.length; i++)
      ranks[i] =
          routing.sigmoid() ? Activation.SIGMOID.apply(scores[i]) + preferences[i] : scores[i];
    choose(chosen, at);
    float best = scores[chosen[at]];
    double total = routing.sigmoid() ? (routing.renormalised() ? 1e-6 : 1) : 0;
    for (int i = 0;
        i < (routing.renormalised() ? used : routing.sigmoid() ? 0 : scores.length);
        i++) total += share(scores[routing.renormalised() ? chosen[at + i] : i], best);
    for (int i = at; i < at + used; i++)
      weights[i] =
          (float) (share(scores[chosen[i]], best) / total) * (gains == null ? 1 : gains[chosen[i]]);
  }

  private double share(float score, float best) {
    return routing.sigmoid() ? Activation.SIGMOID.apply(score) : StrictMath.exp(score - best);
  }

  private void choose(int[] chosen, int at) {
    int found = 0;
    for (int expert = 0; expert < ranks.length; expert++) {
      int place = found;
      while (place > 0
          && (ranks[expert] > ranks[chosen[at + place - 1]]
              || Float.isNaN(ranks[chosen[at + place - 1]]))) place--;
      if (place == used) continue;
      found = Math.min(used, found + 1);
      System.arraycopy(chosen, at + place, chosen, at + place + 1, found - place - 1);
      chosen[at + place] = expert;
    }
  }
}
