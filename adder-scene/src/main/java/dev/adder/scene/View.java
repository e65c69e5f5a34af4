package dev.adder.scene;

import dev.adder.image.Photo;
import java.util.Arrays;

/** One photo of a scene, and what the model made of it. */
public final class View {
  private interface Line {
    float[] at(int left, int y, int count);
  }

  final Photo photo;
  final Framing framing;
  final Prediction prediction;

  View(Photo photo, Framing framing, Prediction prediction) {
    this.photo = photo;
    this.framing = framing;
    this.prediction = prediction;
  }

  /** Returns the photo's file name, or a name for a video's frame. */
  public String name() {
    return photo.name();
  }

  /** Returns the camera in the photo's own pixels, once that is turned upright. */
  public Camera camera() {
    return mapCamera()
        .reframed(
            framing.cropLeft(),
            framing.cropTop(),
            (double) photo.width() / framing.scaledWidth(),
            (double) photo.height() / framing.scaledHeight());
  }

  /** Returns the camera in the pixels of {@link #depth} and {@link #confidence}. */
  public Camera mapCamera() {
    return prediction.camera().reframed(-padLeft(), -padTop(), 1, 1);
  }

  /** Returns each pixel's distance along the camera's z axis, line by line, at the model's size. */
  public float[][] depth() {
    return map(prediction::depths);
  }

  /** Returns how sure the model is of each depth, from one upwards. */
  public float[][] confidence() {
    return map(prediction::confidences);
  }

  /** Returns the angle from the photo's top to its bottom, in radians. */
  double fieldOfView() {
    return 2 * Math.atan(photo.height() / 2.0 / camera().fy());
  }

  int padLeft() {
    return framing.padLeft(prediction.width());
  }

  int padTop() {
    return framing.padTop(prediction.height());
  }

  private float[][] map(Line line) {
    float[][] lines = new float[framing.height()][];
    Arrays.setAll(lines, y -> line.at(padLeft(), padTop() + y, framing.width()));
    return lines;
  }
}
