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
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.Branch;
import dev.adder.program.ProgramBuilder.Residual;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;
import java.util.function.BinaryOperator;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/**
 * Qwen3.5 and Qwen3-Next: three layers in four are gated delta rules, and attention has a gate. Its
 * mixtures have one more expert, which every token uses.
 */
final class Qwen35 implements Stack {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new Qwen35(),
                  HALVES,
                  IF_SWITCHED_ON,
                  "qwen35",
                  "qwen35moe",
                  "qwen3_5",
                  "qwen3_5_moe",
                  "qwen3next",
                  "qwen3_next")
              .with(HEAD_NORMS, NORMS_LESS_ONE, PARTIAL_ROTARY)
              .withExperts("mlp.", "gate", NAMED)
              .withDefaults(Map.of("partial_rotary_factor", 0.25, "head_dim", 256L))
              .withTensors(Qwen35Export.TENSORS)
              .exportedAs(Qwen35Export::name, Qwen35Export::finish));

  @Override
  public Layers layers(ProgramBuilder program, Config config, Weights weights) {
    var rotary = Rotaries.of(config, weights);
    var experts = new ExpertWeights(config, weights);
    return (x, layer) -> {
      var normed = x.norm(weights.attentionNorm(layer));
      x.plus(
          weights.stored().has(weights.name(layer, "ssm_a", "linear_attn.A_log"))
              ? normed.recur(delta(config, weights, layer))
              : attend(program, normed, config, weights, layer, rotary));
      Norm norm =
          weights.norm(
              weights.name(layer, "post_attention_norm", "post_attention_layernorm"),
              config.hidden());
      if (!experts.areIn(layer)) return x.plus(x.norm(norm).feedForward(weights.ffn(layer)));
      Branch shared = experts.gatedShared(program, x.norm(norm), layer);
      return x.plusMixture(
              norm,
              experts.router(layer),
              experts.mixture(
                  layer,
                  Mixture.Routing.softmax(
                      config.keys().flag("norm_topk_prob", true) || !isNext(config)),
                  Activation.SILU,
                  Activation.IDENTITY))
          .plus(shared);
    };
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
        which -> weights.picked(both, which, width, part(which, size, size));
    Residual gates = x.project(half.apply(1), Activation.SIGMOID, 1);
    return program.gated(x.attend(weights.attention(layer, half.apply(0)), rotary), gates, 0);
  }

  static boolean isNext(Config config) {
    return config.architecture().endsWith("next");
  }

  /** Returns one of the parts that a matrix holds for each key head in turn, given their rows. */
  private static IntUnaryOperator part(int which, int... rows) {
    int before = IntStream.of(rows).limit(which).sum();
    int all = IntStream.of(rows).sum();
    return i -> i / rows[which] * all + before + i % rows[which];
  }

  /** Returns the projections to the heads and to their gates. */
  private static List<Projection> headsAndGates(
      Weights weights, int layer, int hidden, DeltaRule rule) {
    int keys = rule.keys() * rule.size();
    int values = rule.values() * rule.size();
    String joined = weights.prefix(layer) + "attn_qkv_gate";
    if (weights.stored().has(joined + ".weight"))
      return weights.cut(joined, hidden, 2 * keys + values, values);
    String grouped = weights.name(layer, "ssm_in", "linear_attn.in_proj_qkvz") + ".weight";
    if (!weights.stored().has(grouped))
      return List.of(
          weights.projection(
              weights.name(layer, "attn_qkv", "linear_attn.in_proj_qkv"),
              2 * keys + values,
              hidden),
          weights.projection(
              weights.name(layer, "attn_gate", "linear_attn.in_proj_z"), values, hidden));
    Tensor whole = weights.stored().get(grouped, 2 * keys + 2 * values, hidden);
    IntUnaryOperator row = ungrouped(rule);
    return List.of(
        weights.picked(whole, 0, 2 * keys + values, row),
        weights.picked(whole, 1, values, i -> row.applyAsInt(2 * keys + values + i)));
  }

  /**
   * Returns where Qwen3-Next stores each row of the queries, keys, values and gates, in that order.
   */
  static IntUnaryOperator ungrouped(DeltaRule rule) {
    int keys = rule.keys() * rule.size();
    int values = rule.values() * rule.size();
    int[] rows = {rule.size(), rule.size(), values / rule.keys(), values / rule.keys()};
    return i -> {
      int which = i < 2 * keys ? i / keys : 2 + (i - 2 * keys) / values;
      return part(which, rows).applyAsInt(which < 2 ? i % keys : (i - 2 * keys) % values);
    };
  }

  private static List<Projection> strengthsAndDecays(
      Weights weights, int layer, int hidden, DeltaRule rule) {
    int count = rule.values();
    String joined = weights.prefix(layer) + "ssm_beta_alpha";
    if (weights.stored().has(joined + ".weight")) return weights.cut(joined, hidden, count, count);
    String grouped = weights.name(layer, "ssm_ba", "linear_attn.in_proj_ba") + ".weight";
    if (!weights.stored().has(grouped))
      return List.of(
          weights.projection(
              weights.name(layer, "ssm_beta", "linear_attn.in_proj_b"), count, hidden),
          weights.projection(
              weights.name(layer, "ssm_alpha", "linear_attn.in_proj_a"), count, hidden));
    Tensor whole = weights.stored().get(grouped, 2 * count, hidden);
    return IntStream.range(0, 2)
        .mapToObj(
            which ->
                weights.picked(
                    whole, which, count, part(which, count / rule.keys(), count / rule.keys())))
        .toList();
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
            config.isGguf() && !isNext(config),
            config.isGguf() ? stored : stored.mapped(log -> -StrictMath.exp(log)),
            weights.vector(name.apply("ssm_dt.bias", "dt_bias"), valueHeads),
            Norm.rms(
                weights.vector(name.apply("ssm_norm", "norm") + ".weight", size),
                config.epsilon()));
    int channels = (2 * keyHeads + valueHeads) * size;
    int hidden = config.hidden();
    List<Projection> wide = headsAndGates(weights, layer, hidden, rule);
    List<Projection> narrow = strengthsAndDecays(weights, layer, hidden, rule);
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
