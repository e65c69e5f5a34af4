package dev.adder.scene;

import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.image.Photo;
import dev.adder.io.FileErrors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Finds the photos among files, folders and videos. */
final class Inputs {
  static final int MOST_VIEWS = 5000;
  private static final Pattern PHOTO =
      Pattern.compile("(?is).*\\.(jpe?g|jpe|jfif|png|webp|bmp|hei[cf]|avif)");
  private static final Pattern VIDEO =
      Pattern.compile("(?is).*\\.(mp4|m4v|mov|mkv|webm|avi|mts|m2ts|gif)");
  private static final Pattern DIGITS = Pattern.compile("0*(\\d+)");
  private static final int NAMED_IN_A_NOTICE = 5;

  private Inputs() {}

  static List<Photo> collect(List<Path> inputs, Listener listener) {
    if (inputs.isEmpty())
      throw Status.INVALID_ARGUMENT.error(
          "There are no photos. Name some, or a folder, or a video.");
    var photos = new ArrayList<Photo>();
    var skipped = new ArrayList<String>();
    for (Path input : inputs) {
      if (!Files.exists(input))
        throw FileErrors.reading(input, new NoSuchFileException(input.toString()));
      List<Path> files = Files.isDirectory(input) ? listed(input) : List.of(input);
      boolean hasPhotos = files.stream().anyMatch(file -> is(PHOTO, file));
      for (Path file : files) {
        if (is(PHOTO, file) || inputs.equals(List.of(file)) && !is(VIDEO, file))
          photos.add(Photo.of(file));
        // Phones keep a short film beside each live photo.
        else if (is(VIDEO, file) && !hasPhotos) photos.addAll(Video.frames(file));
        else skipped.add(String.valueOf(file.getFileName()));
        if (photos.size() > MOST_VIEWS)
          throw Status.INVALID_ARGUMENT.error(
              "There are more than %,d views. Give fewer photos, or a shorter video.", MOST_VIEWS);
      }
    }
    if (!skipped.isEmpty())
      listener.notice(
          "Skipping what is not a photo: "
              + String.join(", ", skipped.subList(0, Math.min(NAMED_IN_A_NOTICE, skipped.size())))
              + (skipped.size() > NAMED_IN_A_NOTICE
                  ? " and " + (skipped.size() - NAMED_IN_A_NOTICE) + " more."
                  : "."));
    if (photos.isEmpty())
      throw Status.NOT_FOUND.error(
          "%s holds no JPEG, PNG or WebP file. Name the folder that the photos are in.",
          inputs.getFirst());
    return photos;
  }

  // macOS leaves a hidden "._" file beside each photo on some disks.
  private static boolean is(Pattern kind, Path file) {
    String name = String.valueOf(file.getFileName());
    return kind.matcher(name).matches() && !name.startsWith(".") && Files.isRegularFile(file);
  }

  private static List<Path> listed(Path folder) {
    try (Stream<Path> files = Files.list(folder)) {
      return files
          .sorted(Comparator.comparing(Inputs::naturalKey).thenComparing(Comparator.naturalOrder()))
          .toList();
    } catch (IOException e) {
      throw FileErrors.reading(folder, e);
    }
  }

  // A number sorts by its length first.
  private static String naturalKey(Path file) {
    return DIGITS
        .matcher(String.valueOf(file.getFileName()).toLowerCase(Locale.ROOT))
        .replaceAll(number -> "0" + (char) (0x100 + number.group(1).length()) + number.group(1));
  }
}
