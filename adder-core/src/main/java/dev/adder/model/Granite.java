package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.NEIGHBOURS;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.program.Program;
import java.util.List;
import java.util.Map;

/** Granite: Llama with constant factors on the embedding, each branch and the logits. */
final class Granite implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new Granite(), NEIGHBOURS, IF_SWITCHED_ON, "granite")
              .exportedAs(
                  "granite",
                  (config, _) ->
                      Map.of(
                          "attention.scale",
                          config.heads(0).scale(),
                          "embedding_scale",
                          embeddingScale(config),
                          "residual_scale",
                          branchScale(config),
                          "logit_scale",
                          logitDivisor(config))));

  @Override
  public Program describe(Config config, Weights weights) {
    float branchScale = branchScale(config);
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var x = program.embed(embedding, null, embeddingScale(config));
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
        1 / logitDivisor(config),
        config.maxPositions());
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
