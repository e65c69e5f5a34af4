package dev.adder.backend.cpu;

import dev.adder.backend.Router;
import dev.adder.program.Mixture;
import java.util.Arrays;

/** A batch's tokens grouped by the experts that they picked. A pair is a token with one of them. */
final class Routes {
  private final Mixture mixture;
  private final Router router;
  private final float[] scores;
  private final int[] chosen;
  private final float[] weights;
  private final int[] starts;
  private final int[] filled;
  private final int[] rows;
  private final int[] pairs;

  Routes(Mixture mixture, int mostRows) {
    this.mixture = mixture;
    router = new Router(mixture);
    scores = new float[mixture.experts().size()];
    starts = new int[scores.length + 1];
    filled = new int[scores.length];
    chosen = new int[mostRows * mixture.used()];
    weights = new float[chosen.length];
    rows = new int[chosen.length];
    pairs = new int[chosen.length];
  }

  void find(long allScores, long rowBytes, int count) {
    int used = mixture.used();
    for (int row = 0; row < count; row++) {
      Allocations.read(allScores + row * rowBytes, scores);
      router.route(scores, chosen, weights, row * used);
    }
    Arrays.fill(starts, 0);
    Arrays.fill(filled, 0);
    for (int i = 0; i < count * used; i++) starts[chosen[i] + 1]++;
    for (int expert = 0; expert < scores.length; expert++) starts[expert + 1] += starts[expert];
    for (int i = 0; i < count * used; i++) {
      pairs[i] = starts[chosen[i]] + filled[chosen[i]]++;
      rows[pairs[i]] = i / used;
    }
  }

  int firstPair(int expert) {
    return starts[expert];
  }

  int tokens(int expert) {
    return starts[expert + 1] - starts[expert];
  }

  int row(int pair) {
    return rows[pair];
  }

  /** Returns the pair of a row and its expert of some rank. */
  int pair(int row, int rank) {
    return pairs[row * mixture.used() + rank];
  }

  float weight(int row, int rank) {
    return weights[row * mixture.used() + rank];
  }
}
