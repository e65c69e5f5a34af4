package dev.adder;

import dev.adder.picture.Picture;
import java.nio.file.Path;

/**
 * A picture for a model that sees: a JPEG, PNG, WebP or BMP of up to 256 million pixels. Reading
 * one needs {@code dev.adder:adder-image} on the class path. Immutable. Only Adder implements this
 * interface.
 */
public interface Image {
  /**
   * Reads a file now.
   *
   * @throws AdderException if it is missing, too large, or no picture
   */
  static Image of(Path file) {
    return Picture.read(file.toString(), Picture.bytesOf(file));
  }

  /** Takes a copy of a file's bytes. */
  static Image of(byte[] bytes) {
    return Picture.read("The picture", bytes.clone());
  }

  /** Returns the pixels in a line, once the picture is turned as its EXIF data say. */
  int width();

  /** Returns the number of lines. */
  int height();
}
