package dev.adder.io;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Map;
import java.util.Optional;

/** Where Adder keeps what it can make again. */
public final class UserCache {
  private UserCache() {}

  /** Makes a folder that only its owner can look into, where the file system allows that. */
  public static void createPrivate(Path folder) throws IOException {
    if (Files.isDirectory(folder)) return;
    Files.createDirectories(folder);
    if (folder.getFileSystem().supportedFileAttributeViews().contains("posix"))
      Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwx------"));
  }

  /** Reads a short note, unless it is absent or unreadable. */
  public static Optional<String> readNote(Path file) {
    try {
      return Optional.of(Files.readString(file));
    } catch (IOException absent) {
      return Optional.empty();
    }
  }

  /** Keeps a short note if it can. */
  public static void writeNote(Path file, String note) {
    try {
      Files.createDirectories(file.resolveSibling(""));
      AtomicFile.scribble(file, ByteBuffer.wrap(note.getBytes(UTF_8)));
    } catch (IOException e) {
      System.getLogger("dev.adder").log(System.Logger.Level.DEBUG, "Cannot keep " + file, e);
    }
  }

  /** Returns where the pages of prompts are kept. */
  public static Path prefixes(Map<String, String> environment) {
    return folder(environment).resolve("prefixes-v1");
  }

  public static Path folder(Map<String, String> environment) {
    String own = environment.getOrDefault("ADDER_CACHE", "");
    if (!own.isBlank()) return Path.of(own);
    String base = environment.getOrDefault("XDG_CACHE_HOME", "");
    return (base.isBlank()
            ? Path.of(environment.getOrDefault("HOME", System.getProperty("user.home")), ".cache")
            : Path.of(base))
        .resolve("adder");
  }
}
