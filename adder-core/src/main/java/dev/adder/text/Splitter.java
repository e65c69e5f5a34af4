package dev.adder.text;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/** Cuts text at the matches of a pattern, which may come from an untrusted file. */
final class Splitter implements Stage {
  private static final int READS_PER_CHARACTER = 300;

  /** What becomes of a match. */
  enum Keep {
    ALONE,
    NOTHING,
    MATCHES_ONLY,
    WITH_PREVIOUS,
    WITH_NEXT
  }

  private final Pattern pattern;
  private final Keep keep;

  Splitter(String regex, Keep keep) {
    this.pattern = compile(regex);
    this.keep = keep;
  }

  static Splitter isolating(String regex) {
    return new Splitter(regex, Keep.ALONE);
  }

  /** Makes a stage that replaces each match. */
  static Stage replacing(String regex, String replacement) {
    Pattern pattern = compile(regex);
    return Stage.mapping(
        text -> {
          try {
            return pattern
                .matcher(new Metered(text))
                .replaceAll(Matcher.quoteReplacement(replacement));
          } catch (StackOverflowError e) {
            throw tooSlow();
          }
        });
  }

  @Override
  public void apply(String text, Consumer<String> next) {
    Matcher matcher = pattern.matcher(new Metered(text));
    int done = 0;
    while (find(matcher)) {
      if (keep != Keep.WITH_PREVIOUS) {
        if (keep != Keep.MATCHES_ONLY) emit(text, done, matcher.start(), next);
        done = keep == Keep.NOTHING ? matcher.end() : matcher.start();
      }
      if (keep != Keep.WITH_NEXT) {
        emit(text, done, matcher.end(), next);
        done = matcher.end();
      }
    }
    if (keep != Keep.MATCHES_ONLY) emit(text, done, text.length(), next);
  }

  private static void emit(String text, int start, int end, Consumer<String> next) {
    if (end > start) next.accept(text.substring(start, end));
  }

  private static boolean find(Matcher matcher) {
    try {
      return matcher.find();
    } catch (StackOverflowError e) {
      throw tooSlow();
    }
  }

  private static Pattern compile(String regex) {
    // The look-behind keeps the search for trailing space linear.
    String java =
        regex.equals("\\s+$")
            ? "(?<!\\s)\\s+$"
            : regex.replaceAll("\\\\p\\{(Han|Hiragana|Katakana|Hangul|Latin|Thai)}", "\\\\p{Is$1}");
    try {
      return Pattern.compile(java, Pattern.UNICODE_CHARACTER_CLASS);
    } catch (PatternSyntaxException e) {
      throw Status.UNSUPPORTED.error(
          "The tokenizer has a pattern that Adder cannot read (%s). Use a GGUF of the model.",
          e.getDescription());
    }
  }

  private static AdderException tooSlow() {
    return Status.UNSUPPORTED.error(
        "The tokenizer's pattern takes too long on this text. Break up very long runs of like"
            + " characters.");
  }

  /** Text that stops a search which reads it more than a linear number of times. */
  private static final class Metered implements CharSequence {
    private final String text;
    private long readsLeft;

    Metered(String text) {
      this.text = text;
      readsLeft = 1_000_000 + (long) READS_PER_CHARACTER * text.length();
    }

    @Override
    public char charAt(int index) {
      if (--readsLeft < 0) throw tooSlow();
      return text.charAt(index);
    }

    @Override
    public int length() {
      return text.length();
    }

    @Override
    public CharSequence subSequence(int start, int end) {
      return text.substring(start, end);
    }

    @Override
    public String toString() {
      return text;
    }
  }
}
