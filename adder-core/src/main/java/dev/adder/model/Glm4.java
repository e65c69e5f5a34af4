package dev.adder.model;

import dev.adder.program.Norm;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.Branch;
import dev.adder.program.ProgramBuilder.Residual;
import java.util.List;
import java.util.Map;

/**
 * GLM-4 rotates half of each head. The dense models of 2025 normalise each block's output too, and
 * GLM-4.5's mixtures have a shared expert.
 */
final class Glm4 implements Stack {
  private static final Map<String, Object> DEFAULTS = Map.of("partial_rotary_factor", 0.5);

  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new Glm4(),
                  Family.GgufRotary.NEIGHBOURS,
                  Family.Window.IF_SWITCHED_ON,
                  "glm4",
                  "glm")
              .with(Quirk.PARTIAL_ROTARY, Quirk.ROTATES_NEIGHBOURS)
              .withDefaults(DEFAULTS)
              .withTensors(
                  """
                  post_self_attn_layernorm post_attention_norm
                  post_mlp_layernorm post_ffw_norm
                  """)
              .exportedAs(config -> config.architecture().equals("glm4") ? "glm4" : "", _ -> {}),
          Family.of(
                  new Glm4(),
                  Family.GgufRotary.HALVES,
                  Family.Window.IF_SWITCHED_ON,
                  "glm4moe",
                  "glm4_moe")
              .with(Quirk.PARTIAL_ROTARY, Quirk.OPTIONAL_HEAD_NORMS)
              .withDefaults(DEFAULTS)
              .withExperts("mlp.", "gate", Family.ExpertNames.Layout.NAMED)
              .withTensors("post_attention_layernorm post_attention_norm")
              .exportedAs("glm4moe"));

  @Override
  public Layers layers(ProgramBuilder program, Config config, Weights weights) {
    if (config.keys().has("rope.dimension_sections"))
      throw config.unsupported("the rotation of GLM's models that see");

    var rotary = Rotaries.of(config, weights);
    var experts = new ExpertWeights(config, weights);
    return (x, layer) -> {
      var attended = x.norm(weights.attentionNorm(layer)).attend(weights.attention(layer), rotary);
      if (config.family().experts() == null) {
        Residual middle =
            add(
                program,
                x,
                attended,
                weights.name(layer, "post_attention_norm", "post_self_attn_layernorm"),
                config,
                weights);
        return add(
            program,
            middle,
            middle.norm(weights.ffnNorm(layer)).feedForward(weights.joinedFfn(layer)),
            weights.name(layer, "post_ffw_norm", "post_mlp_layernorm"),
            config,
            weights);
      }
      Norm norm =
          weights.norm(
              weights.name(layer, "post_attention_norm", "post_attention_layernorm"),
              config.hidden());
      return experts.addDenseOrMixed(
          x.plus(attended),
          norm,
          layer,
          at -> experts.sigmoids(at, "gate.e_score_correction_bias"));
    };
  }

  private static Residual add(
      ProgramBuilder program,
      Residual x,
      Branch branch,
      String norm,
      Config config,
      Weights weights) {
    return config.architecture().equals("glm")
        ? x.plus(branch)
        : x.plus(program.alone(branch), weights.norm(norm, config.hidden()), 1);
  }
}
