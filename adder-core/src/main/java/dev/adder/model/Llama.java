package dev.adder.model;

import static dev.adder.model.Family.ExpertNames.Layout.NAMED;
import static dev.adder.model.Family.ExpertNames.Layout.NUMBERED;
import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Family.GgufRotary.NEIGHBOURS;
import static dev.adder.model.Family.Window.EVERY_LAYER;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;
import static dev.adder.model.Quirk.HEAD_NORMS;
import static dev.adder.model.Quirk.RENORMALISED_ROUTING;

import dev.adder.io.Metadata;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.Branch;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * Llama and its close kin. Mistral adds a window, Qwen2 biases and Qwen3 norms on each head, all of
 * which come with the layer; SmolLM3 leaves some layers without rotation. Mixtral and Qwen3-MoE
 * have a mixture of experts in each layer that has a router, and Qwen2-MoE a shared expert beside
 * it.
 */
record Llama(boolean skipsRotations) implements Architecture {
  private static final Llama PLAIN = new Llama(false);

  static final List<Family> FAMILIES =
      List.of(
          mixtral(Family.of(PLAIN, NEIGHBOURS, IF_SWITCHED_ON, "llama")),
          mixtral(Family.of(PLAIN, NEIGHBOURS, EVERY_LAYER, "mistral", "mixtral")),
          Family.of(PLAIN, NEIGHBOURS, EVERY_LAYER, "mistral3", "ministral3")
              .with(Quirk.SHARPENS_SCORES)
              .exportedAs("mistral3", Llama::exportMinistral),
          Family.of(PLAIN, HALVES, IF_SWITCHED_ON, "qwen2moe", "qwen2_moe")
              .with(Quirk.UNNORMALISED_ROUTING)
              .withExperts("mlp.", "gate", NAMED)
              .exportedAs("qwen2moe"),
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
          Family.of(PLAIN, HALVES, IF_SWITCHED_ON, "qwen3")
              .with(HEAD_NORMS, Quirk.OWN_RERANK_PROMPT)
              .exportedAs("qwen3"),
          Family.of(PLAIN, HALVES, IF_SWITCHED_ON, "qwen3moe", "qwen3_moe")
              .with(HEAD_NORMS)
              .withExperts("mlp.", "gate", NAMED)
              .exportedAs("qwen3moe"));

  // GGUF calls Mistral and Mixtral llama.
  private static Family mixtral(Family family) {
    return family
        .with(RENORMALISED_ROUTING)
        .withExperts("block_sparse_moe.", "gate", NUMBERED)
        .exportedAs("llama");
  }

  private static void exportMinistral(GgufDraft draft) {
    Metadata scaling = Rotaries.scaling(draft.config);
    if (scaling.has("mscale_all_dim"))
      draft.put("rope.scaling.yarn_log_multiplier", scaling.number("mscale_all_dim", 0));
    if (scaling.has("llama_4_scaling_beta"))
      draft.put("attention.temperature_scale", scaling.number("llama_4_scaling_beta", 0));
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
      Norm norm = weights.ffnNorm(layer);
      if (!experts.areIn(layer)) {
        x = x.plus(feedForward(program, x.norm(norm), config, weights, layer));
        continue;
      }
      Branch shared =
          weights
                  .stored()
                  .has(
                      weights.name(layer, "ffn_gate_inp_shexp", "mlp.shared_expert_gate")
                          + ".weight")
              ? experts.gatedShared(program, x.norm(norm), layer)
              : null;
      x = x.plusMixture(norm, experts.router(layer), experts.mixture(layer));
      if (shared != null) x = x.plus(shared);
    }
    var last = x.norm(weights.finalNorm());
    return new Readouts(config, weights)
        .ofDecoder()
        .map(readout -> program.pooled(last.asResidual(), readout, config.maxPositions()))
        .orElseGet(() -> program.logits(last, weights.head(embedding), 1, config.maxPositions()));
  }

  // A fused gate's factor takes no bias.
  private static Branch feedForward(
      ProgramBuilder program, ProgramBuilder.Normed x, Config config, Weights weights, int layer) {
    Function<String, String> name =
        role -> weights.name(layer, "ffn_" + role, "mlp." + role + "_proj");
    if (!weights.stored().has(name.apply("up") + ".bias")) return x.feedForward(weights.ffn(layer));
    var up = x.project(weights.projection(name.apply("up"), config.inner(), config.hidden()));
    return program.gated(
        x.feedForward(
            new ProgramBuilder.FeedForward(
                weights.projection(name.apply("gate"), config.inner(), config.hidden()),
                config.activation("silu"),
                null,
                weights.projection(name.apply("down"), config.hidden(), config.inner()))),
        up,
        0);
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
