package dev.adder.io;

import dev.adder.Listener;
import dev.adder.Status;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.locks.LockSupport;

/**
 * Makes a process the one writer of a file. The file itself is replaced at each write, so the lock
 * is on another beside it, which the system lets go if the process dies.
 */
public final class WriterLock implements AutoCloseable {
  private static final Duration PAUSE = Duration.ofMillis(50);
  // Closing any channel of a file drops all of this process's locks on it.
  private static final Set<Path> HELD = ConcurrentHashMap.newKeySet();

  private final Path marker;
  private final FileChannel channel;

  private WriterLock(Path marker, FileChannel channel) {
    this.marker = marker;
    this.channel = channel;
  }

  /** Waits a while for any other writer, and says so once. */
  public static WriterLock take(Path file, Duration patience, Listener listener) {
    Path marker =
        file.resolveSibling("." + file.getFileName() + ".lock").toAbsolutePath().normalize();
    long began = System.nanoTime();
    for (boolean told = false; ; told = true) {
      try {
        Optional<WriterLock> lock = tryToTake(marker);
        if (lock.isPresent()) return lock.get();
      } catch (IOException e) {
        throw FileErrors.writing(file, e);
      }
      if (System.nanoTime() - began >= patience.toNanos())
        throw Status.INVALID_ARGUMENT.error(
            "%s is in use by another run of Adder. Let that end, or name another file.", file);
      if (!told) listener.notice("Waiting for another run of Adder that uses " + file + ".");
      LockSupport.parkNanos(PAUSE.toNanos());
    }
  }

  private static Optional<WriterLock> tryToTake(Path marker) throws IOException {
    if (!HELD.add(marker)) return Optional.empty();
    FileChannel channel = null;
    boolean taken = false;
    try {
      channel = FileChannel.open(marker, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
      // A writer leaves a byte in the marker that it deletes, for those who had opened it already.
      taken = channel.tryLock() != null && channel.size() == 0;
      return taken ? Optional.of(new WriterLock(marker, channel)) : Optional.empty();
    } finally {
      if (!taken) {
        if (channel != null) channel.close();
        HELD.remove(marker);
      }
    }
  }

  @Override
  public void close() {
    try (channel) {
      Files.delete(marker);
      channel.write(ByteBuffer.allocate(1));
    } catch (IOException e) {
      System.getLogger("dev.adder").log(System.Logger.Level.DEBUG, "Cannot delete " + marker, e);
    } finally {
      HELD.remove(marker);
    }
  }
}
