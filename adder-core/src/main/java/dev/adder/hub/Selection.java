package dev.adder.hub;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The files of a repository that make up one model, small ones first.
 *
 * @param entry the file to open, or "" for the folder
 */
record Selection(List<String> files, String entry) {
  private static final String DEFAULT_QUANT = "Q4_K_M";
  private static final Pattern PART =
      Pattern.compile("(?i)-\\d{5}-of-(\\d{5})(?=\\.(?:gguf|safetensors)$)");
  private static final List<String> TEXT_FILES =
      List.of(
          "config.json",
          "generation_config.json",
          "tokenizer_config.json",
          "special_tokens_map.json",
          "chat_template.jinja",
          "chat_template.json",
          "modules.json",
          "sentence_bert_config.json",
          "1_Pooling/config.json",
          "tokenizer.model",
          "tokenizer.json");

  /**
   * Picks a whole model among some files, if there is one.
   *
   * @param anyQuant whether a lone GGUF model will do when no quantisation is named
   */
  static Optional<Selection> among(
      Collection<String> paths, HubName name, boolean textOnly, boolean anyQuant) {
    if (name.quant() == null
        && (paths.contains("tokenizer.json") || paths.contains("tokenizer.model"))) {
      var files = new ArrayList<>(TEXT_FILES.stream().filter(paths::contains).toList());
      List<String> weights = safetensors(paths);
      if (!textOnly) files.addAll(weights);
      if (textOnly || !weights.isEmpty()) return Optional.of(new Selection(files, ""));
    }
    Map<String, List<String>> models = ggufModels(paths);
    Pattern quant =
        Pattern.compile(
            "(?i)(?:^|[-._/])"
                + Pattern.quote(Objects.requireNonNullElse(name.quant(), DEFAULT_QUANT))
                + "(?:\\.gguf)?$");
    return models.keySet().stream()
        .filter(
            model ->
                quant.matcher(model).find()
                    || anyQuant && name.quant() == null && models.size() == 1)
        .min(Comparator.comparingInt(String::length))
        .map(models::get)
        .filter(Selection::isWhole)
        .map(parts -> new Selection(parts, parts.getFirst()));
  }

  /** Returns each GGUF model's parts, by its name without part numbers. */
  static Map<String, List<String>> ggufModels(Collection<String> paths) {
    return paths.stream()
        .filter(path -> path.matches("(?i)(?!.*(mmproj|imatrix\\.gguf)).*\\.gguf"))
        .sorted()
        .collect(
            Collectors.groupingBy(
                path -> PART.matcher(path).replaceFirst(""), TreeMap::new, Collectors.toList()));
  }

  /** Returns what follows the colon in the name of a GGUF model. */
  static String quantOf(String model) {
    Matcher quant =
        Pattern.compile("(?i)(?:^|[-._/])((?:[IT]?Q\\d|BF16|FP?16|FP?32|MXFP4)\\w*)\\.gguf$")
            .matcher(model);
    return quant.find() ? quant.group(1) : model.substring(model.lastIndexOf('/') + 1);
  }

  static List<String> safetensors(Collection<String> paths) {
    if (!paths.contains("config.json")) return List.of();
    if (paths.contains("model.safetensors")) return List.of("model.safetensors");
    List<String> shards =
        paths.stream()
            .filter(path -> path.matches("model[\\w.-]*-of-\\d+\\.safetensors"))
            .sorted()
            .toList();
    String index = "model.safetensors.index.json";
    return paths.contains(index) && isWhole(shards)
        ? Stream.concat(Stream.of(index), shards.stream()).toList()
        : List.of();
  }

  private static boolean isWhole(List<String> parts) {
    if (parts.isEmpty()) return false;
    Matcher count = PART.matcher(parts.getFirst());
    return !count.find() || parts.size() >= Integer.parseInt(count.group(1));
  }
}
