package dev.adder.model;

import dev.adder.program.Mixture;
import dev.adder.program.Projection;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A checkpoint's routers and experts. GGUF stacks a layer's experts, and transformers names each.
 */
record ExpertWeights(Config config, Weights weights) {
  private static final int MOST_EXPERTS = 1024;

  /** Returns the experts in a layer, or zero in a dense model. */
  private int count() {
    return config
        .keys()
        .integer(
            config.key("expert_count", "num_local_experts", "num_experts"), 0, MOST_EXPERTS, 0);
  }

  boolean areIn(int layer) {
    return count() > 0 && (isMixtral() || weights.stored().has(routerName(layer) + ".weight"));
  }

  Projection router(int layer) {
    return weights.projection(routerName(layer), count(), config.hidden());
  }

  Mixture mixture(int layer) {
    int used =
        config.keys().integer(config.key("expert_used_count", "num_experts_per_tok"), 1, count());
    int inner =
        config
            .keys()
            .integer(
                config.key("expert_feed_forward_length", "moe_intermediate_size"),
                1,
                Config.MAX_WIDTH,
                config.inner());
    int hidden = config.hidden();
    List<Mixture.Expert> experts =
        IntStream.range(0, count())
            .mapToObj(
                i ->
                    new Mixture.Expert(
                        matrix(layer, i, "gate", "w1", inner, hidden),
                        matrix(layer, i, "up", "w3", inner, hidden),
                        matrix(layer, i, "down", "w2", hidden, inner)))
            .toList();
    return new Mixture(
        experts,
        used,
        config.isGguf() || isMixtral() || config.keys().flag("norm_topk_prob", false),
        config.activation("silu"));
  }

  private boolean isMixtral() {
    return !config.architecture().startsWith("qwen");
  }

  private String block(int layer) {
    return "model.layers." + layer + (isMixtral() ? ".block_sparse_moe." : ".mlp.");
  }

  private String routerName(int layer) {
    return weights.name("blk." + layer + ".ffn_gate_inp", block(layer) + "gate");
  }

  private Tensor matrix(
      int layer, int expert, String role, String inMixtral, int rows, int columns) {
    StoredTensors stored = weights.stored();
    // Early files of Mixtral have a tensor for each expert.
    String single =
        weights.name(
                "blk." + layer + ".ffn_" + role + "." + expert,
                block(layer)
                    + "experts."
                    + expert
                    + "."
                    + (isMixtral() ? inMixtral : role + "_proj"))
            + ".weight";
    return config.isGguf() && !stored.has(single)
        ? stored
            .get("blk." + layer + ".ffn_" + role + "_exps.weight", count() * rows, columns)
            .slice(expert * rows, rows)
        : stored.get(single, rows, columns);
  }
}
