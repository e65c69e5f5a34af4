package dev.adder.speech;

import java.util.List;
import java.util.function.Supplier;

/** Asks for the token that follows the start. */
final class LanguageDetection extends Pass {
  private final WhisperTokens names;
  private int language;

  LanguageDetection(WhisperTokens names) {
    super(List.of(names.start));
    this.names = names;
    language = names.start + 1;
  }

  @Override
  boolean wantsLogits(int position) {
    return true;
  }

  @Override
  void take(int position, float[] logits, Supplier<float[][]> queries) {
    for (int token = names.start + 1; token < names.translate; token++) {
      if (logits[token] > logits[language]) language = token;
    }
  }

  int language() {
    return language;
  }
}
