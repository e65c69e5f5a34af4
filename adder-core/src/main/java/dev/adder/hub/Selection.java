package dev.adder.hub;

import dev.adder.io.Mmproj;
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
  static final String INDEX = "model.safetensors.index.json";
  private static final String WHOLE = "model.safetensors";
  // Vision towers, importance matrices and draft heads are GGUF files too.
  private static final String DRAFT_HEAD = "(eagle3|mtp|dflash|dspark)-[^/]*";
  private static final Pattern NO_MODEL =
      Pattern.compile("(?i)mmproj|imatrix\\.gguf|(^|/)" + DRAFT_HEAD + "$");
  private static final Pattern MAYBE_DRAFT_HEAD = Pattern.compile("[-._]" + DRAFT_HEAD + "$");
  private static final Pattern OF_MODULE =
      Pattern.compile("\\d+_\\w+/(config\\.json|model\\.safetensors)");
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
          "config_sentence_transformers.json",
          "preprocessor_config.json",
          "processor_config.json",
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
      if (!textOnly) {
        paths.stream().filter(Selection::isOfModule).sorted().forEach(files::add);
        files.addAll(weights);
      }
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
        .map(
            parts ->
                new Selection(
                    Stream.concat(
                            textOnly ? Stream.empty() : towerOf(parts.getFirst(), paths),
                            parts.stream())
                        .toList(),
                    parts.getFirst()));
  }

  private static Stream<String> towerOf(String model, Collection<String> paths) {
    return Mmproj.of(model, paths).stream().limit(1);
  }

  /**
   * Returns those of a snapshot's files that a download of a name brought, finished or not. A
   * vision tower stays for other models.
   */
  static List<String> removable(Collection<String> paths, HubName name) {
    return among(paths, name, false, true)
        .or(() -> among(paths, name, true, true).filter(_ -> ggufModels(paths).isEmpty()))
        .map(
            found ->
                found.files.stream()
                    .filter(file -> !Mmproj.is(file) || ggufModels(paths).size() == 1)
                    .toList())
        // DVLT's weights come alone.
        .orElse(
            name.quant() == null && List.copyOf(paths).equals(List.of(WHOLE))
                ? List.of(WHOLE)
                : List.of());
  }

  /** Says whether a file is of a stage that sentence-transformers runs after the model. */
  static boolean isOfModule(String path) {
    return OF_MODULE.matcher(path).matches();
  }

  boolean hasSeveralSetsOfShards() {
    return files.contains(INDEX)
        && files.stream().map(Selection::partCount).filter(count -> count > 0).distinct().count()
            > 1;
  }

  /** Returns each GGUF model's parts, by its name without part numbers. */
  static Map<String, List<String>> ggufModels(Collection<String> paths) {
    List<String> files =
        paths.stream()
            .filter(path -> path.matches("(?i).*\\.gguf"))
            .filter(NO_MODEL.asPredicate().negate())
            .sorted()
            .toList();
    // Alone, a file with such a word within its name is a model that has the head.
    List<String> certain = files.stream().filter(MAYBE_DRAFT_HEAD.asPredicate().negate()).toList();
    return (certain.isEmpty() ? files : certain)
        .stream()
            .collect(
                Collectors.groupingBy(
                    path -> PART.matcher(path).replaceFirst(""),
                    TreeMap::new,
                    Collectors.collectingAndThen(Collectors.toList(), Selection::fewestParts)));
  }

  // A model may be there both whole and split, or split in two ways.
  private static List<String> fewestParts(List<String> files) {
    Collection<List<String>> sets =
        files.stream()
            .collect(Collectors.groupingBy(Selection::partCount, TreeMap::new, Collectors.toList()))
            .values();
    return sets.stream().filter(Selection::isWhole).findFirst().orElse(sets.iterator().next());
  }

  private static int partCount(String path) {
    Matcher count = PART.matcher(path);
    return count.find() ? Integer.parseInt(count.group(1)) : 0;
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
    if (paths.contains(WHOLE)) return List.of(WHOLE);
    List<String> shards =
        paths.stream()
            .filter(path -> path.matches("model[\\w.-]*-of-\\d+\\.safetensors"))
            .sorted()
            .toList();
    return paths.contains(INDEX) && isWhole(shards)
        ? Stream.concat(Stream.of(INDEX), shards.stream()).toList()
        : List.of();
  }

  private static boolean isWhole(List<String> parts) {
    return !parts.isEmpty() && parts.size() >= partCount(parts.getFirst());
  }
}
