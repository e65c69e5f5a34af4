package dev.adder.io;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.adder.Status;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;

/** Recognises what a failed download leaves in place of a model's file. */
public final class Impostors {
  private Impostors() {}

  /** Throws if the file's first bytes are those of a web page, a pointer, or nothing at all. */
  public static void refuse(Path file) {
    String start;
    try (InputStream in = Files.newInputStream(file)) {
      start = new String(in.readNBytes(64), ISO_8859_1).toLowerCase(Locale.ROOT);
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
    if (start.isEmpty()) throw Status.CORRUPT_MODEL.error("%s is empty. Download it again.", file);
    String text = start.replace("\u00ef\u00bb\u00bf", "").stripLeading();
    if (text.startsWith("version https://git-lfs")) {
      throw Status.CORRUPT_MODEL.error(
          "%s is a Git LFS pointer, not the file itself. Run `git lfs pull` in its repository.",
          file);
    }
    if (text.startsWith("<!doctype")
        || text.startsWith("<html")
        || text.startsWith("<?xml")
        || text.startsWith("<head")) {
      throw Status.CORRUPT_MODEL.error(
          "%s is an HTML page, not a model's file. Download it again by its direct link, or with"
              + " `adder pull`.",
          file);
    }
  }
}
