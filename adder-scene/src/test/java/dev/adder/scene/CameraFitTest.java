package dev.adder.scene;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import java.util.Arrays;
import org.ejml.simple.SimpleMatrix;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A camera of known pose inside a sphere, where each pixel's depth and point can be worked out. */
class CameraFitTest {
  private static final int WIDTH = 168;
  private static final int HEIGHT = 112;
  private static final double RADIUS = 5;
  private static final SimpleMatrix POSITION = new SimpleMatrix(new double[] {1, -2, 0.5});

  private static SimpleMatrix turn(int axis, double degrees) {
    SimpleMatrix turn = SimpleMatrix.identity(3);
    int a = (axis + 1) % 3;
    int b = (axis + 2) % 3;
    turn.set(a, a, Math.cos(Math.toRadians(degrees)));
    turn.set(b, b, turn.get(a, a));
    turn.set(b, a, Math.sin(Math.toRadians(degrees)));
    turn.set(a, b, -turn.get(b, a));
    return turn;
  }

  private static SimpleMatrix direction(SimpleMatrix rotation, double x, double y) {
    return rotation.mult(
        new SimpleMatrix(new double[] {(x - WIDTH / 2.0) / 150, (y - HEIGHT / 2.0) / 140, 1}));
  }

  @ParameterizedTest
  @CsvSource({
    "0, 0, 0",
    "20, -10, 5",
    "60, 0, 0",
    "90, 0, 0",
    "-89.99, 3, 40",
    "0, 90, 0",
    "135, -20, 0",
    "180, 0, 0",
    "0, 180, 0",
    "0, 0, 180"
  })
  void raysGiveTheCameraAndDepthsGiveThePoints(double yaw, double pitch, double roll) {
    SimpleMatrix rotation = turn(1, yaw).mult(turn(0, pitch)).mult(turn(2, roll));
    Camera camera =
        CameraFit.of(
            (x, y, channel) -> {
              // One corner's rays point elsewhere, and must not count.
              SimpleMatrix direction =
                  x < 25 && y < 25
                      ? direction(rotation, x + 90, y + 20)
                      : direction(rotation, x + 0.5, y + 0.5);
              return (float) (channel < 3 ? direction.get(channel) : POSITION.get(channel - 3));
            },
            WIDTH,
            HEIGHT);
    assertThat(camera.rotation()).containsExactly(rotation.getDDRM().getData(), within(1e-5));
    assertThat(new double[] {camera.fx(), camera.fy(), camera.cx(), camera.cy()})
        .containsExactly(new double[] {150, 140, 84, 56}, within(1e-3));
    for (int x = 0; x < WIDTH; x += 17) {
      SimpleMatrix ray = direction(rotation, x, 0.6 * x);
      double half = ray.dot(POSITION) / ray.dot(ray);
      double depth =
          Math.sqrt(half * half + (RADIUS * RADIUS - POSITION.dot(POSITION)) / ray.dot(ray)) - half;
      var point = new SimpleMatrix(camera.unproject(x, 0.6 * x, depth));
      assertThat(point.normF()).isCloseTo(RADIUS, within(1e-4));
      assertThat(moved(point, Colmap.fromWorld(camera)).get(2)).isCloseTo(depth, within(1e-4));
    }
  }

  // Turns a point by a quaternion, as q p q', and then shifts it.
  private static SimpleMatrix moved(SimpleMatrix point, double[] motion) {
    var cross =
        new SimpleMatrix(
            3,
            3,
            true,
            0,
            -motion[3],
            motion[2],
            motion[3],
            0,
            -motion[1],
            -motion[2],
            motion[1],
            0);
    return point
        .plus(2 * motion[0], cross.mult(point))
        .plus(2, cross.mult(cross).mult(point))
        .plus(new SimpleMatrix(Arrays.copyOfRange(motion, 4, 7)));
  }

  @Test
  void raysThatSayNothingStillGiveACamera() {
    for (float value : new float[] {0, 1}) {
      Camera camera = CameraFit.of((_, _, _) -> value, 14, 42);
      assertThat(camera.rotation()).hasSize(9);
      assertThat(new SimpleMatrix(3, 3, true, camera.rotation()).determinant())
          .isCloseTo(1, within(1e-9));
    }
  }
}
