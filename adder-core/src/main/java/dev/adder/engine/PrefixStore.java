package dev.adder.engine;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.io.AtomicFile;
import dev.adder.io.Digests;
import dev.adder.io.UserCache;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.CRC32C;

/**
 * Pages of prompts on disk, as docs/formats.md describes. All models share the folder and its
 * limit, and the pages used longest ago go first. Whatever fails here only means computing a page
 * again.
 */
final class PrefixStore {
  private static final int KEY_BYTES = 32;

  /** Copies a numbered page or state of a device to some memory, or from it. */
  interface Copier {
    void copy(int number, MemorySegment memory);
  }

  private final Path folder;
  private final long limit;
  private final String owner;
  private final Copier out;
  private final Copier in;
  private final ByteBuffer file;
  private final MemorySegment page;
  // Counted again whenever it passes the limit, since other processes write here too.
  private long used = Long.MAX_VALUE / 2;

  /** Takes text that names the model's content and the layout of its pages. */
  PrefixStore(Path folder, long limit, String owner, long bytes, Copier out, Copier in) {
    this.folder = folder;
    this.limit = limit;
    this.owner = owner;
    this.out = out;
    this.in = in;
    file =
        ByteBuffer.allocateDirect(Math.toIntExact(bytes + KEY_BYTES + 4))
            .order(ByteOrder.LITTLE_ENDIAN);
    page = MemorySegment.ofBuffer(file).asSlice(KEY_BYTES, bytes);
  }

  boolean has(PageKey key) {
    return path(key).toFile().exists();
  }

  boolean read(PageKey key, int into) {
    Path path = path(key);
    if (!path.toFile().exists()) return false;
    try (FileChannel channel = FileChannel.open(path)) {
      for (file.clear(); file.hasRemaining() && channel.size() == file.capacity(); ) {
        if (channel.read(file) < 0) break;
      }
      if (!file.hasRemaining()
          && file.slice(0, KEY_BYTES).equals(ByteBuffer.wrap(name(key)))
          && file.getInt(file.capacity() - 4) == checksum()) {
        in.copy(into, page);
        path.toFile().setLastModified(System.currentTimeMillis());
        return true;
      }
    } catch (IOException e) {
      log(e);
    }
    path.toFile().delete();
    return false;
  }

  void write(PageKey key, int from) {
    Path path = path(key);
    if (file.capacity() > limit || path.toFile().setLastModified(System.currentTimeMillis()))
      return;
    try {
      UserCache.createPrivate(folder);
      if (used + file.capacity() > limit) trim();
      // The cache must never be what fills a disk.
      if (Files.getFileStore(folder).getUsableSpace() < Math.min(limit, 1L << 30) + file.capacity())
        return;
      out.copy(from, page);
      file.clear().put(0, name(key)).putInt(file.capacity() - 4, checksum());
      AtomicFile.scribble(path, file);
      used += file.capacity();
    } catch (IOException | AdderException e) {
      log(e);
    }
  }

  private void trim() throws IOException {
    record Entry(File file, long time, long bytes) {}
    List<Entry> entries;
    try (Stream<Path> files = Files.list(folder)) {
      entries =
          files
              .map(Path::toFile)
              .map(each -> new Entry(each, each.lastModified(), each.length()))
              .sorted(Comparator.comparingLong(Entry::time))
              .toList();
    }
    used = entries.stream().mapToLong(Entry::bytes).sum();
    for (Entry entry : entries) {
      if (used + file.capacity() > limit - limit / 16 && entry.file.delete()) used -= entry.bytes;
    }
  }

  private int checksum() {
    var crc = new CRC32C();
    crc.update(file.duplicate().clear().limit(file.capacity() - 4));
    return (int) crc.getValue();
  }

  private byte[] name(PageKey key) {
    return Digests.sha256((owner + key.hex()).getBytes(UTF_8));
  }

  private Path path(PageKey key) {
    return folder.resolve(HexFormat.of().formatHex(name(key)));
  }

  private static void log(Exception cause) {
    System.getLogger("dev.adder")
        .log(System.Logger.Level.DEBUG, "Cannot use the prefix cache", cause);
  }
}
