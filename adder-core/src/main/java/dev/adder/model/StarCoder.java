package dev.adder.model;

import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import java.util.List;
import java.util.Map;

/**
 * StarCoder2: GPT-2's layer norms, biases and plain feed-forward block, with Mistral's attention.
 */
final class StarCoder implements Architecture {
  // GGUF leaves the window out, and every published model has this one.
  private static final int WINDOW = 4096;

  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new StarCoder(),
                  Family.GgufRotary.HALVES,
                  Family.Window.EVERY_LAYER,
                  "starcoder2")
              .withDefaults(Map.of("tie_word_embeddings", true, "norm_epsilon", 1e-5))
              .exportedAs("starcoder2", GgufDraft::putZeroForNoWindow));

  @Override
  public Program describe(Config stated, Weights stored) {
    Config config =
        stated.isGguf() && !stated.keys().has(stated.windowKey())
            ? stated.with(stated.windowKey(), WINDOW)
            : stated;
    var weights = new Weights(config, stored.stored(), stored::rounded);
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      x =
          x.plus(
              x.norm(weights.layerNorm(weights.name(layer, "attn_norm", "input_layernorm")))
                  .attend(weights.attention(layer), rotary));
      var ffn =
          new ProgramBuilder.FeedForward(
              weights.projection(
                  weights.name(layer, "ffn_up", "mlp.c_fc"), config.inner(), config.hidden()),
              config.activation("gelu_pytorch_tanh"),
              null,
              weights.projection(
                  weights.name(layer, "ffn_down", "mlp.c_proj"), config.hidden(), config.inner()));
      x =
          x.plus(
              x.norm(weights.layerNorm(weights.name(layer, "ffn_norm", "post_attention_layernorm")))
                  .feedForward(ffn));
    }
    return program.logits(
        x.norm(weights.layerNorm(weights.name("output_norm", "model.norm"))),
        weights.head(embedding),
        1,
        config.maxPositions());
  }
}
