package dev.adder.image;

import java.awt.image.BufferedImage;
import java.awt.image.ColorModel;
import java.awt.image.DataBufferByte;
import java.awt.image.IndexColorModel;

/** An image's red, green and blue as they are stored: with no colour management. */
public final class Lines {
  private final BufferedImage image;
  private final float[][] recent;
  private final int[] samples;
  private final boolean onWhite;
  private int read;

  /**
   * Takes how many of the latest lines are asked for again, and whether alpha blends with white
   * rather than being dropped.
   */
  public Lines(BufferedImage image, int kept, boolean onWhite) {
    this.onWhite = onWhite;
    this.image = image;
    recent = new float[kept][3 * image.getWidth()];
    samples = new int[image.getRaster().getNumBands() * image.getWidth()];
  }

  /** Returns three values from 0 to 1 for each pixel, in an array that is later reused. */
  public float[] get(int y) {
    for (; read <= y; read++) {
      if (image.getType() == BufferedImage.TYPE_3BYTE_BGR) readUsual(recent[read % recent.length]);
      else readAny(recent[read % recent.length]);
    }
    return recent[y % recent.length];
  }

  private void readUsual(float[] line) {
    byte[] bytes = ((DataBufferByte) image.getRaster().getDataBuffer()).getData();
    int first = read * line.length;
    for (int i = 0; i < line.length; i += 3) {
      line[i] = (bytes[first + i + 2] & 0xff) * (1f / 255);
      line[i + 1] = (bytes[first + i + 1] & 0xff) * (1f / 255);
      line[i + 2] = (bytes[first + i] & 0xff) * (1f / 255);
    }
  }

  private void readAny(float[] line) {
    ColorModel model = image.getColorModel();
    int width = image.getWidth();
    int bands = samples.length / width;
    image.getRaster().getPixels(0, read, width, 1, samples);
    for (int channel = 0; channel < 3; channel++) {
      int band = bands < 3 ? 0 : channel;
      float unit = 1f / ((1 << model.getComponentSize(band)) - 1);
      if (model instanceof IndexColorModel palette) {
        for (int x = 0; x < width; x++)
          line[3 * x + channel] =
              (palette.getRGB(samples[x * bands]) >> 16 - 8 * channel & 0xff) / 255f;
      } else {
        for (int x = 0; x < width; x++) line[3 * x + channel] = samples[x * bands + band] * unit;
      }
    }
    for (int x = 0; onWhite && model.hasAlpha() && x < width; x++) {
      float alpha =
          model instanceof IndexColorModel palette
              ? palette.getAlpha(samples[x * bands]) / 255f
              : samples[x * bands + bands - 1] / ((1 << model.getComponentSize(bands - 1)) - 1f);
      for (int i = 3 * x; i < 3 * x + 3; i++) line[i] = line[i] * alpha + 1 - alpha;
    }
  }
}
