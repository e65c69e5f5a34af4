package dev.adder.scene;

import dev.adder.image.Lines;
import dev.adder.image.Photo;
import dev.adder.io.Resampling;
import java.awt.image.BufferedImage;
import java.nio.FloatBuffer;

/** Turns a photo upright, and scales it. */
final class Pixels {
  private Pixels() {}

  /** Returns the upright photo at a framing's scale: three values from 0 to 1 for each pixel. */
  static float[] scaled(Photo photo, Framing framing) {
    BufferedImage image = photo.decode();
    int width = framing.scaledWidth();
    int height = framing.scaledHeight();
    Resampling across = Resampling.linear(image.getWidth(), photo.isTransposed() ? height : width);
    Resampling down = Resampling.linear(image.getHeight(), photo.isTransposed() ? width : height);
    // Blending whole lines first is the order that the JIT can vectorise.
    var lines = new Lines(image, down.reach(), false);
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
    var upright = new BufferedImage(photo.width(), photo.height(), BufferedImage.TYPE_3BYTE_BGR);
    upright
        .getRaster()
        .setDataElements(0, 0, photo.width(), photo.height(), photo.upright(false).bytes());
    return upright;
  }

  static int packed(float red, float green, float blue) {
    return level(red) << 16 | level(green) << 8 | level(blue);
  }

  private static int level(float value) {
    return Math.clamp(Math.round(255 * value), 0, 255);
  }
}
