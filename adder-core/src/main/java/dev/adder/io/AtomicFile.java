package dev.adder.io;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFileAttributeView;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Random;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Writes a file under a temporary name and then renames it, so that a failure loses nothing. */
public final class AtomicFile {
  private static final Pattern TEMPORARY =
      Pattern.compile("\\.adder-(\\d{1,18})-\\p{XDigit}+\\.tmp");
  // Another machine that shares the folder may still be writing a younger file.
  private static final Duration ABANDONED_AFTER = Duration.ofSeconds(30);

  private static final FileAttribute<?>[] PRIVATE = {
    PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------"))
  };

  private AtomicFile() {}

  /** Produces a file's bytes in order. */
  public interface Content {
    void writeTo(OutputStream out) throws IOException;
  }

  /** Produces a file's bytes in any order, and may read them back by the temporary name. */
  public interface Draft {
    void writeTo(FileChannel out, Path temporary) throws IOException;
  }

  public static void write(Path file, Content content) {
    draft(file, streamed(content), false);
  }

  /** Does the same, but only its owner may read a file that is new. */
  public static void writePrivate(Path file, Content content) {
    draft(file, streamed(content), true);
  }

  private static Draft streamed(Content content) {
    return (channel, _) -> {
      var out = new BufferedOutputStream(Channels.newOutputStream(channel));
      content.writeTo(out);
      out.flush();
    };
  }

  /** Writes a file that can be made again, without waiting for the disk. */
  public static void scribble(Path file, ByteBuffer content) throws IOException {
    Path temporary = temporaryBeside(file);
    try {
      try (FileChannel out =
          FileChannel.open(temporary, StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE)) {
        while (content.hasRemaining()) out.write(content);
      }
      Files.move(temporary, file, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(temporary);
    }
  }

  public static void draft(Path file, Draft content) {
    draft(file, content, false);
  }

  private static void draft(Path file, Draft content, boolean isPrivate) {
    // A rename would put a plain file in the place of a device or a pipe.
    if (Files.exists(file) && !Files.isRegularFile(file))
      throw Status.INVALID_ARGUMENT.error(
          "%s is %s. Name a file to write.",
          file, Files.isDirectory(file) ? "a folder" : "a device or a pipe");
    Path temporary = temporaryBeside(file);
    var cleaner = new Thread(() -> temporary.toFile().delete());
    boolean hooked = whileRunning(() -> Runtime.getRuntime().addShutdownHook(cleaner));
    try {
      try {
        boolean hasModes = file.getFileSystem().supportedFileAttributeViews().contains("posix");
        boolean replaces = Files.exists(file);
        try (FileChannel out =
            FileChannel.open(
                temporary,
                Set.of(StandardOpenOption.CREATE_NEW, StandardOpenOption.WRITE),
                hasModes && (isPrivate || replaces) ? PRIVATE : new FileAttribute<?>[0])) {
          content.writeTo(out, temporary);
          out.force(false);
        }
        if (hasModes && replaces) copyAccess(file, temporary);
        Files.move(temporary, file, StandardCopyOption.ATOMIC_MOVE);
      } finally {
        Files.deleteIfExists(temporary);
        if (hooked) whileRunning(() -> Runtime.getRuntime().removeShutdownHook(cleaner));
      }
    } catch (IOException e) {
      throw FileErrors.writing(file, e);
    } catch (UncheckedIOException e) {
      throw FileErrors.writing(file, requireNonNull(e.getCause()));
    }
  }

  /** Deletes what killed processes left beside a file, and throws unless it has room there. */
  public static void makeRoom(Path file, long bytes) {
    Path folder = file.toAbsolutePath().resolveSibling("");
    try (Stream<Path> others = Files.list(folder)) {
      others.filter(AtomicFile::isAbandoned).forEach(other -> other.toFile().delete());
      long free = Files.getFileStore(folder).getUsableSpace();
      if (free < bytes)
        throw Status.DEVICE_ERROR.error(
            "%s needs %s, but its disk has %s free. Free some space, or write to another disk.",
            file, Sizes.megabytes(bytes), Sizes.megabytes(free));
    } catch (IOException e) {
      throw FileErrors.writing(file, e);
    }
  }

  // Whatever the file system or the user's rights do not allow leaves the file private.
  private static void copyAccess(Path from, Path to) {
    try {
      PosixFileAttributes old = Files.readAttributes(from, PosixFileAttributes.class);
      PosixFileAttributeView view = Files.getFileAttributeView(to, PosixFileAttributeView.class);
      view.setGroup(old.group());
      view.setPermissions(old.permissions());
      view.setOwner(old.owner());
    } catch (IOException e) {
      System.getLogger("dev.adder")
          .log(System.Logger.Level.DEBUG, "Cannot keep the mode of " + from, e);
    }
  }

  private static Path temporaryBeside(Path file) {
    return file.resolveSibling(
        ".adder-"
            + ProcessHandle.current().pid()
            + "-"
            + Long.toHexString(new Random().nextLong())
            + ".tmp");
  }

  private static boolean isAbandoned(Path file) {
    Matcher name = TEMPORARY.matcher(file.getFileName().toString());
    return name.matches()
        && ProcessHandle.of(Long.parseLong(name.group(1))).isEmpty()
        && System.currentTimeMillis() - file.toFile().lastModified() > ABANDONED_AFTER.toMillis();
  }

  // Hooks cannot change once the JVM has begun to stop.
  private static boolean whileRunning(Runnable change) {
    try {
      change.run();
      return true;
    } catch (IllegalStateException stopping) {
      return false;
    }
  }
}
