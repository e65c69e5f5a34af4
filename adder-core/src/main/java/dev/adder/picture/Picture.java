package dev.adder.picture;

import static java.util.Objects.requireNonNull;

import dev.adder.Image;
import dev.adder.Status;
import dev.adder.io.Digests;
import dev.adder.io.FileErrors;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.SoftReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Objects;
import java.util.ServiceLoader;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * An image file, whose pixels are decoded only when a tower needs them.
 *
 * @param digest the SHA-256 of its bytes
 */
public record Picture(byte[] bytes, String digest, int width, int height, Supplier<Raster> pixels)
    implements Image {
  public static final int MOST_IN_A_PROMPT = 100;
  private static final long MOST_BYTES = 1 << 30;

  /** Reads image files. The module adder-image has the one that {@link ServiceLoader} finds. */
  public interface Reader {
    /** Checks a file's header. The name is for errors. */
    Picture read(String name, byte[] bytes);
  }

  public static Picture of(byte[] bytes, int width, int height, Supplier<Raster> pixels) {
    // They are checked before an answer starts, and scaled soon after.
    var kept = new AtomicReference<>(new SoftReference<@Nullable Raster>(null));
    Supplier<Raster> keeping =
        () -> {
          Raster known = requireNonNull(kept.get()).get();
          if (known != null) return known;
          Raster decoded = pixels.get();
          kept.set(new SoftReference<>(decoded));
          return decoded;
        };
    return new Picture(
        bytes, HexFormat.of().formatHex(Digests.sha256(bytes)), width, height, keeping);
  }

  public static Picture of(Image image) {
    if (Objects.requireNonNull(image, "image") instanceof Picture picture) return picture;
    throw Status.INVALID_ARGUMENT.error("The image is not Adder's own. Make it with Image.of.");
  }

  public static Picture read(String name, byte[] bytes) {
    return ServiceLoader.load(Reader.class, Reader.class.getClassLoader())
        .findFirst()
        .orElseThrow(
            () ->
                Status.UNSUPPORTED.error(
                    "Pictures cannot be decoded. Add the dependency dev.adder:adder-image."))
        .read(name, bytes);
  }

  public static byte[] bytesOf(Path file) {
    try (InputStream in = Files.newInputStream(file)) {
      byte[] bytes = Files.size(file) > MOST_BYTES ? null : in.readNBytes((int) MOST_BYTES);
      if (bytes == null || in.read() >= 0)
        throw Status.INVALID_ARGUMENT.error(
            "%s is larger than 1 GiB. Scale it down, or leave it out.", file);
      return bytes;
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
  }

  /** Throws unless all of it can be decoded. */
  public void check() {
    Raster _ = pixels.get();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Picture picture && digest.equals(picture.digest);
  }

  @Override
  public int hashCode() {
    return digest.hashCode();
  }

  @Override
  public String toString() {
    return "Image[" + width + "x" + height + "]";
  }
}
