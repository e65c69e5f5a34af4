package dev.adder.model;

import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.FeedForward;
import dev.adder.program.Projection;
import dev.adder.tensor.Tensor;
import java.util.HashMap;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** A checkpoint's tensors by their role. A layer asked for twice is the same weights. */
public final class Weights {
  static final String ROTARY_DIVISORS = "rope_freqs.weight";

  private final Config config;
  private final StoredTensors stored;
  private final UnaryOperator<Tensor> rounding;
  private final Map<Integer, Layer> layers = new HashMap<>();

  /** One pre-norm transformer layer. */
  record Layer(Norm attentionNorm, AttentionBlock attention, Norm ffnNorm, FeedForward ffn) {}

  Weights(Config config, StoredTensors stored, UnaryOperator<Tensor> rounding) {
    this.config = config;
    this.stored = stored;
    this.rounding = rounding;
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
    String name = name("output", "lm_head") + ".weight";
    return rounded(
        stored.has(name) || !config.hasTiedHead()
            ? stored.get(name, embedding.rows(), embedding.columns())
            : embedding);
  }

  Norm finalNorm() {
    return rmsNorm(name("output_norm", "model.norm"), config.hidden());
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
    return rmsNorm(prefix(layer) + name("attn_norm", "input_layernorm"), config.hidden());
  }

  Norm ffnNorm(int layer) {
    return rmsNorm(prefix(layer) + name("ffn_norm", "post_attention_layernorm"), config.hidden());
  }

  AttentionBlock attention(int index) {
    String at = prefix(index);
    Heads heads = config.heads(index);
    int hidden = config.hidden();
    int queries = heads.queries() * heads.size();
    int keys = heads.keys() * heads.size();
    boolean normsHeads = config.architecture().startsWith("qwen3");
    return new AttentionBlock(
        projection(at + name("attn_q", "self_attn.q_proj"), queries, hidden),
        projection(at + name("attn_k", "self_attn.k_proj"), keys, hidden),
        projection(at + name("attn_v", "self_attn.v_proj"), keys, hidden),
        projection(at + name("attn_output", "self_attn.o_proj"), hidden, queries),
        heads,
        normsHeads ? rmsNorm(at + name("attn_q_norm", "self_attn.q_norm"), heads.size()) : null,
        normsHeads ? rmsNorm(at + name("attn_k_norm", "self_attn.k_norm"), heads.size()) : null);
  }

  FeedForward ffn(int layer) {
    String at = prefix(layer);
    int hidden = config.hidden();
    Projection up = projection(at + name("ffn_up", "mlp.up_proj"), config.inner(), hidden);
    if (up.bias() != null) throw config.unsupported("biases in a gated feed-forward block");
    return new FeedForward(
        projection(at + name("ffn_gate", "mlp.gate_proj"), config.inner(), hidden),
        config.activation("silu"),
        up.weight(),
        projection(at + name("ffn_down", "mlp.down_proj"), hidden, config.inner()));
  }

  String prefix(int layer) {
    return name("blk.", "model.layers.") + layer + ".";
  }

  String name(String inGguf, String inTransformers) {
    return config.isGguf() ? inGguf : inTransformers;
  }

  Projection projection(String name, int rows, int columns) {
    return new Projection(
        rounded(stored.get(name + ".weight", rows, columns)),
        stored.has(name + ".bias") ? stored.get(name + ".bias", 1, rows) : null);
  }

  private Norm rmsNorm(String name, int width) {
    return Norm.rms(stored.get(name + ".weight", 1, width), config.epsilon());
  }
}
