package dev.adder;

import java.util.Optional;

/** How to turn speech into text. Immutable: each {@code with} method returns a changed copy. */
public final class TranscriptionOptions {
  private final Optional<String> language;
  private final boolean translate;
  private final String prompt;
  private final boolean words;
  private final double temperature;

  private TranscriptionOptions(
      Optional<String> language,
      boolean translate,
      String prompt,
      boolean words,
      double temperature) {
    this.language = language;
    this.translate = translate;
    this.prompt = prompt;
    this.words = words;
    this.temperature = temperature;
  }

  /** Returns the options that detect the language, and write in it. */
  public static TranscriptionOptions defaults() {
    return new TranscriptionOptions(Optional.empty(), false, "", false, 0);
  }

  /** Names the language that is spoken, as in "de", "pt-BR" or "Japanese". */
  public TranscriptionOptions withLanguage(String name) {
    return new TranscriptionOptions(
        Optional.of(name.strip()).filter(given -> !given.isEmpty()),
        translate,
        prompt,
        words,
        temperature);
  }

  /** Writes English, whatever is spoken. */
  public TranscriptionOptions withTranslate(boolean wanted) {
    return new TranscriptionOptions(language, wanted, prompt, words, temperature);
  }

  /**
   * Gives text that might have come before the recording, whose spellings and style the model then
   * follows.
   */
  public TranscriptionOptions withPrompt(String text) {
    Range.check("The prompt's length", text.length(), 0, 1 << 20);
    return new TranscriptionOptions(language, translate, text, words, temperature);
  }

  /** Finds the time of each word too. */
  public TranscriptionOptions withWords(boolean wanted) {
    return new TranscriptionOptions(language, translate, prompt, wanted, temperature);
  }

  /** Sets the temperature of the first try, from 0 to 1. Each further try is 0.2 warmer. */
  public TranscriptionOptions withTemperature(double first) {
    Range.check("The temperature", first, 0, 1);
    return new TranscriptionOptions(language, translate, prompt, words, first);
  }

  /** Returns what {@link #withLanguage} set. */
  public Optional<String> language() {
    return language;
  }

  /** Returns what {@link #withTranslate} set. */
  public boolean translate() {
    return translate;
  }

  /** Returns what {@link #withPrompt} set. */
  public String prompt() {
    return prompt;
  }

  /** Returns what {@link #withWords} set. */
  public boolean words() {
    return words;
  }

  /** Returns what {@link #withTemperature} set. */
  public double temperature() {
    return temperature;
  }
}
