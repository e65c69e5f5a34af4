package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.GgufHeader;
import dev.adder.format.SentenceModule;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.program.Program;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** How sentence-transformers prepares texts for a model, from all the files that have a say. */
public record EncoderSettings(Metadata keys) {
  // GGUF has no keys for these, so a conversion keeps them in one of its own.
  private static final String GGUF_KEY = "sentence_transformers.config";
  private static final List<String> KEPT =
      List.of(
          "max_seq_length",
          "model_max_length",
          "do_lower_case",
          "prompts",
          "default_prompt_name",
          "processing_kwargs");

  public static EncoderSettings of(Checkpoint checkpoint) {
    String source = checkpoint.path().toString();
    if (checkpoint.hasGgufNames())
      return new EncoderSettings(
          Metadata.of(
              source,
              Json.parse(
                  checkpoint.metadata().text(GGUF_KEY, "{}"), source, Status.CORRUPT_MODEL)));
    // A tokenizer's own do_lower_case is part of its normaliser.
    var keys =
        new Metadata(source, Map.of())
            .with(
                "model_max_length",
                checkpoint.sidecars().json("tokenizer_config.json").get("model_max_length"));
    for (String file : SentenceModule.SETTINGS) {
      Metadata own = checkpoint.sidecars().json(file);
      for (String key : KEPT) keys = own.has(key) ? keys.with(key, own.get(key)) : keys;
    }
    return new EncoderSettings(keys);
  }

  static void write(Checkpoint source, GgufHeader header) {
    header.put(GGUF_KEY, of(source).keys.toJson());
  }

  /** Returns the most tokens that the model was trained to read together. */
  public int window(Program program) {
    double stated =
        keys.has("max_seq_length")
            ? keys.integer("max_seq_length", 4, 1 << 24)
            : keys.positive("model_max_length", Integer.MAX_VALUE);
    return (int) Math.min(program.maxPositions(), Math.max(4, stated));
  }

  public boolean lowercases() {
    return keys.flag("do_lower_case", false);
  }

  /** Returns the first of some prompts that has any text, or else "". */
  public String prompt(String... names) {
    return Stream.of(names)
        .map(name -> keys.object("prompts").text(name, ""))
        .filter(text -> !text.isEmpty())
        .findFirst()
        .orElse("");
  }

  public String defaultPrompt() {
    return prompt(keys.text("default_prompt_name", ""));
  }

  /** Returns what a reranker's template is given besides its messages. */
  public Metadata templateVariables() {
    return keys.object("processing_kwargs").object("chat_template");
  }
}
