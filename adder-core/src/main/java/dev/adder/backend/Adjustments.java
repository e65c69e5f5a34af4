package dev.adder.backend;

import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;

/** What penalties and a bias do to some tokens' logits. It grows with its answer. */
public final class Adjustments {
  /** A token's sign bit says that it counts as repeated. */
  public static final Struct ENTRY = new Struct("Adjustment", "int token", "float offset");

  /** It must stay empty. */
  public static final Adjustments NONE = new Adjustments(1);

  private final float repeat;
  private final Map<Integer, Integer> places = new HashMap<>();
  private int[] words = new int[16];

  /** Takes what divides a repeated token's logit, or multiplies it if it is negative. */
  public Adjustments(float repeat) {
    this.repeat = repeat;
  }

  public float repeat() {
    return repeat;
  }

  public boolean isEmpty() {
    return places.isEmpty();
  }

  public void markRepeated(int token) {
    int at = placeOf(token);
    words[at] |= Integer.MIN_VALUE;
  }

  /** Adds to a token's logit, after any penalty for repeating it. */
  public void add(int token, float amount) {
    int at = placeOf(token) + 1;
    words[at] = Float.floatToRawIntBits(Float.intBitsToFloat(words[at]) + amount);
  }

  private int placeOf(int token) {
    int at = places.computeIfAbsent(token, _ -> 2 * places.size());
    if (at == words.length) words = Arrays.copyOf(words, 2 * at);
    words[at] |= token;
    return at;
  }

  public void apply(float[] logits) {
    for (int at = 0; at < 2 * places.size(); at += 2) {
      int token = words[at] & Integer.MAX_VALUE;
      float by = words[at] < 0 ? repeat : 1;
      logits[token] =
          (logits[token] > 0 ? logits[token] / by : logits[token] * by)
              + Float.intBitsToFloat(words[at + 1]);
    }
  }

  /** Returns an {@link #ENTRY} for each token. */
  public MemorySegment entries() {
    return MemorySegment.ofArray(words).asSlice(0, (long) ENTRY.bytes() * places.size());
  }
}
