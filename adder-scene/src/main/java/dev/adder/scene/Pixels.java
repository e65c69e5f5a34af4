package dev.adder.scene;

import dev.adder.tensor.Resampling;
import java.awt.image.BufferedImage;
import java.awt.image.ColorModel;
import java.awt.image.IndexColorModel;
import java.nio.FloatBuffer;
import java.util.TreeMap;

/**
 * A photo's red, green and blue as they are stored: with no colour management, and alpha dropped.
 */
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
    var recent = new TreeMap<Integer, float[]>();
    var stored = FloatBuffer.allocate(3 * width * height);
    for (int y = 0; y < down.firsts().length; y++) {
      recent.headMap(down.firsts()[y]).clear();
      stored.put(
          across.along(
              down.blend(y, index -> recent.computeIfAbsent(index, _ -> line(image, index))), 3));
    }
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
    for (int y = 0; y < image.getHeight(); y++) {
      float[] line = line(image, y);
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

  private static float[] line(BufferedImage image, int y) {
    float[] line = new float[3 * image.getWidth()];
    ColorModel model = image.getColorModel();
    int bands = image.getRaster().getNumBands();
    int[] samples = image.getRaster().getPixels(0, y, image.getWidth(), 1, (int[]) null);
    for (int channel = 0; channel < 3; channel++) {
      int band = bands < 3 ? 0 : channel;
      float unit = 1f / ((1 << model.getComponentSize(band)) - 1);
      if (model instanceof IndexColorModel palette) {
        for (int x = 0; x < image.getWidth(); x++)
          line[3 * x + channel] =
              (palette.getRGB(samples[x * bands]) >> 16 - 8 * channel & 0xff) / 255f;
      } else {
        for (int x = 0; x < image.getWidth(); x++)
          line[3 * x + channel] = samples[x * bands + band] * unit;
      }
    }
    return line;
  }
}
