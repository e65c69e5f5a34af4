package dev.adder.text;

import java.text.Normalizer;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.IntConsumer;

/** BERT's WordPiece: the longest known start of a word, again and again. */
record WordPieces(Vocabulary vocabulary, String firstPrefix, String laterPrefix)
    implements WordModel {
  private static final int LONGEST_WORD = 100;
  private static final String PUNCTUATION = "[\\p{P}!-/:-@\\[-`{-~]";
  private static final String IDEOGRAPH =
      "[\\x{3400}-\\x{4DBF}\\x{4E00}-\\x{9FFF}\\x{F900}-\\x{FAFF}\\x{20000}-\\x{2A6DF}\\x{2A700}-\\x{2CEAF}\\x{2F800}-\\x{2FA1F}]";

  static List<Stage> normaliser(boolean lowercase, boolean stripAccents) {
    var stages = new ArrayList<Stage>();
    stages.add(Splitter.replacing("[\\p{Cc}\\p{Cf}\\p{Co}\\uFFFD&&[^\\t\\n\\r]]", ""));
    stages.add(Splitter.isolating(IDEOGRAPH));
    if (stripAccents)
      stages.addAll(
          List.of(Stage.normalising(Normalizer.Form.NFD), Splitter.replacing("\\p{Mn}", "")));
    if (lowercase) stages.add(lowercasing());
    return stages;
  }

  // One character at a time, so that a final sigma is treated as any other.
  static Stage lowercasing() {
    return Stage.mapping(text -> text.replace('Σ', 'σ').toLowerCase(Locale.ROOT));
  }

  static List<Stage> splitters() {
    return List.of(
        new Splitter("\\s+", Splitter.Keep.NOTHING), punctuation(Splitter.Keep.ALONE, false));
  }

  static Stage punctuation(Splitter.Keep keep, boolean inRuns) {
    return new Splitter(PUNCTUATION + (inRuns ? "+" : ""), keep);
  }

  @Override
  public void encode(String word, IntConsumer out) {
    var found = new ArrayList<Integer>();
    for (int start = 0; start < word.length(); ) {
      int end = word.length() > LONGEST_WORD ? start : word.length();
      String prefix = start == 0 ? firstPrefix : laterPrefix;
      while (end > start && vocabulary.ordinary(prefix + word.substring(start, end)) < 0) end--;
      if (end == start) {
        vocabulary.fallBack(word, out);
        return;
      }
      found.add(vocabulary.ordinary(prefix + word.substring(start, end)));
      start = end;
    }
    found.forEach(out::accept);
  }
}
