package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Scoring;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A model's sizes, under the names of either transformers or GGUF. */
public final class Config {
  static final int MAX_WIDTH = 1 << 20;

  private static final String CONTEXT = "adder.context";

  private final boolean gguf;
  private final Checkpoint.Kind kind;
  private final String architecture;
  private final @Nullable Family family;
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
    family = Families.named(architecture).orElse(null);
    keys =
        gguf
            ? all.under(architecture + ".")
            : filled(
                filled(
                    text,
                    Collections.singletonMap(
                        "tie_word_embeddings", all.get("tie_word_embeddings"))),
                family == null ? Map.of() : family.defaults());
  }

  private static Metadata filled(
      Metadata stated, Map<String, ? extends @Nullable Object> defaults) {
    Metadata keys = stated;
    for (var entry : defaults.entrySet()) {
      if (!keys.has(entry.getKey())) keys = keys.with(entry.getKey(), entry.getValue());
    }
    return keys;
  }

  private Config(Config other, Metadata keys) {
    gguf = other.gguf;
    kind = other.kind;
    architecture = other.architecture;
    family = other.family;
    this.keys = keys;
  }

  /** Returns the configuration with a key changed, unless there is no value for it. */
  Config with(String key, @Nullable Object value) {
    return value == null ? this : new Config(this, keys.with(key, value));
  }

  Family family() {
    if (family == null) throw Families.unknown(keys.source(), architecture);
    return family;
  }

  boolean has(Quirk quirk) {
    return family().quirks().contains(quirk);
  }

  /** Returns a model's advice on sampling, with its family's for what that leaves out. */
  public Metadata advice(Metadata stated) {
    return filled(stated, family().advice());
  }

  public String architecture() {
    return architecture;
  }

  boolean isGguf() {
    return gguf;
  }

  /** Says whether matrices have one row for each input, as transformers keeps GPT-2's. */
  boolean storesInputsAsRows() {
    return kind == Checkpoint.Kind.SAFETENSORS && has(Quirk.INPUTS_AS_ROWS);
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

  /** Returns the layers without those that only guess further tokens, which GGUF counts too. */
  public int ownLayers() {
    return layers() - keys.integer("nextn_predict_layers", 0, layers() - 1, 0);
  }

  int inner() {
    return keys.integer(
        key("feed_forward_length", has(Quirk.N_INNER) ? "n_inner" : "intermediate_size"),
        1,
        MAX_WIDTH,
        4 * hidden());
  }

  /** Returns the configuration for a context that the user has set. */
  Config forContext(int positions) {
    return with(CONTEXT, (long) positions);
  }

  /** Says whether LongRoPE turns every position more slowly, as it does in a long context. */
  public boolean isStretchedFor(int context) {
    return Rotaries.isLong(this) && context > Rotaries.trained(this);
  }

  boolean isStretched() {
    return isStretchedFor((int) keys.number(CONTEXT, 0));
  }

  /** Unless it is stretched, a model with LongRoPE ends at its first length. */
  public int maxPositions() {
    return Rotaries.isLong(this) && !isStretched()
        ? Math.min(statedPositions(), Rotaries.trained(this))
        : statedPositions();
  }

  /** Says whether GGUF's converter reorders queries and keys into neighbouring pairs. */
  boolean interleavesInGguf() {
    return family().ggufRotary() == Family.GgufRotary.NEIGHBOURS && !has(Quirk.ROTATES_NEIGHBOURS);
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
            "norm_eps",
            "norm_epsilon");
    return (float) keys.positive(name, 1e-6);
  }

  boolean hasTiedHead() {
    return gguf || keys.flag("tie_word_embeddings", false);
  }

  Activation activation(String fallback) {
    return activationNamed(
        gguf ? fallback : keys.text(key("", "hidden_act", "activation_function"), fallback));
  }

  Activation activationNamed(String name) {
    return switch (name) {
      case "silu", "swish", "swiglu" -> Activation.SILU;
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
    return new Heads(queries, keyHeads, size, (float) scale, window(layer), true).with(scoring());
  }

  private Scoring scoring() {
    float growth =
        (float)
            (gguf ? keys : Rotaries.scaling(this))
                .number(key("attention.temperature_scale", "llama_4_scaling_beta"), 0);
    return growth == 0 || !has(Quirk.SHARPENS_SCORES)
        ? Scoring.PLAIN
        : new Scoring(0, growth, Rotaries.trained(this));
  }

  /** Says whether a layer has the model's window, if that has one. */
  boolean slides(int layer) {
    return family().window().slides(this, layer);
  }

  String windowKey() {
    return key("attention.sliding_window", "local_attention", "sliding_window");
  }

  int window(int layer) {
    int window = slides(layer) ? keys.integer(windowKey(), 0, Heads.NO_WINDOW, 0) : 0;
    return window == 0 ? Heads.NO_WINDOW : window;
  }

  AdderException inexpressible() {
    return Status.UNSUPPORTED.error(
        "%s has settings that GGUF cannot express. Convert it to .safetensors.", keys.source());
  }

  AdderException unsupported(String what) {
    return Status.UNSUPPORTED.error(
        "%s uses %s, which Adder does not run. Use another model.", keys.source(), what);
  }
}
