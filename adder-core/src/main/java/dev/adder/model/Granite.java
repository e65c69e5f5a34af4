package dev.adder.model;

import dev.adder.program.Program;

/** Granite: Llama with constant factors on the embedding, each branch and the logits. */
final class Granite implements Architecture {
  @Override
  public Program describe(Config config, Weights weights) {
    float embeddingScale =
        (float) config.keys().positive(config.key("embedding_scale", "embedding_multiplier"), 1);
    float branchScale =
        (float) config.keys().positive(config.key("residual_scale", "residual_multiplier"), 1);
    float logitDivisor =
        (float) config.keys().positive(config.key("logit_scale", "logits_scaling"), 1);
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var x = program.embed(embedding, null, embeddingScale);
    for (int layer = 0; layer < config.layers(); layer++) {
      var block = weights.layer(layer);
      x =
          x.plus(
              x.norm(block.attentionNorm()).attend(block.attention(), rotary).times(branchScale));
      x = x.plus(x.norm(block.ffnNorm()).feedForward(block.ffn()).times(branchScale));
    }
    return program.logits(
        x.norm(weights.finalNorm()),
        weights.head(embedding),
        1 / logitDivisor,
        config.maxPositions());
  }
}
