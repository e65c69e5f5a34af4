package dev.adder.scene;

import dev.adder.io.Npy;
import java.awt.image.BufferedImage;
import java.nio.file.Path;

/** Writes a view's depth or confidence. */
final class Maps {
  private Maps() {}

  /**
   * Writes the values for NumPy, and a picture in which the least is black and the most is white.
   */
  static void write(Path stem, float[][] lines) {
    int width = lines[0].length;
    Binary.write(
        Path.of(stem + ".npy"),
        out -> {
          out.bytes(Npy.header(lines.length, width));
          for (float[] line : lines) out.floats(line);
        });
    // A few outliers would otherwise leave the rest one grey.
    float[] sample = new float[Math.min(4096, width * lines.length)];
    for (int i = 0; i < sample.length; i++) {
      int pixel = (int) Points.spread(i, sample.length, (long) width * lines.length);
      sample[i] = lines[pixel / width][pixel % width];
    }
    float least = Points.percentile(sample, 1);
    float range = Points.percentile(sample, 99) - least;
    byte[] greys = new byte[width * lines.length];
    for (int y = 0; y < lines.length; y++) shade(lines[y], least, 255 / range, greys, y * width);
    var picture = new BufferedImage(width, lines.length, BufferedImage.TYPE_BYTE_GRAY);
    picture.getRaster().setDataElements(0, 0, width, lines.length, greys);
    Binary.write(
        Path.of(stem + ".png"), out -> out.bytes(ImageCopies.encode(picture, "png", 0.8f)));
  }

  private static void shade(float[] line, float least, float gain, byte[] greys, int at) {
    for (int x = 0; x < line.length; x++)
      greys[at + x] = (byte) Math.max(0, Math.min(255, (int) ((line[x] - least) * gain)));
  }
}
