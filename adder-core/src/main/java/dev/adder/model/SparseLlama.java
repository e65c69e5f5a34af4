package dev.adder.model;

import dev.adder.program.Program;

/** Mixtral and Qwen3-MoE: Llama, with a mixture of experts in each layer that has a router. */
final class SparseLlama implements Architecture {
  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var experts = new ExpertWeights(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      x = x.plus(x.norm(weights.attentionNorm(layer)).attend(weights.attention(layer), rotary));
      x =
          experts.areIn(layer)
              ? x.plusMixture(weights.ffnNorm(layer), experts.router(layer), experts.mixture(layer))
              : x.plus(x.norm(weights.ffnNorm(layer)).feedForward(weights.ffn(layer)));
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }
}
