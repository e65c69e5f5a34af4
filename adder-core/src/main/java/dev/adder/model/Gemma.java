package dev.adder.model;

import static dev.adder.model.Family.ExpertNames.Layout.NUMBERED;
import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Quirk.NORMS_LESS_ONE;

import dev.adder.program.Activation;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Gemma 2 to 4: each block's output is normalised too, and most layers see only a window, with a
 * rotation of their own. Gemma 4 may also borrow keys and values in its last layers, run experts
 * beside the feed-forward block, and give each layer an embedding.
 */
final class Gemma implements Architecture {
  static final Family SECOND =
      family(2, Map.of("rope_theta", 1e4, "max_position_embeddings", 8192L), "gemma2")
          .with(NORMS_LESS_ONE);
  static final Family THIRD = family(6, Map.of(), "gemma3", "gemma-embedding").with(NORMS_LESS_ONE);
  static final List<Family> FAMILIES =
      List.of(SECOND, THIRD, family(6, Map.of(), "gemma4", "gemma4_unified"));

  private static Family family(int period, Map<String, Object> own, String... names) {
    var defaults =
        new HashMap<String, Object>(
            Map.of(
                "num_attention_heads",
                8L,
                "num_key_value_heads",
                4L,
                "head_dim",
                256L,
                "query_pre_attn_scalar",
                256L,
                "max_position_embeddings",
                131_072L,
                "rope_theta",
                1e6,
                "sliding_window",
                4096L,
                "tie_word_embeddings",
                true));
    defaults.putAll(own);
    return Family.of(new Gemma(), HALVES, Family.Window.allButEvery(period), names)
        .withExperts("", "router.proj", NUMBERED)
        .withDefaults(defaults)
        .withTensors(GemmaExport.TENSORS)
        .exportedAs(config -> looksAhead(config) ? "" : names[0], GemmaExport::finish);
  }

  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var x = program.embed(embedding, null, (float) Math.sqrt(config.hidden()));
    var inputs = LayerInputs.of(config, weights, program, x, embedding.rows());
    var rotaries = new HashMap<Boolean, Rotary>();
    var lenders = new HashMap<Boolean, Step.Attention>();
    int owning =
        config.layers()
            - config
                .keys()
                .integer(
                    config.key("attention.shared_kv_layers", "num_kv_shared_layers"),
                    0,
                    config.layers() - 1,
                    0);
    for (int layer = 0; layer < config.layers(); layer++) {
      var block = new GemmaLayer(config, weights, layer);
      var normed = x.norm(weights.attentionNorm(layer));
      boolean local = config.slides(layer);
      ProgramBuilder.Branch attended;
      if (layer < owning) {
        attended =
            normed.attend(block.attention(), rotaries.computeIfAbsent(local, _ -> block.rotary()));
        lenders.put(local, program.latestAttention());
      } else {
        attended = block.borrow(normed, lenders.get(local));
      }
      x =
          x.plus(
              program.alone(attended),
              block.norm("post_attention_norm", "post_attention_layernorm"),
              1);
      var fed =
          program.alone(
              x.norm(block.norm("ffn_norm", "pre_feedforward_layernorm")).feedForward(block.ffn()));
      x =
          x.plus(
              block.withExperts(fed, x),
              block.norm("post_ffw_norm", "post_feedforward_layernorm"),
              inputs == null ? block.scale() : 1);
      if (inputs != null) x = inputs.addTo(x, block);
    }
    if (looksAhead(config))
      return program.pooled(
          x.norm(weights.finalNorm()).asResidual(),
          new Readouts(config, weights).ofEncoder(),
          EncoderWeights.maxPositions(config.maxPositions()));
    float cap = (float) config.keys().number("final_logit_softcapping", 0);
    return cap > 0
        ? program.cappedLogits(
            x, weights.finalNorm(), weights.head(embedding), cap, config.maxPositions())
        : program.logits(
            x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }

  /** Says whether this is EmbeddingGemma. */
  static boolean looksAhead(Config config) {
    return config.family().equals(THIRD)
        && (config.architecture().equals("gemma-embedding")
            || Boolean.TRUE.equals(config.keys().get("use_bidirectional_attention")));
  }

  /**
   * An embedding for each layer, side by side: part looked up, and part projected from the usual
   * one.
   */
  private record LayerInputs(
      ProgramBuilder program, Weights weights, ProgramBuilder.Residual all, int width, int hidden) {
    static @Nullable LayerInputs of(
        Config config,
        Weights weights,
        ProgramBuilder program,
        ProgramBuilder.Residual x,
        int tokens) {
      int width =
          config
              .keys()
              .integer(
                  config.key("embedding_length_per_layer_input", "hidden_size_per_layer_input"),
                  0,
                  1024,
                  0);
      if (width == 0) return null;
      int total = width * config.layers();
      Tensor table =
          weights
              .stored()
              .get(
                  weights.name("per_layer_token_embd", "model.embed_tokens_per_layer") + ".weight",
                  tokens,
                  total);
      var projected =
          x.plain()
              .project(
                  weights.projection(
                      weights.name("per_layer_model_proj", "model.per_layer_model_projection"),
                      total,
                      config.hidden()),
                  Activation.IDENTITY,
                  (float) (1 / Math.sqrt(config.hidden())));
      Norm norm =
          weights.norm(
              weights.name("per_layer_proj_norm", "model.per_layer_projection_norm"), width);
      var all =
          program
              .embed(table, null, (float) Math.sqrt(width))
              .plus(projected, norm, (float) Math.sqrt(0.5));
      return new LayerInputs(program, weights, all, width, config.hidden());
    }

    ProgramBuilder.Residual addTo(ProgramBuilder.Residual x, GemmaLayer block) {
      var gate =
          x.plain()
              .project(
                  weights.projection(block.name("inp_gate", "per_layer_input_gate"), width, hidden),
                  Activation.GELU_TANH,
                  1);
      var branch =
          gate.through(
              weights.projection(block.name("proj", "per_layer_projection"), hidden, width));
      return x.plus(
          program.alone(program.gated(branch, all, block.layer() * width)),
          block.norm("post_norm", "post_per_layer_input_norm"),
          block.scale());
    }
  }
}
