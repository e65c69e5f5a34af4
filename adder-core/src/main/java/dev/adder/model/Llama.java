package dev.adder.model;

import dev.adder.program.Program;
import java.util.List;

/**
 * Llama and its close kin. Mistral adds a window, Qwen2 biases and Qwen3 norms on each head, all of
 * which come with the layer; SmolLM3 leaves some layers without rotation.
 */
final class Llama implements Architecture {
  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      var block = weights.layer(layer);
      x =
          x.plus(
              x.norm(block.attentionNorm())
                  .attend(block.attention(), rotates(config, layer) ? rotary : null));
      x = x.plus(x.norm(block.ffnNorm()).feedForward(block.ffn()));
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
