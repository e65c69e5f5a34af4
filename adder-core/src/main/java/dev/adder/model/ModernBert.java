package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.HALVES;

import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Projection;
import dev.adder.program.Readout;
import dev.adder.program.Rotary;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/**
 * ModernBERT: norms before gated blocks, and in most layers a window with a rotation of its own.
 */
final class ModernBert implements Architecture {
  private static final String PERIOD = "global_attn_every_n_layers";

  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new ModernBert(),
                  HALVES,
                  Family.Window.allBut(0, PERIOD, 3),
                  "modernbert",
                  "modern-bert")
              .withDefaults(
                  Map.of(
                      "norm_eps", 1e-5, "local_attention", 128L, "max_position_embeddings", 8192L))
              .withTensors(
                  """
                  embeddings.tok_embeddings token_embd
                  embeddings.norm token_embd_norm
                  attn.Wqkv attn_qkv
                  attn.Wo attn_output
                  mlp_norm ffn_norm
                  mlp.Wi ffn_up
                  mlp.Wo ffn_down
                  final_norm output_norm
                  head.dense cls
                  head.norm cls.norm
                  classifier cls.output
                  """)
              .exportedAs("modern-bert", ModernBert::export));

  @Override
  public Program describe(Config stated, Weights weights) {
    // Published configurations also have a layer_norm_eps, which nothing reads.
    Config config = stated.with("rms_norm_eps", stated.keys().get("norm_eps"));
    var parts = new EncoderWeights(config, weights);
    Rotary local = rotary(config, true);
    Rotary global = rotary(config, false);
    Activation activation = config.activationNamed(config.keys().text("hidden_activation", "gelu"));
    var program = Program.builder();
    var x =
        program
            .embed(parts.table("token_embd"), null, 1)
            .norm(parts.norm("token_embd_norm"))
            .asResidual();
    for (int layer = 0; layer < config.layers(); layer++) {
      var own = parts.layer(layer);
      var normed = layer == 0 ? x.plain() : x.norm(own.norm("attn_norm"));
      x = x.plus(normed.attend(parts.attention(layer), config.slides(layer) ? local : global));
      List<Projection> halves = own.cut("ffn_up", 2);
      x =
          x.plus(
              x.norm(own.norm("ffn_norm"))
                  .feedForward(own.ffn(halves.getFirst(), activation, halves.getLast())));
    }
    return program.pooled(
        x.norm(parts.norm("output_norm")).asResidual(),
        parts.has("cls.output")
            ? classifier(config, parts)
            : new Readouts(config, weights).ofEncoder(),
        EncoderWeights.maxPositions(config.maxPositions()));
  }

  private static Rotary rotary(Config config, boolean local) {
    return new Rotary(Rotaries.plain(theta(config, local), config.headSize()), false, 1);
  }

  private static double theta(Config config, boolean local) {
    Metadata own =
        config
            .keys()
            .object("rope_parameters")
            .object(local ? "sliding_attention" : "full_attention");
    if (!own.text("rope_type", "default").equals("default") || config.keys().has("rope_scaling"))
      throw config.unsupported("a scaled rotation");
    String key =
        local
            ? config.key("rope.freq_base_swa", "local_rope_theta")
            : config.key("rope.freq_base", "global_rope_theta");
    return own.positive("rope_theta", config.keys().positive(key, local ? 10_000 : 160_000));
  }

  private static Readout classifier(Config config, EncoderWeights parts) {
    Readouts.checkOneLabel(config, parts.table("cls.output"));
    return Readout.scoring(
        classifiesFirst(config) ? Readout.Pooling.FIRST : Readout.Pooling.MEAN,
        parts.dense(
            "cls",
            config.hidden(),
            config.activationNamed(
                config
                    .keys()
                    .text(config.key("classifier.activation", "classifier_activation"), "gelu"))),
        new Readout.LayerNorm(parts.norm("cls.norm")),
        parts.dense("cls.output", 1, Activation.IDENTITY));
  }

  private static boolean classifiesFirst(Config config) {
    return config.isGguf()
        ? config.keys().integer("classifier.pooling_type", 0, 99, 0)
            == Readouts.ggufType(Readout.Pooling.FIRST)
        : config.keys().text("classifier_pooling", "cls").equals("cls");
  }

  private static void export(GgufDraft draft) {
    Config config = draft.config;
    Metadata keys = config.keys();
    draft.put("attention.sliding_window", keys.integer(config.windowKey(), 0, Heads.NO_WINDOW));
    draft.put(
        "attention.sliding_window_pattern",
        IntStream.range(1, config.layers())
            .filter(layer -> !config.slides(layer))
            .findFirst()
            .orElse(config.layers()));
    draft.put("attention.layer_norm_epsilon", keys.positive("norm_eps", 1e-5));
    draft.put("rope.freq_base", theta(config, false));
    draft.put("rope.freq_base_swa", theta(config, true));
    draft.put("hidden_activation", keys.text("hidden_activation", "gelu"));
    draft.put(
        "classifier.pooling_type",
        Readouts.ggufType(classifiesFirst(config) ? Readout.Pooling.FIRST : Readout.Pooling.MEAN));
  }
}
