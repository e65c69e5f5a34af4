package dev.adder.text;

import java.text.Normalizer;
import java.util.Locale;
import java.util.function.Consumer;

/** How BERT cleans text and cuts it into words, without patterns, for speed. */
final class BertStages {
  private static final String PUNCTUATION = "[\\p{P}!-/:-@\\[-`{-~]";
  private static final Stage WITHOUT_MARKS = Splitter.replacing("\\p{Mn}", "");
  // The first and the last of each range.
  private static final int[] IDEOGRAPHS = {
    0x3400, 0x4dbf, 0x4e00, 0x9fff, 0xf900, 0xfaff, 0x20000, 0x2a6df, 0x2a700, 0x2ceaf, 0x2f800,
    0x2fa1f
  };

  /** Drops control characters, and sets each ideograph apart. */
  record Normaliser(boolean lowercases, boolean stripsAccents) implements Stage {
    @Override
    public void apply(String text, Consumer<String> next) {
      var clean = new StringBuilder(text.length());
      boolean ascii = true;
      for (int at = 0, c; at < text.length(); at += Character.charCount(c)) {
        c = text.codePointAt(at);
        ascii &= c < 128;
        if (isIdeograph(c)) clean.append(' ').appendCodePoint(c).append(' ');
        else if (!isControl(c)) clean.appendCodePoint(c);
      }
      Consumer<String> last = lowercases ? each -> next.accept(lowercased(each)) : next;
      if (stripsAccents && !ascii)
        WITHOUT_MARKS.apply(Normalizer.normalize(clean, Normalizer.Form.NFD), last);
      else last.accept(clean.toString());
    }
  }

  private BertStages() {}

  // One character at a time, so that a final sigma is treated as any other.
  static String lowercased(String text) {
    return text.replace('Σ', 'σ').toLowerCase(Locale.ROOT);
  }

  /** Passes on what lies between spaces, and each punctuation mark alone. */
  static void split(String text, Consumer<String> next) {
    int start = 0;
    for (int at = 0, c; at < text.length(); at += Character.charCount(c)) {
      c = text.codePointAt(at);
      boolean marks = isPunctuation(c);
      if (!marks && !isSpace(c)) continue;
      if (at > start) next.accept(text.substring(start, at));
      if (marks) next.accept(Character.toString(c));
      start = at + Character.charCount(c);
    }
    if (start < text.length()) next.accept(text.substring(start));
  }

  static Stage punctuation(Splitter.Keep keep, boolean inRuns) {
    return new Splitter(PUNCTUATION + (inRuns ? "+" : ""), keep);
  }

  private static boolean isSpace(int c) {
    return c >= '\t' && c <= '\r' || c == 0x85 || Character.isSpaceChar(c);
  }

  private static boolean isPunctuation(int c) {
    if (c < 127) return c > ' ' && !Character.isLetterOrDigit(c);
    return switch (Character.getType(c)) {
      case Character.CONNECTOR_PUNCTUATION,
          Character.DASH_PUNCTUATION,
          Character.START_PUNCTUATION,
          Character.END_PUNCTUATION,
          Character.INITIAL_QUOTE_PUNCTUATION,
          Character.FINAL_QUOTE_PUNCTUATION,
          Character.OTHER_PUNCTUATION ->
          true;
      default -> false;
    };
  }

  private static boolean isControl(int c) {
    return switch (Character.getType(c)) {
      case Character.CONTROL -> c != '\t' && c != '\n' && c != '\r';
      case Character.FORMAT, Character.PRIVATE_USE -> true;
      default -> c == 0xfffd;
    };
  }

  private static boolean isIdeograph(int c) {
    for (int i = 0; i < IDEOGRAPHS.length && c >= IDEOGRAPHS[i]; i += 2) {
      if (c <= IDEOGRAPHS[i + 1]) return true;
    }
    return false;
  }
}
