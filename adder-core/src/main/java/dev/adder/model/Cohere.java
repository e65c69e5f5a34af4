package dev.adder.model;

import dev.adder.program.Program;
import java.util.List;
import java.util.Map;

/**
 * Command R7B: attention and the feed-forward block read the same norm. Only the layers with a
 * window rotate.
 */
final class Cohere implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new Cohere(),
                  Family.GgufRotary.NEIGHBOURS,
                  Family.Window.allButEvery(4),
                  "cohere2")
              .with(Quirk.ROTATES_NEIGHBOURS)
              .withDefaults(
                  Map.of(
                      "tie_word_embeddings", true, "layer_norm_eps", 1e-5, "sliding_window", 4096L))
              .exportedAs("cohere2", draft -> draft.put("logit_scale", logitScale(draft.config))));

  private static float logitScale(Config config) {
    return (float) config.keys().positive("logit_scale", 0.0625);
  }

  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      var normed = x.norm(weights.layerNorm(weights.name(layer, "attn_norm", "input_layernorm")));
      var attended = normed.attend(weights.attention(layer), config.slides(layer) ? rotary : null);
      var fed = normed.feedForward(weights.ffn(layer));
      x = x.plus(attended).plus(fed);
    }
    return program.logits(
        x.norm(weights.layerNorm(weights.name("output_norm", "model.norm"))),
        weights.head(embedding),
        logitScale(config),
        config.maxPositions());
  }
}
