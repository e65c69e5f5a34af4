package dev.adder.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.Ranked;
import dev.adder.chat.Reranker;
import dev.adder.io.FileErrors;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.List;
import java.util.PriorityQueue;
import org.apache.commons.io.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * The best of any number of documents. Memory holds a few numbers for each, and many texts go to a
 * passing file.
 */
final class Ranking implements AutoCloseable {
  private static final int MOST_CHARACTERS_HELD = 1 << 20;

  private record Stored(int index, double logit, int tokens, Ranking owner, long start, int bytes)
      implements Ranked {
    @Override
    public String document() {
      return owner.read(start, bytes);
    }
  }

  private final PriorityQueue<Ranked> best = new PriorityQueue<>(Reranker.BEST_FIRST.reversed());
  private final int top;
  private final Path folder = Path.of(System.getProperty("java.io.tmpdir"));
  private long characters;
  private @Nullable FileChannel texts;

  Ranking(int top) {
    this.top = top;
  }

  void add(Ranked each, boolean keepsText) {
    if (best.size() == top && Reranker.BEST_FIRST.compare(each, best.element()) > 0) return;
    if (best.size() == top) best.remove();
    characters += each.document().length();
    best.add(
        characters <= MOST_CHARACTERS_HELD ? each : stored(each, keepsText ? each.document() : ""));
  }

  List<Ranked> bestFirst() {
    return best.stream().sorted(Reranker.BEST_FIRST).toList();
  }

  private Stored stored(Ranked each, String text) {
    try {
      if (texts == null)
        texts =
            FileChannel.open(
                Files.createTempFile(folder, "adder-", ""),
                StandardOpenOption.READ,
                StandardOpenOption.WRITE,
                StandardOpenOption.DELETE_ON_CLOSE);
      byte[] bytes = text.getBytes(UTF_8);
      long start = texts.position();
      Channels.newOutputStream(texts).write(bytes);
      return new Stored(each.index(), each.logit(), each.tokens(), this, start, bytes.length);
    } catch (IOException e) {
      throw FileErrors.writing(folder, e);
    }
  }

  private String read(long start, int bytes) {
    try {
      return new String(
          Channels.newInputStream(requireNonNull(texts).position(start)).readNBytes(bytes), UTF_8);
    } catch (IOException e) {
      throw FileErrors.reading(folder, e);
    }
  }

  @Override
  public void close() {
    IOUtils.closeQuietly(texts);
  }
}
