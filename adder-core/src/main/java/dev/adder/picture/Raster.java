package dev.adder.picture;

import dev.adder.io.Bisection;
import dev.adder.io.Resampling;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Upright pixels, line by line, with a byte each for red, green and blue. */
public record Raster(int width, int height, byte[] bytes) {
  private static final int MOST_FRACTION_BITS = 22;

  /**
   * Scales to the very bytes that torchvision gives: along the lines first, with weights of 16
   * bits.
   */
  public Raster scaled(Size size, Filter filter) {
    Raster narrowed =
        size.width() == width ? this : across(FixedPoint.of(filter.between(width, size.width())));
    return size.height() == height
        ? narrowed
        : narrowed.down(FixedPoint.of(filter.between(height, size.height())));
  }

  private Raster across(FixedPoint taps) {
    int count = taps.firsts.length;
    byte[] out = new byte[Math.multiplyExact(3 * count, height)];
    IntStream.range(0, height).parallel().forEach(y -> across(taps, y, out));
    return new Raster(count, height, out);
  }

  private void across(FixedPoint taps, int y, byte[] out) {
    for (int x = 0, to = 3 * y * taps.firsts.length; x < taps.firsts.length; x++) {
      int at = 3 * (y * width + taps.firsts[x]);
      int red = 0;
      int green = 0;
      int blue = 0;
      for (int weight : taps.weights[x]) {
        red += weight * (bytes[at++] & 0xff);
        green += weight * (bytes[at++] & 0xff);
        blue += weight * (bytes[at++] & 0xff);
      }
      out[to++] = taps.level(red);
      out[to++] = taps.level(green);
      out[to++] = taps.level(blue);
    }
  }

  private Raster down(FixedPoint taps) {
    int length = 3 * width;
    byte[] out = new byte[Math.multiplyExact(length, taps.firsts.length)];
    IntStream.range(0, taps.firsts.length)
        .parallel()
        .forEach(
            y -> {
              int[] sums = new int[length];
              for (int k = 0; k < taps.weights[y].length; k++)
                addLine(taps.firsts[y] + k, taps.weights[y][k], sums);
              taps.write(sums, out, y * length);
            });
    return new Raster(width, taps.firsts.length, out);
  }

  private void addLine(int y, int weight, int[] sums) {
    int first = y * sums.length;
    for (int i = 0; i < sums.length; i++) sums[i] += weight * (bytes[first + i] & 0xff);
  }

  private record FixedPoint(int[] firsts, int[][] weights, int bits) {
    static FixedPoint of(Resampling resampling) {
      double largest =
          Stream.of(resampling.exactWeights())
              .flatMapToDouble(DoubleStream::of)
              .max()
              .orElseThrow();
      int bits =
          Bisection.first(
              0,
              MOST_FRACTION_BITS,
              tried -> Math.round(Math.scalb(largest, tried + 1)) > Short.MAX_VALUE);
      return new FixedPoint(
          resampling.firsts(),
          Stream.of(resampling.exactWeights())
              .map(
                  own ->
                      DoubleStream.of(own)
                          .mapToInt(
                              weight ->
                                  (int) (Math.scalb(weight, bits) + Math.copySign(0.5, weight)))
                          .toArray())
              .toArray(int[][]::new),
          bits);
    }

    byte level(int sum) {
      return (byte) Math.min(255, Math.max(0, (sum + (1 << (bits - 1))) >> bits));
    }

    void write(int[] sums, byte[] out, int first) {
      for (int i = 0; i < sums.length; i++) out[first + i] = level(sums[i]);
    }
  }
}
