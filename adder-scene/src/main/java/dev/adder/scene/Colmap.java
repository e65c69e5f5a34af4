package dev.adder.scene;

import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;
import org.ejml.simple.SimpleMatrix;

/** Writes COLMAP's binary model. No features were matched, so points have no tracks. */
final class Colmap {
  private static final int PINHOLE = 1;
  // Splat trainers start a Gaussian at each point, and add their own.
  private static final int MOST_POINTS = 250_000;

  private Colmap() {}

  static void write(Path folder, Points all, List<View> views, List<String> names) {
    Binary.write(
        folder.resolve("cameras.bin"),
        out -> {
          out.next().putLong(views.size());
          for (int i = 0; i < views.size(); i++) {
            View view = views.get(i);
            Camera camera = view.camera();
            out.next()
                .putInt(i + 1)
                .putInt(PINHOLE)
                .putLong(view.photo.width())
                .putLong(view.photo.height());
            out.next()
                .putDouble(camera.fx())
                .putDouble(camera.fy())
                .putDouble(camera.cx())
                .putDouble(camera.cy());
          }
        });
    Binary.write(
        folder.resolve("images.bin"),
        out -> {
          out.next().putLong(views.size());
          for (int i = 0; i < views.size(); i++) {
            out.next().putInt(i + 1);
            for (double value : fromWorld(views.get(i).camera())) out.next().putDouble(value);
            out.next().putInt(i + 1);
            out.text(names.get(i) + "\0");
            out.next().putLong(0);
          }
        });
    Points points = all.thinned(MOST_POINTS);
    Binary.write(
        folder.resolve("points3D.bin"),
        out -> {
          out.next().putLong(points.count());
          for (int i = 0; i < points.count(); i++) {
            out.next().putLong(i + 1L);
            for (int axis = 0; axis < 3; axis++)
              out.next().putDouble(points.positions()[3 * i + axis]);
            out.colour(points.colours()[i]);
            out.next().putDouble(0).putLong(0);
          }
        });
  }

  /**
   * Returns the motion from the world to a camera: a quaternion (w, x, y, z), then a translation.
   */
  static double[] fromWorld(Camera camera) {
    SimpleMatrix r = new SimpleMatrix(3, 3, true, camera.rotation()).transpose();
    // Each row is the quaternion times four of one of its parts. The largest part gives the best.
    double[][] rows = {
      {
        1 + r.trace(),
        r.get(2, 1) - r.get(1, 2),
        r.get(0, 2) - r.get(2, 0),
        r.get(1, 0) - r.get(0, 1)
      },
      {
        r.get(2, 1) - r.get(1, 2),
        1 + 2 * r.get(0, 0) - r.trace(),
        r.get(0, 1) + r.get(1, 0),
        r.get(0, 2) + r.get(2, 0)
      },
      {
        r.get(0, 2) - r.get(2, 0),
        r.get(0, 1) + r.get(1, 0),
        1 + 2 * r.get(1, 1) - r.trace(),
        r.get(1, 2) + r.get(2, 1)
      },
      {
        r.get(1, 0) - r.get(0, 1),
        r.get(0, 2) + r.get(2, 0),
        r.get(1, 2) + r.get(2, 1),
        1 + 2 * r.get(2, 2) - r.trace()
      }
    };
    SimpleMatrix best =
        Stream.of(rows)
            .map(SimpleMatrix::new)
            .max(Comparator.comparingDouble(SimpleMatrix::normF))
            .orElseThrow();
    return best.divide(best.normF())
        .concatRows(r.mult(new SimpleMatrix(camera.position())).negative())
        .getDDRM()
        .getData();
  }
}
