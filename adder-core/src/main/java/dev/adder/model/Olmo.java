package dev.adder.model;

import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * OLMo 2 and 3 normalise what leaves each block, and not what enters it. In OLMo 3 three layers in
 * four have a window, and those are not stretched.
 */
final class Olmo implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new Olmo(),
                  Family.GgufRotary.HALVES,
                  Family.Window.allButEvery(4),
                  "olmo2",
                  "olmo3")
              .withDefaults(Map.of("rms_norm_eps", 1e-5))
              .withTensors("post_attention_layernorm post_attention_norm")
              .exportedAs("olmo2", Olmo::export));

  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotaries = new HashMap<Boolean, Rotary>();
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      Rotary rotary =
          rotaries.computeIfAbsent(
              config.slides(layer), local -> Rotaries.of(ofLayers(config, local), weights));
      x =
          x.plus(
              program.alone(weights.attendNormedWhole(program, x.plain(), layer, rotary)),
              weights.norm(
                  weights.name(layer, "post_attention_norm", "post_attention_layernorm"),
                  config.hidden()),
              1);
      x =
          x.plus(
              program.alone(x.plain().feedForward(weights.ffn(layer))),
              weights.norm(
                  weights.name(layer, "post_ffw_norm", "post_feedforward_layernorm"),
                  config.hidden()),
              1);
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }

  private static void export(GgufDraft draft) {
    Config config = draft.config;
    draft.putRotary(ofLayers(config, false), draft.program.rotaries().getFirst());
    if (config.window(0) == Heads.NO_WINDOW) return;
    draft.put("rope.freq_base_swa", Rotaries.theta(ofLayers(config, true)));
    draft.flagByLayer("attention.sliding_window_pattern", config::slides);
  }

  private static Config ofLayers(Config config, boolean local) {
    if (config.isGguf()) return local ? config.with("rope.scaling.type", "none") : config;
    Object own =
        config.keys().object("rope_parameters").get(local ? "sliding_attention" : "full_attention");
    return config.with(
        "rope_scaling", own != null || !local ? own : Map.of("rope_theta", Rotaries.theta(config)));
  }
}
