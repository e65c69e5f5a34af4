package dev.adder.scene;

import dev.adder.io.Resampling;
import java.awt.image.BufferedImage;
import java.nio.FloatBuffer;

/** Turns a photo upright, and scales it. */
final class Pixels {
  private Pixels() {}

  /** Returns the upright photo at a framing's scale: three values from 0 to 1 for each pixel. */
  static float[] scaled(Photo photo, Framing framing) {
    BufferedImage image = Decoder.decode(photo);
    int width = framing.scaledWidth();
    int height = framing.scaledHeight();
    Resampling across = Resampling.linear(image.getWidth(), photo.isTransposed() ? height : width);
    Resampling down = Resampling.linear(image.getHeight(), photo.isTransposed() ? width : height);
    // Blending whole lines first is the order that the JIT can vectorise.
    var lines = new Lines(image, down.reach());
    float[] blended = new float[3 * image.getWidth()];
    var stored = FloatBuffer.allocate(3 * width * height);
    for (int y = 0; y < down.firsts().length; y++)
      stored.put(across.along(down.blend(y, lines::get, blended), 3));
    if (photo.orientation() == 1) return stored.array();
    float[] upright = new float[stored.capacity()];
    for (int i = 0; i < width * height; i++)
      System.arraycopy(
          stored.array(),
          3 * photo.storedIndex(i % width, i / width, width, height),
          upright,
          3 * i,
          3);
    return upright;
  }

  /** Returns the whole photo, upright. */
  static BufferedImage upright(Photo photo) {
    BufferedImage image = Decoder.decode(photo);
    int[] stored = new int[photo.width() * photo.height()];
    var lines = new Lines(image, 1);
    for (int y = 0; y < image.getHeight(); y++) {
      float[] line = lines.get(y);
      for (int x = 0; x < image.getWidth(); x++)
        stored[y * image.getWidth() + x] = packed(line[3 * x], line[3 * x + 1], line[3 * x + 2]);
    }
    var upright = new BufferedImage(photo.width(), photo.height(), BufferedImage.TYPE_INT_RGB);
    int[] line = new int[photo.width()];
    for (int y = 0; y < photo.height(); y++) {
      for (int x = 0; x < line.length; x++)
        line[x] = stored[photo.storedIndex(x, y, photo.width(), photo.height())];
      upright.getRaster().setDataElements(0, y, line.length, 1, line);
    }
    return upright;
  }

  static int packed(float red, float green, float blue) {
    return level(red) << 16 | level(green) << 8 | level(blue);
  }

  private static int level(float value) {
    return Math.clamp(Math.round(255 * value), 0, 255);
  }
}
