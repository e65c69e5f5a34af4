package dev.adder.model;

import dev.adder.io.Metadata;
import dev.adder.program.Heads;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.program.Rotary;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.function.BinaryOperator;
import java.util.function.ToIntFunction;
import java.util.stream.IntStream;

/**
 * DeepSeek V2 and V3. All heads attend to one latent vector for each position, so that only those
 * are cached: the matrix that would expand it to keys goes to the queries, and that for values to
 * the results.
 */
final class DeepSeek implements Stack {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new DeepSeek(),
                  Family.GgufRotary.NEIGHBOURS,
                  Family.Window.IF_SWITCHED_ON,
                  "deepseek2",
                  "deepseek_v2",
                  "deepseek_v3")
              .with(Quirk.ROTATES_NEIGHBOURS)
              .withExperts("mlp.", "gate", Family.ExpertNames.Layout.NAMED)
              .withTensors(
                  """
                  self_attn.q_a_proj attn_q_a
                  self_attn.q_a_layernorm attn_q_a_norm
                  self_attn.q_b_proj attn_q_b
                  self_attn.kv_a_proj_with_mqa attn_kv_a_mqa
                  self_attn.kv_a_layernorm attn_kv_a_norm
                  self_attn.kv_b_proj attn_kv_b
                  """)
              .exportedAs("deepseek2", DeepSeek::export));

  private static final float LATENT_EPSILON = 1e-6f;

  /**
   * The heads; a query's parts with and without rotation; a value; and the latent vector's own
   * part.
   */
  private record Sizes(int heads, int rotated, int plain, int value, int rank) {
    static Sizes of(Config config) {
      Metadata keys = config.keys();
      ToIntFunction<String> size = key -> keys.integer(key, 1, Heads.MAX_SIZE);
      String suffix = keys.has("attention.key_length_mla") ? "_mla" : "";
      int rotated = size.applyAsInt(config.key("rope.dimension_count", "qk_rope_head_dim"));
      var sizes =
          new Sizes(
              size.applyAsInt(config.key("attention.head_count", "num_attention_heads")),
              rotated,
              size.applyAsInt(config.key("attention.key_length" + suffix, "qk_nope_head_dim"))
                  - (config.isGguf() ? rotated : 0),
              size.applyAsInt(config.key("attention.value_length" + suffix, "v_head_dim")),
              size.applyAsInt(config.key("attention.kv_lora_rank", "kv_lora_rank")));
      if (rotated % 8 != 0
          || sizes.plain < 1
          || sizes.plain % 8 != 0
          || sizes.value % 32 != 0
          || sizes.rank % 32 != 0
          || sizes.heads * rotated % 32 != 0
          || rotated + Math.max(sizes.rank, sizes.plain) > Heads.MAX_LATENT_SIZE
          || !keys.flag("rope_interleave", true))
        throw config.unsupported("latent attention of an unusual shape");
      return sizes;
    }
  }

  @Override
  public Layers layers(ProgramBuilder program, Config config, Weights weights) {
    var experts = new ExpertWeights(config, weights);
    Sizes sizes = Sizes.of(config);
    // GGUF has one number for the two that YaRN's magnitude is the quotient of.
    Rotary rotary =
        Rotaries.of(
            config
                .with(config.key("attention.key_length", "head_dim"), (long) sizes.rotated)
                .with("rope.scaling.mscale", config.keys().get("rope.scaling.yarn_log_multiplier")),
            null);

    return (x, layer) ->
        experts.addDenseOrMixed(
            x.plus(
                attend(
                    x.norm(weights.attentionNorm(layer)), config, weights, layer, sizes, rotary)),
            weights.ffnNorm(layer),
            layer,
            at -> routing(config, experts, at));
  }

  private static void export(GgufDraft draft) {
    Sizes sizes = Sizes.of(draft.config);
    draft.put("attention.value_length", sizes.rank);
    draft.put("attention.key_length_mla", sizes.plain + sizes.rotated);
    draft.put("attention.value_length_mla", sizes.value);
    draft.put("attention.kv_lora_rank", sizes.rank);
    draft.put(
        "attention.q_lora_rank",
        draft.has(0, "attn_q_a.weight") ? draft.get(0, "attn_q_a.weight").rows() : 0);
    double ofAll = Rotaries.scaling(draft.config).number("mscale_all_dim", 0);
    if (ofAll > 0) draft.put("rope.scaling.yarn_log_multiplier", 0.1 * ofAll);
    int each = sizes.plain + sizes.value;
    for (int layer : draft.layersWith("attn_kv_b.weight")) {
      Tensor both = GgufDraft.unquantised(draft.take(layer, "attn_kv_b.weight"));
      List<Tensor> keys =
          IntStream.range(0, sizes.heads)
              .mapToObj(head -> both.slice(head * each, sizes.plain).transposed())
              .toList();
      draft.add(layer, "attn_k_b.weight", Tensor.stacked("", keys));
      draft.add(
          layer,
          "attn_v_b.weight",
          both.picked(
              sizes.heads * sizes.value,
              i -> i / sizes.value * each + sizes.plain + i % sizes.value));
    }
  }

  private static Mixture.Routing routing(Config config, ExpertWeights experts, int layer) {
    Metadata keys = config.keys();
    boolean sigmoid =
        config.isGguf()
            ? keys.integer("expert_gating_func", 0, 9, 0) == ExpertWeights.GGUF_SIGMOID
                || experts
                    .weights()
                    .stored()
                    .has(experts.weights().prefix(layer) + "exp_probs_b.bias")
            : config.architecture().equals("deepseek_v3");
    return experts.routing(
        layer,
        sigmoid,
        config.isGguf()
            ? keys.flag("expert_weights_norm", false)
            : sigmoid && keys.flag("norm_topk_prob", true),
        "gate.e_score_correction_bias");
  }

  private static ProgramBuilder.Branch attend(
      ProgramBuilder.Normed x,
      Config config,
      Weights weights,
      int layer,
      Sizes sizes,
      Rotary rotary) {
    BinaryOperator<String> name =
        (inGguf, inTransformers) ->
            weights.name(layer, "attn_" + inGguf, "self_attn." + inTransformers);
    int queryRank =
        config
            .keys()
            .integer(config.key("attention.q_lora_rank", "q_lora_rank"), 0, Config.MAX_WIDTH, 0);
    var ofQueries =
        queryRank == 0
            ? x
            : x.project(
                    weights.projection(name.apply("q_a", "q_a_proj"), queryRank, config.hidden()))
                .norm(norm(weights, name.apply("q_a_norm", "q_a_layernorm"), queryRank))
                .asResidual()
                .plain();
    int size = sizes.rotated + sizes.plain;
    Tensor queries =
        weights
            .stored()
            .get(
                (queryRank == 0 ? name.apply("q", "q_proj") : name.apply("q_b", "q_b_proj"))
                    + ".weight",
                sizes.heads * size,
                queryRank == 0 ? config.hidden() : queryRank);
    int width = sizes.rank + sizes.rotated;
    Tensor both =
        weights
            .stored()
            .get(name.apply("kv_a_mqa", "kv_a_proj_with_mqa") + ".weight", width, config.hidden());

    return x.attendLatent(
        ofQueries,
        new ProgramBuilder.LatentBlock(
            weights.picked(
                queries, 0, queries.rows(), i -> i / size * size + (i + sizes.plain) % size),
            new Projection(weights.rounded(both.slice(0, sizes.rank)), null),
            norm(weights, name.apply("kv_a_norm", "kv_a_layernorm"), sizes.rank),
            new Projection(
                weights.rounded(both.slice(sizes.rank, sizes.rotated)).withZeroRowsUpTo(width),
                null),
            expanding(weights, name, sizes, true),
            expanding(weights, name, sizes, false),
            weights.projection(
                name.apply("output", "o_proj"), config.hidden(), sizes.heads * sizes.value),
            new Heads(
                sizes.heads,
                1,
                width,
                (float) (Math.pow(sharpening(config), 2) / Math.sqrt(size)),
                Heads.NO_WINDOW,
                true)),
        rotary);
  }

  private static double sharpening(Config config) {
    Metadata scaling = Rotaries.scaling(config);
    return 1
        + (config.isGguf()
                ? scaling.number("yarn_log_multiplier", 0)
                : 0.1 * scaling.number("mscale_all_dim", 0))
            * Math.log(Math.max(1, scaling.number("factor", 1)));
  }

  // Newer GGUF files hold the two apart, each with a row for an output.
  private static Tensor expanding(
      Weights weights, BinaryOperator<String> name, Sizes sizes, boolean forKeys) {
    String joined = name.apply("kv_b", "kv_b_proj") + ".weight";
    int inputs = forKeys ? sizes.plain : sizes.rank;
    int outputs = forKeys ? sizes.rank : sizes.value;
    boolean isJoined = weights.stored().has(joined);
    boolean byInput = isJoined && forKeys;
    int each = isJoined ? sizes.plain + sizes.value : outputs;
    int first = isJoined && !forKeys ? sizes.plain : 0;
    Tensor stored =
        weights
            .stored()
            .get(
                isJoined ? joined : name.apply(forKeys ? "k_b" : "v_b", "kv_b_proj") + ".weight",
                sizes.heads * each,
                byInput ? outputs : inputs);
    return Tensor.computed(
        stored.name(),
        sizes.heads * inputs * outputs,
        () -> {
          var decoder = new RowDecoder(stored);
          float[] row = new float[stored.columns()];
          float[] all = new float[sizes.heads * inputs * outputs];
          for (int head = 0; head < sizes.heads; head++) {
            for (int i = 0; i < (byInput ? inputs : outputs); i++) {
              decoder.decode(head * each + first + i, row);
              for (int j = 0; j < row.length; j++)
                all[head * inputs * outputs + (byInput ? i * outputs + j : j * outputs + i)] =
                    row[j];
            }
          }
          return all;
        });
  }

  private static Norm norm(Weights weights, String name, int width) {
    return Norm.rms(weights.vector(name + ".weight", width), LATENT_EPSILON);
  }
}
