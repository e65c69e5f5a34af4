package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A decoder's sizes, under the names of either transformers or GGUF. */
public final class Config {
  static final int MAX_WIDTH = 1 << 20;

  private final boolean gguf;
  private final Checkpoint.Kind kind;
  private final String architecture;
  private final Metadata keys;

  public Config(Checkpoint checkpoint) {
    Metadata all = checkpoint.metadata();
    gguf = checkpoint.hasGgufNames();
    kind = checkpoint.kind();
    // A model that also sees keeps its language model's configuration inside its own.
    Metadata text = !gguf && all.has("text_config") ? all.object("text_config") : all;
    architecture =
        all.text(gguf ? "general.architecture" : "model_type")
            .toLowerCase(Locale.ROOT)
            .replaceFirst("_text$", "");
    keys =
        gguf
            ? all.under(architecture + ".")
            : Defaults.fill(
                architecture,
                text.has("tie_word_embeddings")
                    ? text
                    : text.with("tie_word_embeddings", all.get("tie_word_embeddings")));
  }

  private Config(Config other, Metadata keys) {
    gguf = other.gguf;
    kind = other.kind;
    architecture = other.architecture;
    this.keys = keys;
  }

  /** Returns the configuration with a key changed, unless there is no value for it. */
  Config with(String key, @Nullable Object value) {
    return value == null ? this : new Config(this, keys.with(key, value));
  }

  /** Says whether the architecture's name starts in one of some ways. */
  boolean isAny(String... starts) {
    return Stream.of(starts).anyMatch(architecture::startsWith);
  }

  public String architecture() {
    return architecture;
  }

  boolean isGguf() {
    return gguf;
  }

  /** Says whether matrices have one row for each input, as transformers keeps GPT-2's. */
  boolean storesInputsAsRows() {
    return kind == Checkpoint.Kind.SAFETENSORS && architecture.equals("gpt2");
  }

  Metadata keys() {
    return keys;
  }

  /** Picks a key's name: GGUF's, or the first of transformers' spellings that is present. */
  String key(String inGguf, String... inTransformers) {
    return gguf
        ? inGguf
        : Stream.of(inTransformers).filter(keys::has).findFirst().orElse(inTransformers[0]);
  }

  int hidden() {
    return keys.integer(key("embedding_length", "hidden_size", "n_embd"), 1, MAX_WIDTH);
  }

  public int layers() {
    return keys.integer(key("block_count", "num_hidden_layers", "n_layer"), 1, 1024);
  }

  int inner() {
    return keys.integer(
        key("feed_forward_length", architecture.equals("gpt2") ? "n_inner" : "intermediate_size"),
        1,
        MAX_WIDTH,
        4 * hidden());
  }

  /**
   * LongRoPE changes every position's rotation past its first length, so the context ends there.
   */
  public int maxPositions() {
    return Rotaries.isLong(this)
        ? Math.min(statedPositions(), Rotaries.trained(this))
        : statedPositions();
  }

  /** Says whether GGUF's converter reorders queries and keys into neighbouring pairs. */
  boolean interleavesInGguf() {
    return !isAny("qwen", "phi3", "gemma", "lfm2", "gpt");
  }

  int statedPositions() {
    return keys.integer(
        key("context_length", "max_position_embeddings", "n_positions"), 1, 1 << 24, 2048);
  }

  float epsilon() {
    String name =
        key(
            keys.has("attention.layer_norm_epsilon")
                ? "attention.layer_norm_epsilon"
                : "attention.layer_norm_rms_epsilon",
            "rms_norm_eps",
            "layer_norm_epsilon",
            "layer_norm_eps",
            "norm_eps");
    return (float) keys.positive(name, architecture.equals("gpt2") ? 1e-5 : 1e-6);
  }

  boolean hasTiedHead() {
    return gguf
        || keys.flag("tie_word_embeddings", List.of("gpt2", "smollm3").contains(architecture));
  }

  Activation activation(String fallback) {
    String name =
        gguf ? fallback : keys.text(key("", "hidden_act", "activation_function"), fallback);
    return switch (name) {
      case "silu", "swish" -> Activation.SILU;
      case "gelu" -> Activation.GELU;
      case "gelu_new", "gelu_fast", "gelu_pytorch_tanh" -> Activation.GELU_TANH;
      default -> throw unsupported("the activation '" + name + "'");
    };
  }

  private int queryHeads() {
    return keys.integer(key("attention.head_count", "num_attention_heads", "n_head"), 1, 1024);
  }

  int headSize() {
    int size =
        keys.integer(
            key("attention.key_length", "head_dim"), 1, MAX_WIDTH, hidden() / queryHeads());
    if (size < 2 || size > Heads.MAX_SIZE) throw unsupported("heads of " + size + " dimensions");
    return size;
  }

  Heads heads(int layer) {
    int queries = queryHeads();
    String shared = key("attention.head_count_kv", "num_key_value_heads");
    Metadata own =
        keys.get(shared) instanceof List<?> each && layer < each.size()
            ? keys.with(shared, each.get(layer))
            : keys;
    int keyHeads = own.integer(shared, 1, queries, queries);
    if (queries % keyHeads != 0) throw own.wrong(shared, "a divisor of " + queries);
    int size = headSize();
    double scale =
        keys.positive(key("attention.scale", "attention_multiplier"), 1 / Math.sqrt(size));
    return new Heads(queries, keyHeads, size, (float) scale, window(layer), true);
  }

  /** Says whether a layer has the model's window, if that has one. */
  boolean slides(int layer) {
    if (isAny("mistral", "mixtral", "phi3")) return true;
    List<String> types = keys.list("layer_types", String.class);
    if (layer < types.size()) return types.get(layer).equals("sliding_attention");
    if (isAny("gemma", "gpt-oss", "gpt_oss")) {
      String pattern = key("attention.sliding_window_pattern", "sliding_window_pattern");
      if (keys.get(pattern) instanceof List<?> each && layer < each.size())
        return Boolean.TRUE.equals(each.get(layer));
      return (layer + 1) % keys.integer(pattern, 1, 1024, isAny("gemma") ? 6 : 2) != 0
          && keys.has(key("attention.sliding_window", "sliding_window"));
    }
    return gguf
        || keys.flag("use_sliding_window", false)
            && layer >= keys.integer("max_window_layers", 0, 1024, 28);
  }

  private int window(int layer) {
    int window =
        slides(layer)
            ? keys.integer(key("attention.sliding_window", "sliding_window"), 0, Heads.NO_WINDOW, 0)
            : 0;
    return window == 0 ? Heads.NO_WINDOW : window;
  }

  AdderException unsupported(String what) {
    return Status.UNSUPPORTED.error(
        "%s uses %s, which Adder does not run. Use another model.", keys.source(), what);
  }
}
