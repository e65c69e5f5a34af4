package dev.adder.program;

/**
 * Rotary position embedding: pair {@code i} of a head turns by {@code position * frequencies[i]}.
 *
 * @param interleaved whether pair i is dimensions (2i, 2i + 1) rather than (i, i + pairs)
 * @param magnitude a factor on both cosine and sine
 */
public record Rotary(float[] frequencies, boolean interleaved, float magnitude) {
  public int pairs() {
    return frequencies.length;
  }

  /** Returns the first dimension of a pair. */
  public int first(int pair) {
    return interleaved ? 2 * pair : pair;
  }

  public int second(int pair) {
    return interleaved ? 2 * pair + 1 : pair + pairs();
  }

  /** Writes each pair's cosine, then each pair's sine. Angles are FP32, as in training. */
  public void turns(int position, float[] out) {
    for (int i = 0; i < frequencies.length; i++) {
      float angle = position * frequencies[i];
      out[i] = (float) StrictMath.cos(angle) * magnitude;
      out[frequencies.length + i] = (float) StrictMath.sin(angle) * magnitude;
    }
  }
}
