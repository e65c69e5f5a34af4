package dev.adder.engine;

import dev.adder.backend.Batch;
import java.util.Arrays;
import java.util.NavigableMap;
import java.util.Objects;
import java.util.TreeMap;
import java.util.stream.Stream;

/** The tokens whose keys and values are in memory, and the pages that hold them. */
public final class Sequence {
  /** The recurrent states after some of its lengths, which {@link StatePool} keeps. */
  final NavigableMap<Integer, StatePool.State> states = new TreeMap<>();

  // The digests of its pictures by their starts, since all pictures have the same tokens.
  private NavigableMap<Integer, String> pictures = new TreeMap<>();
  private int[] tokens = new int[0];
  private int length;
  private int[] pages = new int[0];
  private int pageCount;

  public Sequence() {}

  int length() {
    return length;
  }

  int[] tokens() {
    return Arrays.copyOf(tokens, length);
  }

  int[] pages() {
    return pages;
  }

  int pageCount() {
    return pageCount;
  }

  /**
   * Forgets everything from the first token that differs from those given, and at most keeps {@code
   * limit}.
   */
  void keepCommon(int[] wanted, int limit) {
    int common = Math.min(length, limit);
    int differs = Arrays.mismatch(tokens, 0, common, wanted, 0, common);
    length = differs < 0 ? common : differs;
  }

  NavigableMap<Integer, String> pictures() {
    return pictures;
  }

  /** Takes other pictures, and forgets everything from the first that differs. */
  void show(NavigableMap<Integer, String> wanted) {
    length =
        Stream.concat(pictures.keySet().stream(), wanted.keySet().stream())
            .filter(start -> !Objects.equals(pictures.get(start), wanted.get(start)))
            .reduce(length, Math::min);
    pictures = wanted;
  }

  /** Records that the tokens up to {@code end} have been computed. */
  void extend(int[] wanted, int end) {
    if (end > tokens.length) tokens = Arrays.copyOf(tokens, 2 * end);
    System.arraycopy(wanted, length, tokens, length, end - length);
    length = end;
  }

  void addPage(int page) {
    if (pageCount == pages.length) pages = Arrays.copyOf(pages, 2 * pageCount + 16);
    pages[pageCount++] = page;
  }

  int removePage() {
    length = Math.min(length, --pageCount * Batch.PAGE);
    return pages[pageCount];
  }
}
