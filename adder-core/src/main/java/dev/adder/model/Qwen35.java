package dev.adder.model;

import static dev.adder.model.Family.ExpertNames.Layout.NAMED;
import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;
import static dev.adder.model.Quirk.HEAD_NORMS;
import static dev.adder.model.Quirk.NORMS_LESS_ONE;
import static dev.adder.model.Quirk.PARTIAL_ROTARY;

import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.DeltaRule;
import dev.adder.program.Heads;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.Branch;
import dev.adder.program.ProgramBuilder.Residual;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.IntFunction;

/**
 * Qwen3.5: three layers in four are gated delta rules, and attention has a gate. Its mixtures have
 * one more expert, which every token uses.
 */
final class Qwen35 implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new Qwen35(),
                  HALVES,
                  IF_SWITCHED_ON,
                  "qwen35",
                  "qwen35moe",
                  "qwen3_5",
                  "qwen3_5_moe")
              .with(HEAD_NORMS, NORMS_LESS_ONE, PARTIAL_ROTARY)
              .withExperts("mlp.", "gate", NAMED)
              .withDefaults(Map.of("partial_rotary_factor", 0.25, "head_dim", 256L)));

  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var experts = new ExpertWeights(config, weights);
    var x = program.embed(embedding, null, 1);
    // GGUF counts the layers that only guess further tokens.
    int layers =
        config.layers() - config.keys().integer("nextn_predict_layers", 0, config.layers() - 1, 0);
    for (int layer = 0; layer < layers; layer++) {
      var normed = x.norm(weights.attentionNorm(layer));
      x =
          x.plus(
              weights.stored().has(weights.name(layer, "ssm_a", "linear_attn.A_log"))
                  ? normed.recur(delta(config, weights, layer))
                  : attend(program, normed, config, weights, layer, rotary));
      Norm norm =
          weights.norm(
              weights.name(layer, "post_attention_norm", "post_attention_layernorm"),
              config.hidden());
      if (experts.areIn(layer)) {
        Branch shared = sharedExpert(program, x.norm(norm), config, weights, layer);
        x =
            x.plusMixture(
                    norm,
                    experts.router(layer),
                    experts.mixture(
                        layer, Mixture.Routing.softmax(true), Activation.SILU, Activation.IDENTITY))
                .plus(shared);
      } else {
        x = x.plus(x.norm(norm).feedForward(weights.ffn(layer)));
      }
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }

  // Each head's queries are followed by its gates.
  private static Branch attend(
      ProgramBuilder program,
      ProgramBuilder.Normed x,
      Config config,
      Weights weights,
      int layer,
      Rotary rotary) {
    Heads heads = config.heads(layer);
    int size = heads.size();
    int width = heads.queries() * size;
    Tensor both =
        weights
            .stored()
            .get(
                weights.name(layer, "attn_q", "self_attn.q_proj") + ".weight",
                2 * width,
                config.hidden());
    IntFunction<Projection> half =
        which ->
            new Projection(
                weights.rounded(
                    both.picked(width, i -> i + (i / size + which) * size)
                        .named(both.name() + "[" + which + "]")),
                null);
    Residual gates = x.project(half.apply(1), Activation.SIGMOID, 1);
    return program.gated(x.attend(weights.attention(layer, half.apply(0)), rotary), gates, 0);
  }

  private static Branch sharedExpert(
      ProgramBuilder program, ProgramBuilder.Normed x, Config config, Weights weights, int layer) {
    Function<String, String> name =
        role ->
            weights.name(layer, "ffn_" + role + "_shexp", "mlp.shared_expert." + role + "_proj");
    Residual gate =
        x.project(
            weights.projection(
                weights.name(layer, "ffn_gate_inp_shexp", "mlp.shared_expert_gate"),
                1,
                config.hidden()),
            Activation.SIGMOID,
            1);
    return program.gated(
        x.feedForward(
            weights.gated(
                name.apply("gate"), name.apply("up"), name.apply("down"), Activation.SILU)),
        gate,
        0);
  }

  private static ProgramBuilder.DeltaBlock delta(Config config, Weights weights, int layer) {
    BinaryOperator<String> name =
        (inGguf, inTransformers) -> weights.name(layer, inGguf, "linear_attn." + inTransformers);
    Metadata keys = config.keys();
    int keyHeads = keys.integer(config.key("ssm.group_count", "linear_num_key_heads"), 1, 1024, 16);
    int valueHeads =
        keys.integer(config.key("ssm.time_step_rank", "linear_num_value_heads"), 1, 1024, 32);
    int size =
        keys.integer(config.key("ssm.state_size", "linear_key_head_dim"), 1, Config.MAX_WIDTH, 128);
    if (!List.of(16, 32, 64, 128).contains(size)
        || valueHeads % keyHeads != 0
        || keys.integer("linear_value_head_dim", 1, Config.MAX_WIDTH, size) != size)
      throw config.unsupported("recurrent heads of an unusual shape");
    Tensor stored = weights.vector(name.apply("ssm_a", "A_log"), valueHeads);
    var rule =
        new DeltaRule(
            keyHeads,
            valueHeads,
            size,
            config.isGguf(),
            config.isGguf() ? stored : stored.mapped(log -> -StrictMath.exp(log)),
            weights.vector(name.apply("ssm_dt.bias", "dt_bias"), valueHeads),
            Norm.rms(
                weights.vector(name.apply("ssm_norm", "norm") + ".weight", size),
                config.epsilon()));
    int channels = (2 * keyHeads + valueHeads) * size;
    int hidden = config.hidden();
    // Newer GGUF files join the matrices that have one input.
    String joined = name.apply("attn_qkv_gate", "");
    List<Projection> wide =
        weights.stored().has(joined + ".weight")
            ? weights.cut(joined, hidden, channels, valueHeads * size)
            : List.of(
                weights.projection(name.apply("attn_qkv", "in_proj_qkv"), channels, hidden),
                weights.projection(
                    name.apply("attn_gate", "in_proj_z"), valueHeads * size, hidden));
    joined = name.apply("ssm_beta_alpha", "");
    List<Projection> narrow =
        weights.stored().has(joined + ".weight")
            ? weights.cut(joined, hidden, valueHeads, valueHeads)
            : List.of(
                weights.projection(name.apply("ssm_beta", "in_proj_b"), valueHeads, hidden),
                weights.projection(name.apply("ssm_alpha", "in_proj_a"), valueHeads, hidden));
    return new ProgramBuilder.DeltaBlock(
        wide.getFirst(),
        narrow.getFirst(),
        narrow.getLast(),
        wide.getLast(),
        weights.taps(
            name.apply("ssm_conv1d", "conv1d"),
            channels,
            keys.integer(config.key("ssm.conv_kernel", "linear_conv_kernel_dim"), 1, 1024, 4)),
        rule,
        weights.projection(name.apply("ssm_out", "out_proj"), hidden, valueHeads * size));
  }
}
