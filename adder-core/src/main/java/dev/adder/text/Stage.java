package dev.adder.text;

import java.text.Normalizer;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/** One change to text on its way to words: a normaliser gives one string, a splitter many. */
interface Stage {
  void apply(String text, Consumer<String> next);

  static Stage mapping(UnaryOperator<String> change) {
    return (text, next) -> next.accept(change.apply(text));
  }

  static Stage normalising(Normalizer.Form form) {
    return mapping(text -> Normalizer.normalize(text, form));
  }

  static Stage spacesAs(String mark) {
    return mapping(text -> text.replace(" ", mark));
  }

  /** Puts the mark of a space before any text that lacks one. */
  static Stage markingStarts() {
    return mapping(
        text ->
            text.isEmpty() || text.startsWith(Spelling.SPACE_MARK)
                ? text
                : Spelling.SPACE_MARK + text);
  }
}
