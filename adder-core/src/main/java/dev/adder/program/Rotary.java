package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.nio.FloatBuffer;

/**
 * Rotary position embedding: pair {@code i} of a head turns by {@code position * frequencies[i]}.
 *
 * @param interleaved whether pair i is dimensions (2i, 2i + 1) rather than (i, i + pairs)
 * @param magnitude a factor on both cosine and sine
 * @param axes empty, or for each pair which of a row's coordinates stands for its position
 */
public record Rotary(float[] frequencies, boolean interleaved, float magnitude, int[] axes) {
  public static final int TIME = 0;
  public static final int LINE = 1;
  public static final int COLUMN = 2;

  public Rotary(float[] frequencies, boolean interleaved, float magnitude) {
    this(frequencies, interleaved, magnitude, new int[0]);
  }

  public boolean hasAxes() {
    return axes.length > 0;
  }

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
    turns(position, position, position, out);
  }

  public void turns(int time, int line, int column, float[] out) {
    for (int i = 0; i < frequencies.length; i++) {
      int axis = hasAxes() ? axes[i] : TIME;
      float angle = (axis == TIME ? time : axis == LINE ? line : column) * frequencies[i];
      out[i] = (float) StrictMath.cos(angle) * magnitude;
      out[frequencies.length + i] = (float) StrictMath.sin(angle) * magnitude;
    }
  }

  /** Returns the turns of each of the first positions, as one vector. */
  public Tensor table(int positions) {
    float[] one = new float[2 * pairs()];
    var all = FloatBuffer.allocate(positions * one.length);
    for (int position = 0; position < positions; position++) {
      turns(position, one);
      all.put(one);
    }
    return Tensor.ofFloats("turns", 1, all.array());
  }
}
