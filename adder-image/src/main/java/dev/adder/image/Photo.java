package dev.adder.image;

import com.drew.imaging.FileType;
import com.drew.imaging.FileTypeDetector;
import com.drew.imaging.ImageMetadataReader;
import com.drew.imaging.ImageProcessingException;
import com.drew.metadata.exif.ExifDirectoryBase;
import com.drew.metadata.exif.ExifIFD0Directory;
import dev.adder.Status;
import dev.adder.picture.Picture;
import dev.adder.picture.Raster;
import java.awt.image.BufferedImage;
import java.io.BufferedInputStream;
import java.io.ByteArrayInputStream;
import java.io.File;
import java.io.IOException;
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
public record Photo(
    String source, Supplier<byte[]> bytes, FileType type, int width, int height, int orientation) {
  private static final long MOST_PIXELS = 256_000_000;

  private static final Set<FileType> READABLE =
      EnumSet.of(FileType.Jpeg, FileType.Png, FileType.WebP, FileType.Bmp);

  public static Photo of(Path file) {
    return of(file.toString(), () -> Picture.bytesOf(file));
  }

  public static Photo of(String source, Supplier<byte[]> supplier) {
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

  /** Returns the pixels as they are stored. */
  public BufferedImage decode() {
    return Decoder.decode(this);
  }

  /**
   * Returns the upright pixels. What is transparent becomes white if asked, as people see it, and
   * otherwise has its stored colour.
   */
  public Raster upright(boolean onWhite) {
    BufferedImage image = decode();
    var lines = new Lines(image, 1, onWhite);
    byte[] upright = new byte[3 * width * height];
    for (int y = 0; y < image.getHeight(); y++) {
      float[] line = lines.get(y);
      for (int x = 0; x < image.getWidth(); x++) {
        int to = 3 * uprightIndex(x, y);
        for (int channel = 0; channel < 3; channel++)
          upright[to + channel] = (byte) (int) (255 * line[3 * x + channel] + 0.5f);
      }
    }
    return new Raster(width, height, upright);
  }

  private int uprightIndex(int storedX, int storedY) {
    int x = isTransposed() ? storedY : storedX;
    int y = isTransposed() ? storedX : storedY;
    return (flipsLines() ? height - 1 - y : y) * width + (flipsColumns() ? width - 1 - x : x);
  }

  private boolean flipsColumns() {
    return orientation == 2 || orientation == 3 || orientation == 6 || orientation == 7;
  }

  private boolean flipsLines() {
    return orientation == 3 || orientation == 4 || orientation >= 7;
  }

  public String name() {
    return source.substring(source.lastIndexOf(File.separatorChar) + 1);
  }

  /** Returns how many of some threads may decode photos at once, within half of the heap. */
  public static int decodableAtOnce(List<Photo> photos, int threads) {
    long largest =
        photos.stream().mapToLong(photo -> 12L * photo.width * photo.height).max().orElseThrow();
    return Math.clamp(Runtime.getRuntime().maxMemory() / 2 / largest, 1, threads);
  }

  /** Says whether the stored lines are the upright image's columns. */
  public boolean isTransposed() {
    return orientation > 4;
  }

  /** Returns where a pixel of the upright image, at some size, is among the stored ones. */
  public int storedIndex(int x, int y, int columns, int lines) {
    int column = flipsColumns() ? columns - 1 - x : x;
    int line = flipsLines() ? lines - 1 - y : y;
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
  public Stream<Path> file() {
    return Stream.of(new File(source)).filter(File::isFile).map(File::toPath);
  }
}
