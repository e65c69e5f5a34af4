package dev.adder.text;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.Sidecars;
import dev.adder.io.Metadata;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * All that a model says about text.
 *
 * @param template its Jinja chat template, or null for a base model
 * @param endTokens the tokens that end an answer
 * @param suppressedTokens those that an answer never holds
 * @param sampling its advice on sampling, under the names of generation_config.json
 */
public record TextProfile(
    Tokenizer tokenizer,
    @Nullable String template,
    Set<Integer> endTokens,
    Set<Integer> suppressedTokens,
    Metadata sampling) {
  /** GGUF's names for advice on sampling, and those of transformers. */
  static final Map<String, String> GGUF_SAMPLING =
      new TreeMap<>(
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
              "repetition_penalty"));

  /** Reads a model's file or folder, a tokenizer.json or a tokenizer.model. */
  public static TextProfile open(Path path) {
    return of(TextFiles.at(path));
  }

  /** Reads what is in a checkpoint, or beside it. */
  public static TextProfile of(Checkpoint checkpoint) {
    return of(TextFiles.of(checkpoint));
  }

  public static TextProfile of(TextFiles text) {
    Sidecars files = text.files();
    if (text.tokenizer().isEmpty())
      throw Status.NOT_FOUND.error(
          "%s has no tokenizer.json or tokenizer.model. Add the model's own, or name one with"
              + " --tokenizer.",
          files.place().toAbsolutePath());
    if (text.tokenizer().equals(Sidecars.GGML_VOCABULARY))
      return new TextProfile(
          GgmlTokenizer.read(files.reader(text.tokenizer())),
          null,
          Set.of(),
          Set.of(),
          new Metadata(text.tokenizer(), Map.of()));
    return text.isGguf()
        ? fromGguf(files.gguf(text.tokenizer()))
        : fromFiles(files, text.tokenizer(), text.isJson());
  }

  /** Returns a model's chat template, or "", without the cost of reading its tokenizer. */
  public static String templateOf(TextFiles text) {
    Sidecars files = text.files();
    return text.isGguf()
        ? files.gguf(text.tokenizer()).text("tokenizer.chat_template", "")
        : Objects.requireNonNullElse(template(files, files.json("tokenizer_config.json")), "");
  }

  static TextProfile fromGguf(Metadata keys) {
    Tokenizer tokenizer = GgufTokenizer.read(keys);
    var ends = new ArrayList<@Nullable Object>();
    for (String name : List.of("eos", "eot", "eom", "fim_pad", "fim_rep", "fim_sep"))
      ends.add(keys.get("tokenizer.ggml." + name + "_token_id"));
    var sampling = new HashMap<String, @Nullable Object>();
    GGUF_SAMPLING.forEach((key, name) -> sampling.put(name, keys.get("general.sampling." + key)));
    String template =
        keys.has("tokenizer.chat_template") ? keys.text("tokenizer.chat_template") : null;
    return new TextProfile(
        tokenizer,
        template,
        EndTokens.of(tokenizer.recipe().vocabulary, ends),
        EndTokens.ids(keys.list("tokenizer.ggml.suppress_tokens")),
        new Metadata(keys.source(), sampling));
  }

  private static TextProfile fromFiles(Sidecars files, String file, boolean isJson) {
    Metadata config = files.json("tokenizer_config.json");
    Metadata special = files.json("special_tokens_map.json");
    var recipe = new Recipe();
    for (String name : List.of("bos_token", "eos_token", "unk_token", "pad_token")) {
      Metadata holder = config.has(name) ? config : special;
      if (holder.has(name))
        recipe.namedTokens.put(
            name,
            holder.get(name) instanceof String text ? text : holder.object(name).text("content"));
    }
    WordModel words =
        isJson
            ? JsonTokenizer.read(files.json(file), recipe)
            : SentencePieceFile.read(files.reader(file), config, recipe);
    int bos = recipe.vocabulary.id(recipe.namedTokens.getOrDefault("bos_token", "<s>"));
    if (recipe.spelling == Spelling.MARKED_SPACES
        && bos >= 0
        && (!isJson || config.has("add_bos_token"))) {
      recipe.prefix.clear();
      if (config.flag("add_bos_token", true)) recipe.prefix.add(bos);
    }
    EndTokens.markAsControl(recipe.vocabulary);
    var tokenizer = new Tokenizer(recipe, words);
    Metadata generation = files.json("generation_config.json");
    Metadata model = files.json("config.json");
    var ends = new ArrayList<@Nullable Object>();
    for (Metadata source : List.of(generation, model, model.object("text_config"))) {
      if (source.get("eos_token_id") instanceof List<?> several) ends.addAll(several);
      else ends.add(source.get("eos_token_id"));
    }
    if (recipe.namedTokens.containsKey("eos_token"))
      ends.add(tokenizer.id(recipe.namedTokens.get("eos_token")));
    return new TextProfile(
        tokenizer,
        template(files, config),
        EndTokens.of(recipe.vocabulary, ends),
        EndTokens.ids(generation.list("suppress_tokens")),
        generation);
  }

  private static @Nullable String template(Sidecars files, Metadata config) {
    if (files.has("chat_template.jinja")) return files.text("chat_template.jinja");
    Metadata holder = config.has("chat_template") ? config : files.json("chat_template.json");
    if (holder.get("chat_template") instanceof String text) return text;
    return holder.objects("chat_template").stream()
        .filter(named -> named.text("name").equals("default"))
        .map(named -> named.text("template"))
        .findFirst()
        .orElse(null);
  }
}
