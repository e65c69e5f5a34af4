package dev.adder.model;

import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.AttentionBlock;
import dev.adder.program.ProgramBuilder.Residual;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.program.Scoring;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** One of Gemma's layers, whose heads and rotation depend on whether it has a window. */
record GemmaLayer(Config config, Weights weights, int layer) {
  // Those of Gemma 2 and 3.
  private static final List<Integer> LAYERS_OF_27B = List.of(46, 62);

  String name(String inGguf, String inTransformers) {
    return weights.name(layer, inGguf, inTransformers);
  }

  Norm norm(String inGguf, String inTransformers) {
    return weights.norm(name(inGguf, inTransformers), config.hidden());
  }

  Rotary rotary() {
    return Rotaries.of(own(config, layer), config.slides(layer) ? null : weights);
  }

  AttentionBlock attention() {
    Heads heads = heads();
    int keys = heads.keys() * heads.size();
    Projection key = weights.projection(name("attn_k", "self_attn.k_proj"), keys, config.hidden());
    String value = name("attn_v", "self_attn.v_proj");
    boolean valuesAreKeys =
        isFourth()
            && (config.isGguf()
                ? !weights.stored().has(value + ".weight")
                : config.keys().flag("attention_k_eq_v", false) && !config.slides(layer));
    return new AttentionBlock(
        query(heads),
        key,
        valuesAreKeys ? key : weights.projection(value, keys, config.hidden()),
        output(heads),
        heads,
        isSecond() ? null : queryNorm(heads),
        isSecond() ? null : weights.norm(name("attn_k_norm", "self_attn.k_norm"), heads.size()),
        isFourth() ? Norm.unweighted(heads.size(), config.epsilon()) : null,
        null);
  }

  ProgramBuilder.Branch borrow(ProgramBuilder.Normed x, Step.@Nullable Attention lender) {
    if (lender == null)
      throw config.unsupported("a layer with no keys and values of its kind to share");
    return x.attendLike(lender, query(lender.heads()), queryNorm(lender.heads()))
        .through(output(lender.heads()));
  }

  ProgramBuilder.FeedForward ffn() {
    return weights.gated(
        name("ffn_gate", "mlp.gate_proj"),
        name("ffn_up", "mlp.up_proj"),
        name("ffn_down", "mlp.down_proj"),
        Activation.GELU_TANH);
  }

  /** Adds what any experts make of the stream to the feed-forward block's output. */
  Residual withExperts(Residual fed, Residual x) {
    var experts = new ExpertWeights(config, weights);
    if (!experts.areIn(layer)) return fed;
    Tensor routerScale =
        weights.vector(name("ffn_gate_inp.scale", "router.scale"), config.hidden());
    Tensor gains =
        weights.vector(name("ffn_down_exps.scale", "router.per_expert_scale"), experts.count());
    var sum = fed.norm(norm("post_ffw_norm_1", "post_feedforward_layernorm_1")).asResidual();
    var scores =
        x.norm(
                Norm.rms(routerScale, config.epsilon())
                    .times((float) (1 / Math.sqrt(config.hidden()))))
            .project(experts.router(layer));
    Mixture mixture =
        experts.mixture(
            layer,
            new Mixture.Routing(false, true, null, gains),
            Activation.GELU_TANH,
            Activation.IDENTITY);
    return sum.plus(
        x.mixture(norm("pre_ffw_norm_2", "pre_feedforward_layernorm_2"), scores, mixture),
        norm("post_ffw_norm_2", "post_feedforward_layernorm_2"),
        1);
  }

  /** Returns the factor on the whole stream after the layer. */
  float scale() {
    String name = name("layer_output_scale.weight", "layer_scalar");
    return weights.stored().has(name) ? weights.vector(name, 1).values()[0] : 1;
  }

  private boolean isSecond() {
    return config.family().equals(Gemma.SECOND);
  }

  private boolean isFourth() {
    return isFourth(config);
  }

  static boolean isFourth(Config config) {
    return !List.of(Gemma.SECOND, Gemma.THIRD).contains(config.family());
  }

  private Projection query(Heads heads) {
    return weights.projection(
        name("attn_q", "self_attn.q_proj"), heads.queries() * heads.size(), config.hidden());
  }

  private Norm queryNorm(Heads heads) {
    return weights.norm(name("attn_q_norm", "self_attn.q_norm"), heads.size());
  }

  private Projection output(Heads heads) {
    return weights.projection(
        name("attn_output", "self_attn.o_proj"), config.hidden(), heads.queries() * heads.size());
  }

  // GGUF has no key for the scale, so the models that differ are known by their layers.
  private Heads heads() {
    if (!isSecond() && config.keys().has("attn_logit_softcapping"))
      throw config.unsupported("a cap on attention's scores");
    Heads plain = own(config, layer).heads(layer);
    double divisor =
        isFourth()
            ? 1
            : config
                .keys()
                .positive(
                    "query_pre_attn_scalar",
                    LAYERS_OF_27B.contains(config.layers())
                        ? (double) config.hidden() / plain.queries()
                        : plain.size());
    var heads =
        new Heads(
                plain.queries(),
                plain.keys(),
                plain.size(),
                (float) (1 / Math.sqrt(divisor)),
                plain.window(),
                true)
            .with(
                new Scoring(
                    isSecond() ? (float) config.keys().positive("attn_logit_softcapping", 50) : 0,
                    0,
                    Integer.MAX_VALUE));
    return Gemma.looksAhead(config) ? heads.bothWays() : heads;
  }

  // The configuration with a layer's own values under the usual keys.
  static Config own(Config config, int layer) {
    if (config.family().equals(Gemma.SECOND)) return config;
    Metadata keys = config.keys();
    boolean local = config.slides(layer);
    if (config.isGguf()) {
      return !local
          ? config
          : config
              .with("rope.freq_base", keys.positive("rope.freq_base_swa", 10_000))
              .with("rope.scaling.type", "none")
              .with("attention.key_length", keys.get("attention.key_length_swa"))
              .with("rope.dimension_count", keys.get("rope.dimension_count_swa"));
    }
    Object rope =
        keys.object("rope_parameters").get(local ? "sliding_attention" : "full_attention");
    Config own =
        rope != null
            ? config.with("rope_scaling", rope)
            : local
                ? config.with(
                    "rope_scaling",
                    Map.of("rope_theta", keys.positive("rope_local_base_freq", 10_000)))
                : config;
    if (!isFourth(config) || local) return own;
    Metadata layers = keys.object("per_layer_config");
    Optional<Metadata> stated =
        layers.keys().stream()
            .filter(key -> key.matches("0*" + layer))
            .findFirst()
            .map(layers::object);
    if (stated.isPresent())
      return own.with("head_dim", stated.get().get("head_dim"))
          .with("num_key_value_heads", stated.get().get("num_key_value_heads"));
    return keys.has("per_layer_config")
        ? own
        : own.with("head_dim", keys.integer("global_head_dim", 1, Config.MAX_WIDTH, 512))
            .with(
                "num_key_value_heads",
                keys.flag("attention_k_eq_v", false)
                    ? keys.get("num_global_key_value_heads")
                    : null);
  }
}
