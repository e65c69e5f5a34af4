package dev.adder.scene;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Status;
import dev.adder.vision.Cells;
import java.lang.foreign.MemorySegment;

/** What the model gives for one view, in the pixels of the padded image. */
final class Prediction {
  private static final double LARGEST_LOGARITHM = 15;

  final Patches image;

  private final Cells rays;
  private final MemorySegment depths;
  private final Camera camera;

  Prediction(Patches image, Cells rays, MemorySegment depths) {
    this.image = image;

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
    return finite(rays.values().getAtIndex(JAVA_FLOAT, Patches.index(rays, x, y, channel)));
  }

  float depth(int x, int y) {
    return depthOf(logarithm(x, y, 0));
  }

  float confidence(int x, int y) {
    return confidenceOf(logarithm(x, y, 1));
  }

  /** Returns the depths of a stretch of one line. */
  float[] depths(int left, int y, int count) {
    float[] line = logarithms(left, y, count, 0);
    for (int x = 0; x < count; x++) line[x] = depthOf(line[x]);
    return line;
  }

  float[] confidences(int left, int y, int count) {
    float[] line = logarithms(left, y, count, 1);
    for (int x = 0; x < count; x++) line[x] = confidenceOf(line[x]);
    return line;
  }

  private static float depthOf(float logarithm) {
    return (float) Math.exp(logarithm < LARGEST_LOGARITHM ? logarithm : LARGEST_LOGARITHM);
  }

  private static float confidenceOf(float logarithm) {
    return (float) Math.min(Float.MAX_VALUE, 1 + Math.exp(logarithm));
  }

  private float[] logarithms(int left, int y, int count, int channel) {
    float[] both = new float[2 * count];
    MemorySegment.copy(depths, JAVA_FLOAT, 8 * ((long) y * width() + left), both, 0, both.length);
    float[] line = new float[count];
    for (int x = 0; x < count; x++) line[x] = finite(both[2 * x + channel]);
    return line;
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
