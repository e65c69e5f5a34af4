package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.List;

/**
 * A feed-forward block of which each token uses only some experts, all of one shape.
 *
 * @param used how many experts a token takes: those with the highest scores, the first among equals
 * @param renormalised whether the softmax of the scores is over those alone, or over all
 */
public record Mixture(List<Expert> experts, int used, boolean renormalised, Activation activation) {
  /** One gated feed-forward block. */
  public record Expert(Tensor gate, Tensor up, Tensor down) {
    public List<Tensor> matrices() {
      return List.of(gate, up, down);
    }
  }

  public int inner() {
    return experts.getFirst().gate.rows();
  }

  /** Returns as many matrices as one token is multiplied by. */
  public List<Tensor> typicalMatrices() {
    return experts.stream().limit(used).flatMap(expert -> expert.matrices().stream()).toList();
  }

  /**
   * Writes a token's experts, best first, and their weights. Scores that are not numbers rank last.
   */
  public void route(float[] scores, int[] chosen, float[] weights, int at) {
    int found = 0;
    for (int expert = 0; expert < scores.length; expert++) {
      int place = found;
      while (place > 0
          && (scores[expert] > scores[chosen[at + place - 1]]
              || Float.isNaN(scores[chosen[at + place - 1]]))) place--;
      if (place == used) continue;
      found = Math.min(used, found + 1);
      System.arraycopy(chosen, at + place, chosen, at + place + 1, found - place - 1);
      chosen[at + place] = expert;
    }
    float best = scores[chosen[at]];
    double total = 0;
    for (int i = 0; i < (renormalised ? used : scores.length); i++)
      total += StrictMath.exp(scores[renormalised ? chosen[at + i] : i] - best);
    for (int i = 0; i < used; i++)
      weights[at + i] = (float) (StrictMath.exp(scores[chosen[at + i]] - best) / total);
  }
}
