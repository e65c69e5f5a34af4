package dev.adder.model;

import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntUnaryOperator;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A checkpoint's tensors by their role. A layer asked for twice is the same weights. */
public final class Weights {
  static final String ROTARY_DIVISORS = "rope_freqs.weight";

  private final Config config;
  private final StoredTensors stored;
  private final UnaryOperator<Tensor> rounding;
  private final Map<Integer, Layer> layers = new HashMap<>();
  private final String root;

  /** One pre-norm transformer layer. */
  record Layer(Norm attentionNorm, AttentionBlock attention, Norm ffnNorm, FeedForward ffn) {}

  Weights(Config config, StoredTensors stored, UnaryOperator<Tensor> rounding) {
    this(config, stored, rounding, "model.");
  }

  private Weights(
      Config config, StoredTensors stored, UnaryOperator<Tensor> rounding, String root) {
    this.root = root;
    this.config = config;
    this.stored = stored;
    this.rounding = rounding;
  }

  /** Returns the same weights, for a file of transformers whose layers' names start otherwise. */
  Weights under(String other) {
    return new Weights(config, stored, rounding, other);
  }

  String root() {
    return root;
  }

  StoredTensors stored() {
    return stored;
  }

  /** Returns a stored matrix as it is to be multiplied. */
  Tensor rounded(Tensor matrix) {
    return rounding.apply(matrix);
  }

  Tensor embedding() {
    return stored.get(
        name("token_embd", "model.embed_tokens") + ".weight", StoredTensors.ANY, config.hidden());
  }

  Tensor head(Tensor embedding) {
    return rounded(storedHead(embedding));
  }

  Tensor storedHead(Tensor embedding) {
    String name = name("output", "lm_head") + ".weight";
    return stored.has(name) || !config.hasTiedHead()
        ? stored.get(name, embedding.rows(), embedding.columns())
        : embedding;
  }

  Norm finalNorm() {
    return norm(name("output_norm", "model.norm"), config.hidden());
  }

  /** Returns what GGUF divides Llama 3's rotary frequencies by. */
  @Nullable Tensor rotaryDivisors(int pairs) {
    return stored.has(ROTARY_DIVISORS) ? stored.get(ROTARY_DIVISORS, 1, pairs) : null;
  }

  /** Returns a layer in Llama's arrangement. */
  Layer layer(int index) {
    return layers.computeIfAbsent(index, this::readLayer);
  }

  private Layer readLayer(int index) {
    return new Layer(attentionNorm(index), attention(index), ffnNorm(index), ffn(index));
  }

  Norm attentionNorm(int layer) {
    return norm(prefix(layer) + name("attn_norm", "input_layernorm"), config.hidden());
  }

  Norm ffnNorm(int layer) {
    return norm(prefix(layer) + name("ffn_norm", "post_attention_layernorm"), config.hidden());
  }

  AttentionBlock attention(int layer) {
    Heads heads = config.heads(layer);
    return attention(
        layer,
        projection(
            name(layer, "attn_q", "self_attn.q_proj"),
            heads.queries() * heads.size(),
            config.hidden()));
  }

  AttentionBlock attention(int index, Projection query) {
    String at = prefix(index);
    Heads heads = config.heads(index);
    int hidden = config.hidden();
    int queries = heads.queries() * heads.size();
    int keys = heads.keys() * heads.size();
    boolean normsHeads =
        config.has(Quirk.HEAD_NORMS)
            || config.has(Quirk.OPTIONAL_HEAD_NORMS)
                && stored.has(at + name("attn_q_norm", "self_attn.q_norm") + ".weight");
    return new AttentionBlock(
        query,
        projection(at + name("attn_k", "self_attn.k_proj"), keys, hidden),
        projection(at + name("attn_v", "self_attn.v_proj"), keys, hidden),
        projection(at + name("attn_output", "self_attn.o_proj"), hidden, queries),
        heads,
        normsHeads ? norm(at + name("attn_q_norm", "self_attn.q_norm"), heads.size()) : null,
        normsHeads ? norm(at + name("attn_k_norm", "self_attn.k_norm"), heads.size()) : null);
  }

  /** Attends with queries and keys that are each normalised across all heads. */
  ProgramBuilder.Branch attendNormedWhole(
      ProgramBuilder program, ProgramBuilder.Normed x, int layer, Rotary rotary) {
    AttentionBlock block = attention(layer);
    List<ProgramBuilder.Residual> parts = x.projectEach(block.query(), block.key(), block.value());
    var queries =
        parts
            .get(0)
            .norm(
                norm(name(layer, "attn_q_norm", "self_attn.q_norm"), block.query().weight().rows()))
            .asResidual();
    var keys =
        parts
            .get(1)
            .norm(norm(name(layer, "attn_k_norm", "self_attn.k_norm"), block.key().weight().rows()))
            .asResidual();
    return program.attend(queries, keys, parts.get(2), block, rotary).through(block.output());
  }

  FeedForward ffn(int layer) {
    return gated(
        name(layer, "ffn_gate", "mlp.gate_proj"),
        name(layer, "ffn_up", "mlp.up_proj"),
        name(layer, "ffn_down", "mlp.down_proj"),
        config.activation("silu"),
        config.inner());
  }

  /**
   * Returns a gated block as wide as it is stored, for models whose configuration does not tell.
   */
  FeedForward gated(String gate, String up, String down, Activation activation) {
    return gated(
        gate,
        up,
        down,
        activation,
        stored.get(up + ".weight", StoredTensors.ANY, config.hidden()).rows());
  }

  private FeedForward gated(String gate, String up, String down, Activation activation, int inner) {
    Projection factor = projection(up, inner, config.hidden());
    if (factor.bias() != null) throw config.unsupported("biases in a gated feed-forward block");
    return new FeedForward(
        projection(gate, inner, config.hidden()),
        activation,
        factor.weight(),
        projection(down, config.hidden(), inner));
  }

  /** Cuts one stored matrix into projections of some numbers of rows. */
  List<Projection> cut(String name, int columns, int... rows) {
    Tensor whole = stored.get(name + ".weight", IntStream.of(rows).sum(), columns);
    return IntStream.range(0, rows.length)
        .mapToObj(
            i ->
                new Projection(
                    rounded(whole.slice(IntStream.of(rows).limit(i).sum(), rows[i])), null))
        .toList();
  }

  /**
   * Returns a convolution's weights, which are stored channel by channel, as {@link Step.Convolve}
   * takes them.
   */
  Tensor taps(String name, int channels, int length) {
    return taps(name, channels, length, channel -> channel);
  }

  Tensor taps(String name, int channels, int length, IntUnaryOperator storedChannel) {
    if (length < 2 || length > Step.Convolve.MOST_TAPS || channels % 16 != 0)
      throw config.unsupported(
          "a convolution of " + length + " taps over " + channels + " channels");
    Tensor byChannel = stored.get(name + ".weight", channels, length);
    Tensor biases =
        stored.has(name + ".bias") ? vector(name + ".bias", channels) : Tensor.filled(channels, 0);
    return Tensor.computed(
        byChannel.name(),
        channels * (length + 1),
        () -> {
          var decoder = new RowDecoder(byChannel);
          float[] own = new float[length];
          float[] added = biases.values();
          float[] all = new float[channels * (length + 1)];
          for (int channel = 0; channel < channels; channel++) {
            decoder.decode(storedChannel.applyAsInt(channel), own);
            for (int tap = 0; tap < length; tap++) all[tap * channels + channel] = own[tap];
            all[length * channels + channel] = added[storedChannel.applyAsInt(channel)];
          }
          return all;
        });
  }

  /** Returns a vector that may be stored in any shape. */
  Tensor flat(String name, int length) {
    return stored.flat(name, length);
  }

  Tensor vector(String name, int length) {
    return stored.get(name, 1, length);
  }

  String name(int layer, String inGguf, String inTransformers) {
    return prefix(layer) + name(inGguf, inTransformers);
  }

  String prefix(int layer) {
    return name("blk.", root + "layers.") + layer + ".";
  }

  String name(String inGguf, String inTransformers) {
    return config.isGguf() ? inGguf : inTransformers;
  }

  /** Returns a projection of some of a stored matrix's rows, given a number for that choice. */
  Projection picked(Tensor whole, int which, int rows, IntUnaryOperator row) {
    return new Projection(
        rounded(whole.picked(rows, row).named(whole.name() + "[" + which + "]")), null);
  }

  Projection projection(String name, int rows, int columns) {
    return new Projection(
        rounded(stored.get(name + ".weight", rows, columns)),
        stored.has(name + ".bias") ? stored.get(name + ".bias", 1, rows) : null);
  }

  /** Returns a layer norm, whose bias is zero if none is stored. */
  Norm layerNorm(String name) {
    int width = config.hidden();
    return new Norm(
        vector(name + ".weight", width),
        stored.has(name + ".bias") ? vector(name + ".bias", width) : Tensor.filled(width, 0),
        config.epsilon(),
        true);
  }

  /** Returns a gated block whose gate and up are one stored matrix. */
  FeedForward joinedFfn(int layer) {
    List<Projection> parts =
        cut(
            name(layer, "ffn_up", "mlp.gate_up_proj"),
            config.hidden(),
            config.inner(),
            config.inner());
    return new FeedForward(
        parts.get(0),
        config.activation("silu"),
        parts.get(1).weight(),
        projection(name(layer, "ffn_down", "mlp.down_proj"), config.hidden(), config.inner()));
  }

  Norm norm(String name, int width) {
    Tensor weight = vector(name + ".weight", width);
    boolean shifted = !config.isGguf() && config.has(Quirk.NORMS_LESS_ONE);
    return Norm.rms(shifted ? weight.mapped(value -> value + 1) : weight, config.epsilon());
  }
}
