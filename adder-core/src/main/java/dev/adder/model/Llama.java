package dev.adder.model;

import dev.adder.program.Program;
import java.util.List;

/**
 * Llama and its close kin. Mistral adds a window, Qwen2 biases and Qwen3 norms on each head, all of
 * which come with the layer; SmolLM3 leaves some layers without rotation. Mixtral and Qwen3-MoE
 * have a mixture of experts in each layer that has a router.
 */
final class Llama implements Architecture {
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
              x.norm(weights.attentionNorm(layer))
                  .attend(weights.attention(layer), rotates(config, layer) ? rotary : null));
      x =
          experts.areIn(layer)
              ? x.plusMixture(weights.ffnNorm(layer), experts.router(layer), experts.mixture(layer))
              : x.plus(x.norm(weights.ffnNorm(layer)).feedForward(weights.ffn(layer)));
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }

  private static boolean rotates(Config config, int layer) {
    if (!config.architecture().equals("smollm3")) return true;
    // Despite its name, this list has a 1 for each layer that does rotate.
    List<Long> marks = config.keys().list("no_rope_layers", Long.class);
    return layer < marks.size()
        ? marks.get(layer) != 0
        : (layer + 1) % config.keys().integer("no_rope_layer_interval", 1, 1024, 4) != 0;
  }
}
