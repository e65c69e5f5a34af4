package dev.adder.hub;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.net.HttpURLConnection;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.UUID;
import java.util.function.Predicate;
import org.apache.commons.io.FileUtils;

/**
 * A passing folder that holds a model's headers, in files of the right length whose weights are
 * holes.
 */
final class Outline implements AutoCloseable {
  private static final int FIRST_BYTES = 64 << 10;
  private static final int MOST_BYTES = 128 << 20;

  private final Path folder =
      Path.of(System.getProperty("java.io.tmpdir"), "adder-" + UUID.randomUUID());
  private final Predicate<MemorySegment> isWholeHeader;

  Outline(Predicate<MemorySegment> isWholeHeader) {
    this.isWholeHeader = isWholeHeader;
  }

  Path path(String name) {
    return folder.resolve(name);
  }

  void copy(Path file, String name) throws IOException {
    Files.copy(file, created(name));
  }

  void fetch(Download download) throws IOException {
    HttpURLConnection response = download.request(0);
    var head = new ByteArrayOutputStream();
    try {
      InputStream in = response.getInputStream();
      for (boolean more = true; more && head.size() < MOST_BYTES; ) {
        byte[] part = in.readNBytes(Math.max(FIRST_BYTES, head.size() / 2));
        head.writeBytes(part);
        more =
            part.length > 0
                && !(download.hasWeights()
                    && isWholeHeader.test(MemorySegment.ofArray(head.toByteArray())));
      }
    } finally {
      response.disconnect();
    }
    try (FileChannel out =
        FileChannel.open(
            created(download.file().path()),
            StandardOpenOption.CREATE_NEW,
            StandardOpenOption.WRITE,
            StandardOpenOption.SPARSE)) {
      Channels.newOutputStream(out).write(head.toByteArray());
      if (download.hasWeights() && head.size() < download.file().size())
        out.write(ByteBuffer.allocate(1), download.file().size() - 1);
    }
  }

  private Path created(String name) throws IOException {
    Files.createDirectories(path(name).resolveSibling(""));
    return path(name);
  }

  @Override
  public void close() {
    FileUtils.deleteQuietly(folder.toFile());
  }
}
