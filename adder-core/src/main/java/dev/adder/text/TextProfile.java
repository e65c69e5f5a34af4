package dev.adder.text;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Impostors;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * All that a model says about text.
 *
 * @param template its Jinja chat template, or null for a base model
 * @param endTokens the tokens that end an answer
 * @param sampling its advice on sampling, under the names of generation_config.json
 */
public record TextProfile(
    Tokenizer tokenizer, @Nullable String template, Set<Integer> endTokens, Metadata sampling) {
  // Converters often name only the end of a document, though chat models end a turn with these.
  private static final List<String> TURN_ENDS =
      List.of(
          "<|im_end|>",
          "<|endoftext|>",
          "<|eot_id|>",
          "<|eom_id|>",
          "<|end_of_text|>",
          "<|end|>",
          "<end_of_turn>");

  /** Reads a GGUF file, a tokenizer.json or tokenizer.model, or the folder that holds a model. */
  public static TextProfile open(Path path) {
    String name = path.toString().toLowerCase(Locale.ROOT);
    if (name.endsWith(".json") || name.endsWith(".model"))
      return fromFiles(path.resolveSibling(""), path, name.endsWith(".json"));
    if (Files.isDirectory(path)
        && (Files.exists(path.resolve("tokenizer.json"))
            || Files.exists(path.resolve("tokenizer.model")))) {
      return fromFolder(path, Metadata.readIfPresent(path.resolve("config.json")));
    }
    try (Checkpoint checkpoint = Checkpoint.open(path)) {
      return of(checkpoint);
    }
  }

  /** Reads what is in a checkpoint, or beside it. */
  public static TextProfile of(Checkpoint checkpoint) {
    return checkpoint.kind() == Checkpoint.Kind.GGUF
        ? fromGguf(checkpoint.metadata())
        : fromFolder(checkpoint.folder(), checkpoint.metadata());
  }

  static TextProfile fromGguf(Metadata keys) {
    Tokenizer tokenizer = GgufTokenizer.read(keys);
    var ends = new ArrayList<@Nullable Object>();
    for (String name : List.of("eos", "eot", "eom"))
      ends.add(keys.get("tokenizer.ggml." + name + "_token_id"));
    var sampling = new HashMap<String, @Nullable Object>();
    Map.of(
            "temp",
            "temperature",
            "top_k",
            "top_k",
            "top_p",
            "top_p",
            "min_p",
            "min_p",
            "penalty_repeat",
            "repetition_penalty")
        .forEach((key, name) -> sampling.put(name, keys.get("general.sampling." + key)));
    String template =
        keys.has("tokenizer.chat_template") ? keys.text("tokenizer.chat_template") : null;
    return new TextProfile(
        tokenizer, template, endTokens(tokenizer, ends), new Metadata(keys.source(), sampling));
  }

  private static TextProfile fromFolder(Path folder, Metadata config) {
    Path json = folder.resolve("tokenizer.json");
    Path model = folder.resolve("tokenizer.model");
    // Nanbeige's publisher uses the SentencePiece file, which treats a first space differently.
    if (Files.exists(model)
        && (!Files.exists(json) || config.text("model_type", "").equals("nanbeige")))
      return fromFiles(folder, model, false);
    if (Files.exists(json)) return fromFiles(folder, json, true);
    throw Status.NOT_FOUND.error(
        "%s has no tokenizer.json or tokenizer.model. Add the model's own, or name one with"
            + " --tokenizer.",
        folder.toAbsolutePath());
  }

  private static TextProfile fromFiles(Path folder, Path file, boolean isJson) {
    Metadata config = Metadata.readIfPresent(folder.resolve("tokenizer_config.json"));
    Metadata special = Metadata.readIfPresent(folder.resolve("special_tokens_map.json"));
    var recipe = new Recipe();
    for (String name : List.of("bos_token", "eos_token", "unk_token", "pad_token")) {
      Metadata holder = config.has(name) ? config : special;
      if (holder.has(name))
        recipe.namedTokens.put(
            name,
            holder.get(name) instanceof String text ? text : holder.object(name).text("content"));
    }
    WordModel words =
        isJson ? JsonTokenizer.read(file, recipe) : SentencePieceFile.read(file, config, recipe);
    int bos = recipe.vocabulary.id(recipe.namedTokens.getOrDefault("bos_token", "<s>"));
    if (recipe.spelling == Spelling.MARKED_SPACES
        && bos >= 0
        && (!isJson || config.has("add_bos_token"))) {
      recipe.prefix.clear();
      if (config.flag("add_bos_token", true)) recipe.prefix.add(bos);
    }
    var tokenizer = new Tokenizer(recipe, words);
    Metadata generation = Metadata.readIfPresent(folder.resolve("generation_config.json"));
    var ends = new ArrayList<@Nullable Object>();
    for (Metadata source :
        List.of(generation, Metadata.readIfPresent(folder.resolve("config.json")))) {
      if (source.get("eos_token_id") instanceof List<?> several) ends.addAll(several);
      else ends.add(source.get("eos_token_id"));
    }
    if (recipe.namedTokens.containsKey("eos_token"))
      ends.add(tokenizer.id(recipe.namedTokens.get("eos_token")));
    return new TextProfile(
        tokenizer, template(folder, config), endTokens(tokenizer, ends), generation);
  }

  private static @Nullable String template(Path folder, Metadata config) {
    Path jinja = folder.resolve("chat_template.jinja");
    if (Files.exists(jinja)) {
      Impostors.refuse(jinja);
      return TextFile.read(jinja);
    }
    Metadata holder =
        config.has("chat_template")
            ? config
            : Metadata.readIfPresent(folder.resolve("chat_template.json"));
    if (holder.get("chat_template") instanceof String text) return text;
    return holder.objects("chat_template").stream()
        .filter(named -> named.text("name").equals("default"))
        .map(named -> named.text("template"))
        .findFirst()
        .orElse(null);
  }

  private static Set<Integer> endTokens(Tokenizer tokenizer, List<@Nullable Object> declared) {
    var ends = new HashSet<Integer>();
    for (Object id : declared) {
      if (id instanceof Number number) ends.add(number.intValue());
    }
    TURN_ENDS.stream().map(tokenizer::id).filter(tokenizer::isControl).forEach(ends::add);
    return Set.copyOf(ends);
  }
}
