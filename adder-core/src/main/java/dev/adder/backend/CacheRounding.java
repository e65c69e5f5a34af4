package dev.adder.backend;

import dev.adder.tensor.Halves;
import dev.adder.tensor.WeightFormat;
import java.util.Arrays;

/**
 * One head's key or value in a rounded cache. Each group of 32 has an F16 scale that gives its
 * largest value the lowest level. In four bits the head is first mixed, so that one large dimension
 * does not take all the levels of its group.
 */
public record CacheRounding(WeightFormat type, int[] levels, short[] scales) {
  public static final int GROUP = 32;

  public static CacheRounding of(WeightFormat type, float[] head) {
    int groups = Math.ceilDiv(head.length, GROUP);
    int offset = offset(type);
    float[] x = Arrays.copyOf(head, groups * GROUP);
    mix(type, x, head.length);
    var rounded = new CacheRounding(type, new int[x.length], new short[groups]);
    for (int g = 0; g < groups; g++) {
      float peak = 0;
      for (int i = g * GROUP; i < (g + 1) * GROUP; i++)
        peak = Math.abs(x[i]) > Math.abs(peak) ? x[i] : peak;
      rounded.scales[g] = Halves.toF16(-peak / offset);
      float scale = Float.float16ToFloat(rounded.scales[g]);
      for (int i = g * GROUP; scale != 0 && i < (g + 1) * GROUP; i++)
        rounded.levels[i] = Math.clamp((long) Math.rint(x[i] / scale), -offset, offset - 1);
    }
    return rounded;
  }

  /** Returns what is added to a level to make its code. */
  public static int offset(WeightFormat type) {
    return type == WeightFormat.Q4_0 ? 8 : 128;
  }

  /**
   * Applies the Hadamard rotation if the type has one, over the largest power of two that divides
   * the size. It is its own inverse, and keeps dot products.
   */
  public static void mix(WeightFormat type, float[] head, int size) {
    if (type != WeightFormat.Q4_0) return;
    int span = Integer.lowestOneBit(size);
    for (int stride = 1; stride < span; stride *= 2) {
      for (int pair = 0; pair < size / 2; pair++) {
        int i = pair + (pair & -stride);
        float sum = head[i] + head[i + stride];
        head[i + stride] = head[i] - head[i + stride];
        head[i] = sum;
      }
    }
    for (int i = 0; i < size; i++) head[i] /= (float) Math.sqrt(span);
  }

  /** Returns the head as it comes back from the cache. */
  public float[] values(int size) {
    float[] head = new float[size];
    for (int i = 0; i < size; i++) head[i] = levels[i] * Float.float16ToFloat(scales[i / GROUP]);
    mix(type, head, size);
    return head;
  }
}
