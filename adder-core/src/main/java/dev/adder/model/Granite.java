package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.NEIGHBOURS;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Optional;

/**
 * Granite: Llama with constant factors on the embedding, each branch and the logits. Its mixtures
 * may have a shared expert, and most layers of Granite 4's hybrids are Mamba-2.
 */
final class Granite implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new Granite(), NEIGHBOURS, IF_SWITCHED_ON, "granite")
              .exportedAs("granite", Granite::export),
          Family.of(
                  new Granite(),
                  NEIGHBOURS,
                  IF_SWITCHED_ON,
                  "granitehybrid",
                  "granitemoe",
                  "granitemoehybrid",
                  "granitemoeshared")
              .withExperts("block_sparse_moe.", "router.layer", Family.ExpertNames.Layout.NAMED)
              .withTensors("block_sparse_moe.router.layer ffn_gate_inp\n" + Mamba.tensors("mamba."))
              .exportedAs(
                  config ->
                      config.architecture().endsWith("hybrid") ? "granitehybrid" : "granitemoe",
                  Granite::export));

  @Override
  public Program describe(Config config, Weights weights) {
    float branchScale = branchScale(config);
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = rotates(config) ? Rotaries.of(config, weights) : null;
    var experts = new ExpertWeights(config, weights);
    var x = program.embed(embedding, null, embeddingScale(config));
    for (int layer = 0; layer < config.layers(); layer++) {
      var normed = x.norm(weights.attentionNorm(layer));
      var mixed =
          Mamba.isIn(weights, layer, "mamba.")
              ? normed.recur(Mamba.block(config, weights, layer, "mamba."))
              : normed.attend(weights.attention(layer), rotary);
      x = x.plus(mixed.times(branchScale));

      Norm norm = weights.ffnNorm(layer);
      var dense =
          dense(config, weights, layer, experts.areIn(layer)).map(x.norm(norm)::feedForward);
      if (experts.areIn(layer)) {
        var routing =
            new Mixture.Routing(false, true, null, Tensor.filled(experts.count(), branchScale));
        x =
            x.plusMixture(
                norm,
                experts.router(layer),
                experts.mixture(layer, routing, config.activation("silu"), Activation.IDENTITY));
      }
      if (dense.isPresent()) x = x.plus(dense.get().times(branchScale));
    }
    return program.logits(
        x.norm(weights.finalNorm()),
        weights.head(embedding),
        1 / logitDivisor(config),
        config.maxPositions());
  }

  private static void export(GgufDraft draft) {
    Config config = draft.config;
    draft.put("attention.scale", config.heads(0).scale());
    draft.put("embedding_scale", embeddingScale(config));
    draft.put("residual_scale", branchScale(config));
    draft.put("logit_scale", logitDivisor(config));
    String suffix = draft.program.mixtures().isEmpty() ? ".weight" : "_shexp.weight";
    for (int layer : draft.layersWith("shared_mlp.input_linear.weight")) {
      Tensor both = draft.take(layer, "shared_mlp.input_linear.weight");
      int inner = both.rows() / 2;
      draft.add(layer, "ffn_gate" + suffix, both.slice(0, inner));
      draft.add(layer, "ffn_up" + suffix, both.slice(inner, inner));
      draft.add(layer, "ffn_down" + suffix, draft.take(layer, "shared_mlp.output_linear.weight"));
      draft.put(
          suffix.equals(".weight") ? "feed_forward_length" : "expert_shared_feed_forward_length",
          inner);
    }
    if (!config.architecture().endsWith("hybrid")) return;

    draft.put("rope.scaling.finetuned", rotates(config));
    Mamba.export(draft);
  }

  private static boolean rotates(Config config) {
    return config.isGguf()
        ? !config.architecture().equals("granitehybrid")
            || config.keys().flag("rope.scaling.finetuned", true)
        : !config.architecture().equals("granitemoehybrid")
            || config.keys().text("position_embedding_type", "").equals("rope");
  }

  private static Optional<ProgramBuilder.FeedForward> dense(
      Config config, Weights weights, int layer, boolean hasExperts) {
    String shared = weights.prefix(layer) + "shared_mlp.";
    if (weights.stored().has(shared + "input_linear.weight")) {
      int inner = config.keys().integer("shared_intermediate_size", 1, Config.MAX_WIDTH);
      List<Projection> parts = weights.cut(shared + "input_linear", config.hidden(), inner, inner);
      return Optional.of(
          new ProgramBuilder.FeedForward(
              parts.get(0),
              config.activation("silu"),
              parts.get(1).weight(),
              weights.projection(shared + "output_linear", config.hidden(), inner)));
    }
    if (weights.stored().has(weights.prefix(layer) + "ffn_up_shexp.weight"))
      return Optional.of(new ExpertWeights(config, weights).shared(layer, ""));
    return hasExperts ? Optional.empty() : Optional.of(weights.ffn(layer));
  }

  private static float embeddingScale(Config config) {
    return (float) config.keys().positive(config.key("embedding_scale", "embedding_multiplier"), 1);
  }

  private static float branchScale(Config config) {
    return (float) config.keys().positive(config.key("residual_scale", "residual_multiplier"), 1);
  }

  private static float logitDivisor(Config config) {
    return (float) config.keys().positive(config.key("logit_scale", "logits_scaling"), 1);
  }
}
