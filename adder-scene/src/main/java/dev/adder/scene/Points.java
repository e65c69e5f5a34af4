package dev.adder.scene;

import java.util.Arrays;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/** Points in the order of their views, with three coordinates each and colours as 0xRRGGBB. */
record Points(float[] positions, int[] colours, float[] confidences) {
  Points(int count) {
    this(new float[3 * count], new int[count], new float[count]);
  }

  int count() {
    return colours.length;
  }

  Points where(IntPredicate wanted) {
    int[] indices = new int[count()];
    int found = 0;
    for (int i = 0; i < indices.length; i++) {
      indices[found] = i;
      found += wanted.test(i) ? 1 : 0;
    }
    return picked(Arrays.copyOf(indices, found));
  }

  /** Returns at most some of the points, from all over. */
  Points thinned(int most) {
    return count() <= most
        ? this
        : picked(IntStream.range(0, most).map(i -> (int) spread(i, most, count())).toArray());
  }

  /** Returns the i-th of some distinct indices under a total: evenly spread, but in no pattern. */
  static long spread(long i, long chosen, long total) {
    long first = i * total / chosen;
    // Multiples of the golden ratio fall evenly between whole numbers.
    return first
        + Math.unsignedMultiplyHigh(i * 0x9e3779b97f4a7c15L, (i + 1) * total / chosen - first);
  }

  /** Returns the median of each coordinate. */
  float[] centre() {
    Points few = thinned(100_000);
    float[] centre = new float[3];
    for (int axis = 0; axis < 3; axis++) {
      float[] values = new float[few.count()];
      for (int i = 0; i < values.length; i++) values[i] = few.positions[3 * i + axis];
      centre[axis] = percentile(values, 50);
    }
    return centre;
  }

  float[] distancesFrom(float[] centre) {
    float[] distances = new float[count()];
    for (int i = 0; i < positions.length; i++)
      distances[i / 3] += (positions[i] - centre[i % 3]) * (positions[i] - centre[i % 3]);
    for (int i = 0; i < distances.length; i++) distances[i] = (float) Math.sqrt(distances[i]);
    return distances;
  }

  /** Estimates a percentile, from up to 100,000 of the values. */
  static float percentile(float[] values, double percent) {
    float[] few = new float[Math.min(values.length, 100_000)];
    for (int i = 0; i < few.length; i++)
      few[i] = values[(int) spread(i, few.length, values.length)];
    Arrays.sort(few);
    return few[(int) Math.round(percent / 100 * (few.length - 1))];
  }

  private Points picked(int[] indices) {
    var some = new Points(indices.length);
    for (int i = 0; i < indices.length; i++) {
      for (int axis = 0; axis < 3; axis++)
        some.positions[3 * i + axis] = positions[3 * indices[i] + axis];
      some.colours[i] = colours[indices[i]];
      some.confidences[i] = confidences[indices[i]];
    }
    return some;
  }
}
