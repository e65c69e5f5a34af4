package dev.adder.engine;

/** How often guesses of some kind have been right of late. */
final class HitRate {
  private static final double FIRST_WEIGHT = 4;
  private static final double FADING = 0.95;

  private double hits;
  private double tries = FIRST_WEIGHT;

  HitRate(double expected) {
    hits = expected * FIRST_WEIGHT;
  }

  double chance() {
    return hits / tries;
  }

  void note(boolean hit) {
    hits = FADING * hits + (hit ? 1 : 0);
    tries = FADING * tries + 1;
  }
}
