package dev.adder.image;

import dev.adder.AdderException;
import dev.adder.Status;
import java.awt.image.BufferedImage;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.concurrent.Callable;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import javax.imageio.ImageIO;
import javax.imageio.ImageReader;
import javax.imageio.stream.MemoryCacheImageInputStream;

/** Decodes image files. Whatever a library throws on a bad one becomes an error that names it. */
final class Decoder {
  private static final Pattern INCOMPLETE = Pattern.compile("(?i)truncated|premature end");
  private static final int APP2 = 0xe2;
  private static final int START_OF_SCAN = 0xda;

  /** Something to do with a reader that is at the start of a file. */
  private interface Reading<T> {
    T apply(ImageReader reader) throws IOException;
  }

  private Decoder() {}

  static int[] sides(String source, byte[] bytes) {
    int[] sides =
        read(source, bytes, reader -> new int[] {reader.getWidth(0), reader.getHeight(0)});
    if (sides[0] < 1 || sides[1] < 1) throw damaged(source);
    return sides;
  }

  static BufferedImage decode(Photo photo) {
    return read(
        photo.source(),
        photo.bytes().get(),
        reader -> {
          // A JPEG that is cut short would otherwise be filled with grey.
          var incomplete = new AtomicBoolean();
          reader.addIIOReadWarningListener(
              (_, warning) -> incomplete.compareAndSet(false, INCOMPLETE.matcher(warning).find()));
          boolean unchanged =
              reader.getWidth(0) == (photo.isTransposed() ? photo.height() : photo.width())
                  && reader.getHeight(0) == (photo.isTransposed() ? photo.width() : photo.height());
          BufferedImage image = unchanged ? reader.read(0) : null;
          if (image == null || incomplete.get()) throw new IOException("incomplete");
          return image;
        });
  }

  static <T> T guarded(String source, Callable<T> work) {
    try {
      return work.call();
    } catch (Exception e) {
      throw damaged(source).because(e);
    }
  }

  static AdderException damaged(String source) {
    return Status.INVALID_ARGUMENT.error(
        "%s is damaged, or is not a JPEG, PNG or WebP image. Copy it again, or leave it out.",
        source);
  }

  private static <T> T read(String source, byte[] bytes, Reading<T> reading) {
    return guarded(
        source,
        () -> {
          try (var in =
              new MemoryCacheImageInputStream(new ByteArrayInputStream(withoutProfile(bytes)))) {
            ImageReader reader = ImageIO.getImageReaders(in).next();
            try {
              reader.setInput(in, false, true);
              return reading.apply(reader);
            } finally {
              reader.dispose();
            }
          }
        });
  }

  // The official loader ignores a JPEG's colour profile, so its segments become comments.
  private static byte[] withoutProfile(byte[] bytes) {
    if (bytes[0] != (byte) 0xff) return bytes;
    byte[] copy = bytes.clone();
    for (int at = 2;
        at + 4 <= copy.length && copy[at] == (byte) 0xff && copy[at + 1] != (byte) START_OF_SCAN;
        at += 2 + ByteBuffer.wrap(copy).getChar(at + 2)) {
      if (copy[at + 1] == (byte) APP2) copy[at + 1] = (byte) 0xfe;
    }
    return copy;
  }
}
