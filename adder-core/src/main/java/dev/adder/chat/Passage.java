package dev.adder.chat;

import dev.adder.engine.Window;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/**
 * A text, or a query with a document, in as many windows as it takes.
 *
 * @param lengths how many of the text's own tokens each window has
 * @param cut whether the text had more than these
 */
public record Passage(List<Window> windows, int[] lengths, boolean cut) {
  /** The tokens that each window has around its part of the text. */
  record Frame(int[] before, int[] after, int promptLength) {
    int length() {
      return before.length + after.length;
    }

    /** Cuts a text into parts of at most some tokens, which start {@code stride} apart. */
    Passage around(int[] text, int room, int stride, boolean cut) {
      int[] lengths = new int[1 + Math.ceilDiv(Math.max(0, text.length - room), stride)];
      var windows = new ArrayList<Window>();
      for (int i = 0; i < lengths.length; i++) {
        lengths[i] = Math.min(room, text.length - i * stride);
        windows.add(
            new Window(
                joined(
                    before, Arrays.copyOfRange(text, i * stride, i * stride + lengths[i]), after),
                promptLength));
      }
      return new Passage(windows, lengths, cut);
    }
  }

  static int[] joined(int[]... parts) {
    var all = IntBuffer.allocate(Stream.of(parts).mapToInt(part -> part.length).sum());
    for (int[] part : parts) all.put(part);
    return all.array();
  }

  /** Returns how many tokens two texts start with alike. */
  static int commonStart(int[] a, int[] b) {
    int differs = Arrays.mismatch(a, b);
    return differs < 0 ? a.length : differs;
  }

  int tokens() {
    return windows.stream().mapToInt(window -> window.tokens().length).sum();
  }
}
