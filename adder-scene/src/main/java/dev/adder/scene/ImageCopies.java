package dev.adder.scene;

import com.drew.imaging.FileType;
import dev.adder.image.Photo;
import dev.adder.io.AtomicFile;
import dev.adder.io.FileErrors;
import dev.adder.io.Parallel;
import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import javax.imageio.IIOImage;
import javax.imageio.ImageIO;
import javax.imageio.ImageWriteParam;
import javax.imageio.ImageWriter;
import javax.imageio.stream.MemoryCacheImageOutputStream;

/**
 * Puts the photos beside their cameras. Trainers ignore EXIF, so a turned one is written upright.
 * The folder may be the photos' own, so nothing in it is ever replaced.
 */
final class ImageCopies {
  private static final float JPEG_QUALITY = 0.95f;

  private ImageCopies() {}

  /** Returns each photo's name there. */
  static List<String> write(Path folder, List<Photo> photos, int threads) {

    int together = Photo.decodableAtOnce(photos, threads);
    var names = new LinkedHashSet<String>();
    for (int first = 0; first < photos.size(); first += together) {
      List<Photo> some = photos.subList(first, Math.min(photos.size(), first + together));
      byte[][] contents = new byte[some.size()][];
      Parallel.forEach(
          threads,
          contents.length,
          i ->
              contents[i] =
                  isUsable(some.get(i)) ? some.get(i).bytes().get() : upright(some.get(i)));
      var files = new ArrayList<Path>();
      for (int i = 0; i < contents.length; i++) {
        files.add(place(folder, some.get(i), contents[i], names));
        names.add(String.valueOf(files.getLast().getFileName()));
      }
      Parallel.forEach(
          threads,
          contents.length,
          i -> {
            if (!Files.exists(files.get(i)))
              AtomicFile.write(files.get(i), out -> out.write(contents[i]));
          });
    }
    return List.copyOf(names);
  }

  private static boolean isUsable(Photo photo) {
    return photo.orientation() == 1
        && (photo.type() == FileType.Jpeg || photo.type() == FileType.Png);
  }

  // Finds a name that is free, or that has this content already.
  private static Path place(Path folder, Photo photo, byte[] content, Set<String> taken) {
    String stem = photo.name().replaceFirst("\\.[^.]*$", "");
    String usual = photo.type() == FileType.Png ? ".png" : ".jpg";
    String extension =
        isUsable(photo) && stem.length() < photo.name().length()
            ? photo.name().substring(stem.length())
            : usual;
    for (int copy = 1; ; copy++) {
      Path file = folder.resolve(stem + (copy == 1 ? "" : "-" + copy) + extension);
      String name = String.valueOf(file.getFileName());
      try {
        if (taken.stream().anyMatch(name::equalsIgnoreCase)) continue;
        if (!Files.exists(file)
            || Files.size(file) == content.length
                && Arrays.equals(Files.readAllBytes(file), content)) return file;
      } catch (IOException e) {
        throw FileErrors.writing(file, e);
      }
    }
  }

  private static byte[] upright(Photo photo) {
    return photo.type() == FileType.Png
        ? encode(Pixels.upright(photo), "png", 0.8f)
        : encode(Pixels.upright(photo), "jpeg", JPEG_QUALITY);
  }

  /** Encodes an image. For a PNG, a higher quality only means quicker and looser packing. */
  static byte[] encode(BufferedImage image, String format, float quality) {
    var bytes = new ByteArrayOutputStream();
    ImageWriter writer = ImageIO.getImageWritersByFormatName(format).next();
    try (var out = new MemoryCacheImageOutputStream(bytes)) {
      ImageWriteParam options = writer.getDefaultWriteParam();
      options.setCompressionMode(ImageWriteParam.MODE_EXPLICIT);
      options.setCompressionQuality(quality);
      writer.setOutput(out);
      writer.write(null, new IIOImage(image, null, null), options);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } finally {
      writer.dispose();
    }
    return bytes.toByteArray();
  }
}
