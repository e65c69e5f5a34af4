package dev.adder.speech;

import dev.adder.Transcript;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;

/** Joins tokens into words. */
final class Words {
  private static final Set<String> WITHOUT_SPACES = Set.of("zh", "ja", "th", "lo", "my", "yue");
  private static final String OPENING = "[\\p{Ps}\\p{Pi}\"'¿¡-]*";

  private record Word(Duration start, Duration end, String text) implements Transcript.Word {}

  private Words() {}

  /**
   * Takes the time at which each token starts, or past the last, ends. Punctuation takes no time,
   * which would be a pause's.
   */
  static List<Transcript.Word> of(
      List<Integer> tokens, IntFunction<Duration> times, WhisperTokens names, String language) {
    var words = new ArrayList<Transcript.Word>();
    for (int from = 0, to = 1; to <= tokens.size(); to++) {
      String piece = names.text(tokens.subList(from, to));
      if (piece.endsWith("\ufffd") && to < tokens.size()) continue;
      boolean isPunctuation = piece.matches("[\\p{P}\\s]*");
      boolean follows =
          !words.isEmpty()
              && !piece.startsWith(" ")
              && (isPunctuation || !WITHOUT_SPACES.contains(language));
      if (follows || !words.isEmpty() && words.getLast().text().matches(OPENING)) {
        Transcript.Word last = words.removeLast();
        words.add(
            new Word(
                last.start(),
                isPunctuation ? last.end() : times.apply(to),
                (last.text() + piece).strip()));
      } else words.add(new Word(times.apply(from), times.apply(to), piece.strip()));
      from = to;
    }
    return List.copyOf(words);
  }
}
