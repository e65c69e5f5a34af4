package dev.adder.text;

import static java.util.Objects.requireNonNull;

import dev.adder.format.Checkpoint;
import dev.adder.format.Sidecars;
import dev.adder.io.Impostors;
import dev.adder.io.Metadata;
import dev.adder.model.Quirk;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/**
 * The files that say how a model reads text.
 *
 * @param tokenizer the name of the one that holds the tokenizer, or "" if none does
 */
public record TextFiles(Sidecars files, String tokenizer) {
  private static final String JSON = "tokenizer.json";
  private static final String SENTENCE_PIECE = "tokenizer.model";
  private static final String GGUF = "tokenizer.gguf";
  private static final List<String> OTHERS =
      List.of(
          "tokenizer_config.json",
          "special_tokens_map.json",
          "generation_config.json",
          "chat_template.jinja",
          "chat_template.json");

  /** Finds them in a model's file or folder, or takes a tokenizer's file and those beside it. */
  public static TextFiles at(Path path) {
    String name = path.toString().toLowerCase(Locale.ROOT);
    if (name.endsWith(".json") || name.endsWith(".model")) {
      Impostors.refuse(path);
      return new TextFiles(Sidecars.in(path.resolveSibling("")), path.getFileName().toString());
    }
    Sidecars folder = Sidecars.in(path);
    if (Files.isDirectory(path) && (folder.has(JSON) || folder.has(SENTENCE_PIECE)))
      return among(folder, folder.json(Sidecars.CONFIG));
    try (Checkpoint checkpoint = Checkpoint.open(path)) {
      TextFiles found = of(checkpoint);
      Sidecars files = found.files;
      return files.packed() == null
          ? found
          : new TextFiles(
              new Sidecars(files.place(), files.copies(List.copyOf(files.packed().keySet()))),
              found.tokenizer);
    }
  }

  /** Finds them in a checkpoint or beside it; they last as long as it does. */
  public static TextFiles of(Checkpoint checkpoint) {
    return among(checkpoint.sidecars(), checkpoint.metadata());
  }

  private static TextFiles among(Sidecars files, Metadata config) {

    List<String> names =
        Quirk.OWN_SENTENCE_PIECE.isOf(config.text("model_type", ""))
            ? List.of(SENTENCE_PIECE, JSON)
            : List.of(JSON, SENTENCE_PIECE);
    Stream<String> packed =
        files.packed() == null
            ? Stream.of()
            : Stream.of(GGUF, Sidecars.GGUF_HEADER, Sidecars.GGML_VOCABULARY);
    return new TextFiles(
        files, Stream.concat(names.stream(), packed).filter(files::has).findFirst().orElse(""));
  }

  public boolean isGguf() {
    return tokenizer.endsWith(".gguf");
  }

  boolean isJson() {
    return tokenizer.toLowerCase(Locale.ROOT).endsWith(".json");
  }

  /** Says whether there is a tokenizer, which a GGUF header may lack. */
  public boolean hasTokenizer() {
    return isGguf()
        ? !files.gguf(tokenizer).list("tokenizer.ggml.tokens").isEmpty()
        : !tokenizer.isEmpty();
  }

  /** Returns the files under the names that they have inside a converted model. */
  public Map<String, MemorySegment> packed() {
    Map<String, MemorySegment> packed = files.copies(hasTokenizer() ? OTHERS : List.of());
    if (hasTokenizer())
      packed.put(
          isGguf() ? GGUF : isJson() ? JSON : SENTENCE_PIECE,
          requireNonNull(files.copies(List.of(tokenizer)).get(tokenizer)));
    return packed;
  }
}
