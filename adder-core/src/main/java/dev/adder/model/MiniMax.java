package dev.adder.model;

import dev.adder.program.Activation;
import dev.adder.program.Program;
import java.util.List;
import java.util.Map;

/**
 * MiniMax-M2: experts in every layer, and norms across all heads of the queries and of the keys.
 */
final class MiniMax implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new MiniMax(),
                  Family.GgufRotary.HALVES,
                  Family.Window.IF_SWITCHED_ON,
                  "minimax-m2",
                  "minimax_m2")
              .with(Quirk.PARTIAL_ROTARY)
              .withExperts("block_sparse_moe.", "gate", Family.ExpertNames.Layout.NUMBERED)
              .withDefaults(Map.of("rope_theta", 5e6, "head_dim", 128L))
              .withTensors("block_sparse_moe.e_score_correction_bias exp_probs_b.bias")
              .exportedAs("minimax-m2"));

  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var experts = new ExpertWeights(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      x =
          x.plus(
              weights.attendNormedWhole(
                  program, x.norm(weights.attentionNorm(layer)), layer, rotary));
      x =
          x.plusMixture(
              weights.ffnNorm(layer),
              experts.router(layer),
              experts.mixture(
                  layer,
                  experts.sigmoids(layer, "e_score_correction_bias"),
                  Activation.SILU,
                  Activation.IDENTITY));
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }
}
