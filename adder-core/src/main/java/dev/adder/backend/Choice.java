package dev.adder.backend;

/**
 * How to draw a token from logits: temperature, then top-k, top-p and min-p, as transformers does.
 *
 * @param topK zero for no limit
 * @param lead how many positions ahead it takes its random numbers from, as a draft head must
 */
public record Choice(float temperature, int topK, float topP, float minP, long seed, int lead) {
  /** The widest top-k whose tokens are put in order to be drawn. */
  public static final int MOST_RANKED = 100;

  /** How many tokens are drawn for one position, if a constraint keeps refusing them. */
  public static final int ATTEMPTS = 16;

  public Choice(float temperature, int topK, float topP, float minP, long seed) {
    this(temperature, topK, topP, minP, seed, 0);
  }

  public Choice leadingBy(int positions) {
    return new Choice(temperature, topK, topP, minP, seed, positions);
  }

  public boolean isRanked() {
    return isGreedy() || topK > 0 && topK <= MOST_RANKED;
  }

  public boolean isGreedy() {
    return temperature == 0 || topK == 1;
  }

  /** Returns a number in [0, 1) that depends on the seed and the token's position alone. */
  public float random(int position) {
    return (mix(mix(seed) + position + lead) >>> 40) * 0x1p-24f;
  }

  /** Returns more such numbers, for later attempts and for the rounds of one. */
  public float random(int position, int attempt, int round) {
    if (attempt == 0 && round == 0) return random(position);
    // MurmurHash3's finaliser, which is quick on a GPU.
    int bits = key(position) + ((attempt << 16) + round) * 0x9e3779b9;
    bits = (bits ^ bits >>> 16) * 0x85ebca6b;
    bits = (bits ^ bits >>> 13) * 0xc2b2ae35;
    return ((bits ^ bits >>> 16) >>> 8) * 0x1p-24f;
  }

  /** Returns what those are made from. */
  public int key(int position) {
    return (int) mix(mix(seed) + position + lead);
  }

  // SplitMix64.
  private static long mix(long value) {
    long bits = (value + 1) * 0x9e3779b97f4a7c15L;
    bits = (bits ^ bits >>> 30) * 0xbf58476d1ce4e5b9L;
    bits = (bits ^ bits >>> 27) * 0x94d049bb133111ebL;
    return bits ^ bits >>> 31;
  }
}
