package dev.adder.spark;

import dev.adder.EmbeddingOptions;
import dev.adder.Image;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.TranscriptionOptions;
import java.io.Serializable;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.stream.Stream;

/** A call's options, which are checked when the query is made. */
record Options(TreeMap<String, String> given) implements Serializable {
  // A row's answer that never ends would otherwise fill the whole context.
  private static final int USUAL_TOKENS = 512;
  private static final Map<String, BiFunction<Settings, String, Settings>> LOADING =
      Map.ofEntries(
          Map.entry("device", Settings::withDevice),
          Map.entry("threads", (to, value) -> to.withThreads(Integer.parseInt(value))),
          Map.entry("context", (to, value) -> to.withContext(Integer.parseInt(value))),
          Map.entry("parallel", (to, value) -> to.withParallel(Integer.parseInt(value))),
          Map.entry("max_memory_mb", (to, value) -> to.withMaxMemoryMb(Long.parseLong(value))),
          Map.entry("exact", (to, value) -> to.withExact(truth(value))),
          Map.entry("quality_lossy", (to, value) -> to.withQualityLossy(truth(value))),
          Map.entry("weights", Settings::withWeights),
          Map.entry("kv", Settings::withKv),
          Map.entry("draft", Settings::withDraft),
          Map.entry("mmproj", Settings::withMmproj),
          Map.entry("image_tokens", (to, value) -> to.withImageTokens(Integer.parseInt(value))));
  private static final Map<String, BiFunction<TranscriptionOptions, String, TranscriptionOptions>>
      SPEECH =
          Map.of(
              "language",
              TranscriptionOptions::withLanguage,
              "prompt",
              TranscriptionOptions::withPrompt,
              "translate",
              (to, value) -> to.withTranslate(truth(value)));
  private static final Map<String, BiFunction<Sampling, String, Sampling>> SAMPLING =
      Map.of(
          "max_tokens", (to, value) -> to.withMaxTokens(Integer.parseInt(value)),
          "temperature", (to, value) -> to.withTemperature(Double.parseDouble(value)),
          "top_k", (to, value) -> to.withTopK(Integer.parseInt(value)),
          "top_p", (to, value) -> to.withTopP(Double.parseDouble(value)),
          "min_p", (to, value) -> to.withMinP(Double.parseDouble(value)),
          "repeat_penalty", (to, value) -> to.withRepeatPenalty(Double.parseDouble(value)),
          "seed", (to, value) -> to.withSeed(Long.parseLong(value)),
          "stop", (to, value) -> to.withStop(List.of(value)));
  private static final Map<String, BiFunction<EmbeddingOptions, String, EmbeddingOptions>>
      EMBEDDING =
          Map.of(
              "truncate", (to, value) -> to.withTruncate(truth(value)),
              "dimensions", (to, value) -> to.withDimensions(Integer.parseInt(value)),
              "as", (to, value) -> to.withInputType(inputType(value)));
  private static final List<String> PROMPTING = List.of("system", "raw", "thinking");

  static Options checked(Map<String, String> written) {
    var options = new Options(new TreeMap<>());
    written.forEach(
        (name, value) -> options.given.put(name.strip().toLowerCase(Locale.ROOT), value));
    List<String> known =
        Stream.of(
                LOADING.keySet(), SAMPLING.keySet(), EMBEDDING.keySet(), SPEECH.keySet(), PROMPTING)
            .flatMap(Collection::stream)
            .sorted()
            .toList();
    for (String name : options.given.keySet())
      if (!known.contains(name))
        throw Status.INVALID_ARGUMENT.error("There is no option '%s'. Use one of %s.", name, known);
    options.settings(Settings.defaults());
    options.sampling();
    options.request("");
    options.embedding();
    options.transcription();
    return options;
  }

  /** Returns the options that make one loaded model differ from another. */
  Map<String, String> loading() {
    var kept = new TreeMap<>(given);
    kept.keySet().retainAll(LOADING.keySet());
    return kept;
  }

  Settings settings(Settings base) {
    return apply(LOADING, base);
  }

  Sampling sampling() {
    return apply(SAMPLING, Sampling.defaults().withMaxTokens(USUAL_TOKENS));
  }

  boolean limitsTokens() {
    return given.containsKey("max_tokens") && sampling().maxTokens() < Integer.MAX_VALUE;
  }

  EmbeddingOptions embedding() {
    return apply(EMBEDDING, EmbeddingOptions.defaults());
  }

  TranscriptionOptions transcription() {
    return apply(SPEECH, TranscriptionOptions.defaults());
  }

  Request request(String text, Image... images) {
    boolean raw = truth(given.getOrDefault("raw", "false"));
    Request request = raw ? Request.continuing(text) : Request.empty();
    if (given.containsKey("system")) request = request.plusSystem(given.get("system"));
    if (given.containsKey("thinking")) request = request.withThinking(truth(given.get("thinking")));
    return raw && images.length == 0 ? request : request.plusUser(text, images);
  }

  private <T> T apply(Map<String, BiFunction<T, String, T>> setters, T base) {
    T result = base;
    for (var option : given.entrySet()) {
      try {
        result =
            setters
                .getOrDefault(option.getKey(), (same, _) -> same)
                .apply(result, option.getValue());
      } catch (NumberFormatException e) {
        throw Status.INVALID_ARGUMENT
            .error(
                "The option %s cannot be '%s'. Give a number of its kind.",
                option.getKey(), option.getValue())
            .because(e);
      }
    }
    return result;
  }

  private static boolean truth(String value) {
    if (!value.matches("(?i)true|false"))
      throw Status.INVALID_ARGUMENT.error("An option is '%s'. Make it true or false.", value);
    return Boolean.parseBoolean(value);
  }

  private static EmbeddingOptions.InputType inputType(String value) {
    if (!value.matches("(?i)query|document"))
      throw Status.INVALID_ARGUMENT.error(
          "The option as is '%s'. Make it query or document.", value);
    return EmbeddingOptions.InputType.valueOf(value.toUpperCase(Locale.ROOT));
  }
}
