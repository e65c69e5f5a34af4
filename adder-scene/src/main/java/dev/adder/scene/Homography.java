package dev.adder.scene;

import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;
import org.ejml.simple.SimpleMatrix;

/** Finds the projective map that most of some pairs of points agree on, by RANSAC. */
final class Homography {
  private static final int DRAWS = 100;
  private static final int DRAWN = 8;
  private static final int FEWEST = 4;
  private static final double THRESHOLD = 0.2;

  /** A point, and where it should go. */
  record Pair(double x, double y, double u, double v) {
    boolean agreesWith(double[] map) {
      double z = Math.max(1e-8, (map[6] * x + map[7] * y + map[8]) / map[8]) * map[8];
      double right = (map[0] * x + map[1] * y + map[2]) / z - u;
      double down = (map[3] * x + map[4] * y + map[5]) / z - v;
      return right * right + down * down < THRESHOLD * THRESHOLD;
    }
  }

  private Homography() {}

  /** Returns the map, up to a factor; or the identity, if too few pairs agree on any. */
  static SimpleMatrix fit(List<Pair> pairs) {
    var random = new SplittableRandom(42);
    List<Pair> best = List.of();
    for (int draw = 0; draw < DRAWS && best.size() < pairs.size(); draw++) {
      double[] map =
          solve(
              random
                  .ints(0, pairs.size())
                  .distinct()
                  .limit(Math.min(DRAWN, pairs.size()))
                  .mapToObj(pairs::get)
                  .toList());
      List<Pair> agreeing = pairs.stream().filter(pair -> pair.agreesWith(map)).toList();
      if (agreeing.size() > best.size()) best = agreeing;
    }
    return best.size() < FEWEST
        ? SimpleMatrix.identity(3)
        : new SimpleMatrix(3, 3, true, solve(best));
  }

  // The direct linear transform: each pair gives two equations, which are solved by least squares.
  private static double[] solve(List<Pair> pairs) {
    var equations =
        new SimpleMatrix(
            pairs.stream()
                .flatMap(
                    p ->
                        Stream.of(
                            new double[] {-p.x, -p.y, -1, 0, 0, 0, p.x * p.u, p.y * p.u, p.u},
                            new double[] {0, 0, 0, -p.x, -p.y, -1, p.x * p.v, p.y * p.v, p.v}))
                .toArray(double[][]::new));
    return equations.transpose().mult(equations).svd().getV().getColumn(8).getDDRM().getData();
  }
}
