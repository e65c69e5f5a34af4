package dev.adder.model;

import static dev.adder.model.Family.ExpertNames.Layout.NAMED;
import static dev.adder.model.Family.ExpertNames.Layout.NUMBERED;
import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Family.GgufRotary.NEIGHBOURS;
import static dev.adder.model.Family.Window.EVERY_LAYER;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;
import static dev.adder.model.Quirk.HEAD_NORMS;
import static dev.adder.model.Quirk.RENORMALISED_ROUTING;

import dev.adder.program.Program;
import java.util.List;
import java.util.Map;

/**
 * Llama and its close kin. Mistral adds a window, Qwen2 biases and Qwen3 norms on each head, all of
 * which come with the layer; SmolLM3 leaves some layers without rotation. Mixtral and Qwen3-MoE
 * have a mixture of experts in each layer that has a router.
 */
record Llama(boolean skipsRotations) implements Architecture {
  private static final Llama PLAIN = new Llama(false);

  static final List<Family> FAMILIES =
      List.of(
          mixtral(Family.of(PLAIN, NEIGHBOURS, IF_SWITCHED_ON, "llama")),
          mixtral(Family.of(PLAIN, NEIGHBOURS, EVERY_LAYER, "mistral", "mixtral")),
          Family.of(PLAIN, NEIGHBOURS, IF_SWITCHED_ON, "idefics3", "smolvlm"),
          Family.of(
                  PLAIN,
                  HALVES,
                  IF_SWITCHED_ON,
                  "qwen3vl",
                  "qwen3vlmoe",
                  "qwen3_vl",
                  "qwen3_vl_moe")
              .with(HEAD_NORMS, RENORMALISED_ROUTING)
              .withExperts("mlp.", "gate", NAMED),
          Family.of(new Llama(true), NEIGHBOURS, IF_SWITCHED_ON, "smollm3")
              .withDefaults(Map.of("tie_word_embeddings", true))
              .exportedAs("smollm3"),
          Family.of(PLAIN, HALVES, IF_SWITCHED_ON, "qwen2").exportedAs("qwen2"),
          Family.of(PLAIN, HALVES, IF_SWITCHED_ON, "qwen3", "qwen3moe", "qwen3_moe")
              .with(HEAD_NORMS, Quirk.OWN_RERANK_PROMPT)
              .withExperts("mlp.", "gate", NAMED)
              .exportedAs("qwen3"));

  // GGUF calls Mistral and Mixtral llama.
  private static Family mixtral(Family family) {
    return family
        .with(RENORMALISED_ROUTING)
        .withExperts("block_sparse_moe.", "gate", NUMBERED)
        .exportedAs("llama");
  }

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
    var last = x.norm(weights.finalNorm());
    return new Readouts(config, weights)
        .ofDecoder()
        .map(readout -> program.pooled(last.asResidual(), readout, config.maxPositions()))
        .orElseGet(() -> program.logits(last, weights.head(embedding), 1, config.maxPositions()));
  }

  private boolean rotates(Config config, int layer) {
    if (!skipsRotations) return true;
    // Despite its name, this list has a 1 for each layer that does rotate.
    List<Long> marks = config.keys().list("no_rope_layers", Long.class);
    return layer < marks.size()
        ? marks.get(layer) != 0
        : (layer + 1) % config.keys().integer("no_rope_layer_interval", 1, 1024, 4) != 0;
  }
}
