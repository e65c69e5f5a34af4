package dev.adder.program;

/**
 * What a few models do to attention's scores after scaling them.
 *
 * @param cap if above zero, a score becomes {@code cap * tanh(score / cap)}
 * @param growth before that, it is multiplied by {@code 1 + growth * log(1 + whole periods before
 *     its query)}
 */
public record Scoring(float cap, float growth, int period) {
  public static final Scoring PLAIN = new Scoring(0, 0, Integer.MAX_VALUE);

  public float factor(int position) {
    return 1 + growth * (float) StrictMath.log1p(Math.floorDiv(position, period));
  }

  public double capped(double score) {
    return cap == 0 ? score : cap * Math.tanh(score / cap);
  }
}
