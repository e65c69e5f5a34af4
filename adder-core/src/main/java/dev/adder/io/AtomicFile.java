package dev.adder.io;

import dev.adder.Status;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.Random;

/** Writes a file under a temporary name and then renames it, so that a failure loses nothing. */
public final class AtomicFile {
  private AtomicFile() {}

  /** Produces a file's bytes. */
  public interface Content {
    void writeTo(OutputStream out) throws IOException;
  }

  public static void write(Path file, Content content) {
    if (Files.isDirectory(file)) {
      throw Status.INVALID_ARGUMENT.error("%s is a folder. Name a file to write.", file);
    }
    Path temporary = file.resolveSibling("." + Long.toHexString(new Random().nextLong()) + ".tmp");
    try {
      try {
        try (var out =
            new BufferedOutputStream(
                Files.newOutputStream(temporary, StandardOpenOption.CREATE_NEW))) {
          content.writeTo(out);
        }
        Files.move(temporary, file, StandardCopyOption.ATOMIC_MOVE);
      } finally {
        Files.deleteIfExists(temporary);
      }
    } catch (IOException e) {
      throw FileErrors.writing(file, e);
    }
  }
}
