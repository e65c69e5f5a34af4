package dev.adder.backend;

/**
 * How to draw a token from logits: temperature, then top-k, top-p and min-p, as transformers does.
 *
 * @param topK zero for no limit
 */
public record Choice(float temperature, int topK, float topP, float minP, long seed) {
  public boolean isGreedy() {
    return temperature == 0 || topK == 1;
  }

  /** Returns a number in [0, 1) that depends on the seed and the token's position alone. */
  public float random(int position) {
    return (mix(mix(seed) + position) >>> 40) * 0x1p-24f;
  }

  // SplitMix64.
  private static long mix(long value) {
    long bits = (value + 1) * 0x9e3779b97f4a7c15L;
    bits = (bits ^ bits >>> 30) * 0xbf58476d1ce4e5b9L;
    bits = (bits ^ bits >>> 27) * 0x94d049bb133111ebL;
    return bits ^ bits >>> 31;
  }
}
