package dev.adder.io;

import dev.adder.Status;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Bytes in a regular file, in which another program can seek. One that was made for that is
 * private, and goes when this is closed.
 */
public record Spool(Path path, boolean isCopy) implements AutoCloseable {
  /** Writes some bytes. */
  public interface Source {
    void writeTo(OutputStream out) throws IOException;
  }

  /** Takes a regular file as it is, and copies a pipe. */
  public static Spool of(Path file) {
    if (Files.isRegularFile(file)) return new Spool(file, false);
    try (InputStream in = Files.newInputStream(file)) {
      if (Files.isDirectory(file))
        throw Status.INVALID_ARGUMENT.error("%s is a folder. Name a file.", file);
      return of(in);
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
  }

  public static Spool of(InputStream in) {
    return written(in::transferTo);
  }

  public static Spool written(Source source) {
    try {
      var spool = new Spool(Files.createTempFile("adder-", ".spool"), true);
      try (OutputStream out = Files.newOutputStream(spool.path)) {
        source.writeTo(out);
      } catch (IOException | RuntimeException e) {
        spool.close();
        throw e;
      }
      return spool;
    } catch (IOException e) {
      throw Status.DEVICE_ERROR
          .error(
              "A copy cannot be kept in %s (%s). Make room there.",
              System.getProperty("java.io.tmpdir"), e.getMessage())
          .because(e);
    }
  }

  @Override
  public void close() {
    if (isCopy) {
      boolean _ = path.toFile().delete();
    }
  }
}
