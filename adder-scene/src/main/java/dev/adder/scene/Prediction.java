package dev.adder.scene;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Status;
import dev.adder.program.Grid;
import java.lang.foreign.MemorySegment;

/** What the model gives for one view, in the pixels of the padded image. */
final class Prediction {
  private static final double LARGEST_LOGARITHM = 15;

  final Patches image;
  private final Grid rayGrid;
  private final MemorySegment rays;
  private final MemorySegment depths;
  private final Camera camera;

  Prediction(Patches image, Grid rayGrid, MemorySegment rays, MemorySegment depths) {
    this.image = image;
    this.rayGrid = rayGrid;
    this.rays = rays;
    this.depths = depths;
    camera = CameraFit.of(this::ray, width(), height());
  }

  int width() {
    return image.width();
  }

  int height() {
    return image.height();
  }

  Camera camera() {
    return camera;
  }

  /** Returns a channel of a pixel's ray: three of its direction, and then three of its origin. */
  float ray(int x, int y, int channel) {
    return finite(rays.getAtIndex(JAVA_FLOAT, Patches.index(rayGrid, x, y, channel)));
  }

  float depth(int x, int y) {
    return (float) Math.exp(Math.min(LARGEST_LOGARITHM, logarithm(x, y, 0)));
  }

  float confidence(int x, int y) {
    return (float) Math.min(Float.MAX_VALUE, 1 + Math.exp(logarithm(x, y, 1)));
  }

  /** Returns a pixel's point. The official code takes the pixel's corner, not its centre. */
  double[] point(int x, int y) {
    return camera.unproject(x, y, depth(x, y));
  }

  private float logarithm(int x, int y, int channel) {
    return finite(depths.getAtIndex(JAVA_FLOAT, 2 * ((long) y * width() + x) + channel));
  }

  private static float finite(float value) {
    if (!Float.isFinite(value))
      throw Status.CORRUPT_MODEL.error(
          "The model gave NaN or infinity, so its weights are damaged. Download them again.");
    return value;
  }
}
