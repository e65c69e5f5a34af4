package dev.adder.backend;

import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Picks a mixture's experts on the host. It serves one thread. */
public final class Router {
  private final int used;
  private final Mixture.Routing routing;
  private final float[] preferences;
  private final float @Nullable [] gains;
  private final float[] ranks;
  private final float[] merits;

  public Router(Mixture mixture) {
    used = mixture.used();
    routing = mixture.routing();
    ranks = new float[mixture.experts().size()];
    merits = new float[routing.groups()];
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
    if (routing.groups() > 1) dropOtherGroups();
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

  private void dropOtherGroups() {
    int size = ranks.length / merits.length;
    for (int group = 0; group < merits.length; group++) {
      float best = Float.NEGATIVE_INFINITY;
      float second = best;
      for (int i = group * size; i < (group + 1) * size; i++) {
        second = Math.max(second, Math.min(best, ranks[i]));
        best = Math.max(best, ranks[i]);
      }
      merits[group] = routing.sigmoid() ? best + second : best;
    }
    for (int group = 0; group < merits.length; group++) {
      int place = 0;
      for (int other = 0; other < merits.length; other++) {
        if (merits[other] > merits[group] || merits[other] == merits[group] && other < group)
          place++;
      }
      if (place >= routing.usedGroups())
        Arrays.fill(ranks, group * size, (group + 1) * size, Float.NEGATIVE_INFINITY);
    }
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
