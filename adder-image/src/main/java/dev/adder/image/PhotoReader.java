package dev.adder.image;

import dev.adder.Status;
import dev.adder.picture.Picture;

/** Decodes pictures for models that see. */
public final class PhotoReader implements Picture.Reader {
  // The decoder's own pixels, of up to 16 bits in four channels, and then the upright ones.
  private static final long MOST_BYTES_A_PIXEL = 11;

  public PhotoReader() {}

  @Override
  public Picture read(String name, byte[] bytes) {
    Photo photo = Photo.of(name, () -> bytes);
    if (MOST_BYTES_A_PIXEL * photo.width() * photo.height()
        > Runtime.getRuntime().maxMemory() / 4 * 3)
      throw Status.OUT_OF_MEMORY.error(
          "%s has %,d by %,d pixels, which Java's heap has no room for. Scale it down.",
          name, photo.width(), photo.height());
    return Picture.of(bytes, photo.width(), photo.height(), () -> photo.upright(true));
  }
}
