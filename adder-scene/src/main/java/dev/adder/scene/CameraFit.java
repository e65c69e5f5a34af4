package dev.adder.scene;

import dev.adder.vision.SceneNetwork;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.ejml.simple.SimpleMatrix;

/** Fits a camera to a view's rays, by the homography from its image to their directions. */
final class CameraFit {
  // Below this share of a direction, dividing by z magnifies its errors too much.
  private static final double LEAST_Z = 0.1;

  /** Gives a channel of a pixel's ray: its direction, and then its origin. */
  interface Rays {
    float at(int x, int y, int channel);
  }

  private CameraFit() {}

  static Camera of(Rays rays, int width, int height) {
    var places = new ArrayList<double[]>();
    var directions = new ArrayList<SimpleMatrix>();
    double[] position = new double[3];
    double[] xs = samples(width);
    double[] ys = samples(height);
    for (double y : ys) {
      for (double x : xs) {
        double[] ray = sample(rays, x, y);
        places.add(new double[] {(2 * x + 1) / width - 1, (2 * y + 1) / height - 1});
        directions.add(unit(new SimpleMatrix(Arrays.copyOf(ray, 3))));
        for (int i = 0; i < 3; i++) position[i] += ray[3 + i] / xs.length / ys.length;
      }
    }
    SimpleMatrix turn = turnTowardsZ(directions);
    var pairs = new ArrayList<Homography.Pair>();
    for (int i = 0; i < places.size(); i++) {
      SimpleMatrix turned = turn.mult(directions.get(i));
      if (Math.abs(turned.get(2)) > 1e-4)
        pairs.add(
            new Homography.Pair(
                places.get(i)[0],
                places.get(i)[1],
                turned.get(0) / turned.get(2),
                turned.get(1) / turned.get(2)));
    }
    SimpleMatrix map = turn.transpose().mult(Homography.fit(pairs));
    return factor(map.determinant() < 0 ? map.negative() : map, position, width, height);
  }

  // The map is a rotation times a lower triangle, so its last column is the camera's z axis.
  private static Camera factor(SimpleMatrix map, double[] position, int width, int height) {
    SimpleMatrix rotation = axes(map.getColumn(2), map.getColumn(1));
    SimpleMatrix lower = rotation.transpose().mult(map);
    lower = lower.divide(lower.get(2, 2));
    if (lower.hasUncountable()) return factor(SimpleMatrix.identity(3), position, width, height);
    return new Camera(
        rotation.getDDRM().getData(),
        position,
        width / (2 * Math.clamp(lower.get(0, 0), 0.1, 10)),
        height / (2 * Math.clamp(lower.get(1, 1), 0.1, 10)),
        (lower.get(2, 0) + 1) * width / 2,
        (lower.get(2, 1) + 1) * height / 2);
  }

  // A view that faces sideways is fitted as if it faced ahead. Others get the official code's fit.
  private static SimpleMatrix turnTowardsZ(List<SimpleMatrix> directions) {
    SimpleMatrix mean = directions.stream().reduce(new SimpleMatrix(3, 1), SimpleMatrix::plus);
    if (mean.normF() == 0
        || directions.stream().allMatch(each -> each.get(2) * Math.signum(mean.get(2)) > LEAST_Z))
      return SimpleMatrix.identity(3);
    return axes(
            mean,
            SimpleMatrix.identity(3)
                .getColumn(Math.abs(mean.get(0)) < Math.abs(mean.get(1)) ? 0 : 1))
        .transpose();
  }

  // Returns the rotation whose last column is along one vector, and whose second is nearest
  // another.
  private static SimpleMatrix axes(SimpleMatrix ahead, SimpleMatrix down) {
    SimpleMatrix z = unit(ahead);
    SimpleMatrix y = unit(down.minus(z.scale(down.dot(z))));
    var x = new SimpleMatrix(3, 1);
    for (int i = 0; i < 3; i++)
      x.set(i, y.get((i + 1) % 3) * z.get((i + 2) % 3) - y.get((i + 2) % 3) * z.get((i + 1) % 3));
    return x.concatColumns(y, z);
  }

  private static SimpleMatrix unit(SimpleMatrix vector) {
    return vector.divide(Math.max(vector.normF(), 1e-300));
  }

  // One for each patch, from the first pixel to the last.
  private static double[] samples(int pixels) {
    int count = pixels / SceneNetwork.PATCH;
    return IntStream.range(0, count)
        .mapToDouble(i -> count == 1 ? (pixels - 1) / 2.0 : (pixels - 1.0) * i / (count - 1))
        .toArray();
  }

  private static double[] sample(Rays rays, double x, double y) {
    double[] ray = new double[SceneNetwork.RAY_CHANNELS];
    for (int corner = 0; corner < 4; corner++) {
      double weight = (corner % 2 == 0 ? 1 - x % 1 : x % 1) * (corner / 2 == 0 ? 1 - y % 1 : y % 1);
      for (int i = 0; weight > 0 && i < ray.length; i++)
        ray[i] += weight * rays.at((int) x + corner % 2, (int) y + corner / 2, i);
    }
    return ray;
  }
}
