package dev.adder.model;

import static dev.adder.model.Family.ExpertNames.Layout.ALTERNATING;
import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Quirk.UNTRUNCATED_YARN;

import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Map;

/**
 * gpt-oss: experts with biases and limits in every layer, sinks in attention, and every other layer
 * windowed.
 */
final class GptOss implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new GptOss(), HALVES, Family.Window.allButEvery(2), "gpt-oss", "gpt_oss")
              .with(UNTRUNCATED_YARN)
              .withExperts("mlp.", "router", ALTERNATING)
              .withDefaults(Map.of("rope_theta", 150_000.0, "head_dim", 64L, "rms_norm_eps", 1e-5))
              .withTensors(
                  """
                  post_attention_layernorm post_attention_norm
                  self_attn.sinks attn_sinks.weight
                  mlp.router ffn_gate_inp
                  """)
              .exportedAs("gpt-oss"));

  @Override
  public Program describe(Config config, Weights weights) {
    if (config.keys().number("swiglu_limit", 7) != 7
        || config.keys().number("swiglu_alpha", 1.702) != 1.702)
      throw config.unsupported("other limits on its experts than OpenAI's");
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var experts = new ExpertWeights(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      x = x.plus(x.norm(weights.attentionNorm(layer)).attend(attention(weights, layer), rotary));
      x =
          x.plusMixture(
              weights.norm(
                  weights.name(layer, "post_attention_norm", "post_attention_layernorm"),
                  config.hidden()),
              experts.router(layer),
              experts.mixture(
                  layer,
                  Mixture.Routing.softmax(true),
                  Activation.LIMITED_SILU,
                  Activation.LIMITED_PLUS_ONE));
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }

  private static ProgramBuilder.AttentionBlock attention(Weights weights, int layer) {
    var plain = weights.attention(layer);
    Tensor sinks =
        weights.vector(
            weights.name(layer, "attn_sinks.weight", "self_attn.sinks"), plain.heads().queries());
    return new ProgramBuilder.AttentionBlock(
        plain.query(),
        plain.key(),
        plain.value(),
        plain.output(),
        plain.heads(),
        null,
        null,
        null,
        sinks);
  }
}
