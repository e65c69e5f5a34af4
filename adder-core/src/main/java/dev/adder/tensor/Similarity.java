package dev.adder.tensor;

import java.util.stream.IntStream;

/** How alike two vectors are. */
public final class Similarity {
  private Similarity() {}

  /** Returns the cosine of their angle, or 0 if either is all zeros. */
  public static double cosine(float[] a, float[] b) {
    return dot(a, b) / Math.max(Double.MIN_NORMAL, Math.sqrt(dot(a, a) * dot(b, b)));
  }

  private static double dot(float[] a, float[] b) {
    return IntStream.range(0, a.length).mapToDouble(i -> (double) a[i] * b[i]).sum();
  }
}
