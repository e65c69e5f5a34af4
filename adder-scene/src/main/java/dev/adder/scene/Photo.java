package dev.adder.scene;

import com.drew.imaging.FileType;
import com.drew.imaging.FileTypeDetector;
import com.drew.imaging.ImageMetadataReader;
import com.drew.imaging.ImageProcessingException;
import com.drew.metadata.exif.ExifDirectoryBase;
import com.drew.metadata.exif.ExifIFD0Directory;
import dev.adder.Status;
import dev.adder.io.FileErrors;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * An image file, of which only the header has been looked at.
 *
 * @param source its path, or the name of a video's frame
 * @param width that of the upright image, like the height
 * @param orientation EXIF's, from 1 for upright to 8
 */
record Photo(
    String source, Supplier<byte[]> bytes, FileType type, int width, int height, int orientation) {
  private static final long MOST_PIXELS = 256_000_000;
  private static final long MOST_BYTES = 1 << 30;
  private static final Set<FileType> READABLE =
      EnumSet.of(FileType.Jpeg, FileType.Png, FileType.WebP, FileType.Bmp);

  static Photo of(Path file) {
    if (file.toFile().length() > MOST_BYTES)
      throw Status.INVALID_ARGUMENT.error(
          "%s is larger than 1 GiB. Scale it down, or leave it out.", file);
    return of(
        file.toString(),
        () -> {
          try {
            return Files.readAllBytes(file);
          } catch (IOException e) {
            throw FileErrors.reading(file, e);
          }
        });
  }

  static Photo of(String source, Supplier<byte[]> supplier) {
    byte[] bytes = supplier.get();
    FileType type =
        Decoder.guarded(
            source,
            () ->
                FileTypeDetector.detectFileType(
                    new BufferedInputStream(new ByteArrayInputStream(bytes))));
    if (type == FileType.Heif || type == FileType.Avif)
      throw Status.UNSUPPORTED.error(
          "%s is HEIC or AVIF, which Adder does not read. Convert it to JPEG, as with heif-convert"
              + " or sips.",
          source);
    if (!READABLE.contains(type)) throw Decoder.damaged(source);
    int[] sides = Decoder.sides(source, bytes);
    if ((long) sides[0] * sides[1] > MOST_PIXELS)
      throw Status.INVALID_ARGUMENT.error(
          "%s has %,d by %,d pixels, and the limit is %,d in all. Scale it down, or leave it out.",
          source, sides[0], sides[1], MOST_PIXELS);
    int orientation = orientation(bytes, type);
    return new Photo(
        source,
        supplier,
        type,
        sides[orientation > 4 ? 1 : 0],
        sides[orientation > 4 ? 0 : 1],
        orientation);
  }

  String name() {
    return source.substring(source.lastIndexOf(File.separatorChar) + 1);
  }

  /** Returns how many of some threads may decode photos at once, within half of the heap. */
  static int decodableAtOnce(List<Photo> photos, int threads) {
    long largest =
        photos.stream().mapToLong(photo -> 12L * photo.width * photo.height).max().orElseThrow();
    return Math.clamp(Runtime.getRuntime().maxMemory() / 2 / largest, 1, threads);
  }

  /** Says whether the stored lines are the upright image's columns. */
  boolean isTransposed() {
    return orientation > 4;
  }

  /** Returns where a pixel of the upright image, at some size, is among the stored ones. */
  int storedIndex(int x, int y, int columns, int lines) {
    int column =
        orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7
            ? columns - 1 - x
            : x;
    int line = orientation == 3 || orientation == 4 || orientation >= 7 ? lines - 1 - y : y;
    return isTransposed() ? column * lines + line : line * columns + column;
  }

  private static int orientation(byte[] bytes, FileType type) {
    try {
      // The library would unpack a PNG's compressed notes, whatever their size.
      ExifIFD0Directory exif =
          (type == FileType.Png
                  ? PngExif.read(bytes)
                  : ImageMetadataReader.readMetadata(
                      new ByteArrayInputStream(bytes), bytes.length, type))
              .getFirstDirectoryOfType(ExifIFD0Directory.class);
      Integer value = exif == null ? null : exif.getInteger(ExifDirectoryBase.TAG_ORIENTATION);
      return value == null || value < 1 || value > 8 ? 1 : value;
    } catch (IOException | ImageProcessingException | RuntimeException damagedNotes) {
      return 1;
    }
  }

  /** Returns the file, unless this is a video's frame. */
  Stream<Path> file() {
    return Stream.of(new File(source)).filter(File::isFile).map(File::toPath);
  }
}
