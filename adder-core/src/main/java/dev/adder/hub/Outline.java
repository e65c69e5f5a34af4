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
import java.util.function.Predicate;

/** Fetches a model's headers into files of the right length whose weights are holes. */
final class Outline {
  private static final int FIRST_BYTES = 64 << 10;
  private static final int MOST_BYTES = 128 << 20;

  private Outline() {}

  static void fetch(Download download, Path file, Predicate<MemorySegment> isWholeHeader)
      throws IOException {
    boolean hasWeights = download.file().path().matches("(?i).*\\.(gguf|safetensors)");
    Files.createDirectories(file.resolveSibling(""));
    HttpURLConnection response = download.request(0);
    var head = new ByteArrayOutputStream();
    try {
      InputStream in = response.getInputStream();
      for (boolean more = true; more && head.size() < MOST_BYTES; ) {
        byte[] part = in.readNBytes(Math.max(FIRST_BYTES, head.size() / 2));
        head.writeBytes(part);
        more =
            part.length > 0
                && !(hasWeights && isWholeHeader.test(MemorySegment.ofArray(head.toByteArray())));
      }
    } finally {
      response.disconnect();
    }
    try (FileChannel out =
        FileChannel.open(
            file,
            StandardOpenOption.CREATE_NEW,
            StandardOpenOption.WRITE,
            StandardOpenOption.SPARSE)) {
      Channels.newOutputStream(out).write(head.toByteArray());
      if (hasWeights && head.size() < download.file().size())
        out.write(ByteBuffer.allocate(1), download.file().size() - 1);
    }
  }
}
