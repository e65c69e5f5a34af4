package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.io.Metadata;
import dev.adder.program.Program;
import java.util.List;
import java.util.Map;

/** Nomic's BERT, which rotates its queries and keys, and gates its feed-forward blocks. */
final class NomicBert implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new NomicBert(), HALVES, IF_SWITCHED_ON, "nomic_bert", "nomic-bert")
              .withDefaults(Map.of("layer_norm_eps", 1e-12, "rotary_emb_base", 1000L))
              .withTensors(Bert.TENSORS)
              .withTensors(
                  """
                  emb_ln token_embd_norm
                  attn.Wqkv attn_qkv
                  attn.out_proj attn_output
                  norm1 attn_output_norm
                  mlp.fc11 ffn_up
                  mlp.fc12 ffn_gate
                  mlp.fc2 ffn_down
                  norm2 layer_output_norm
                  """)
              .exportedAs(
                  "nomic-bert",
                  draft -> draft.put("rope.freq_base", Rotaries.theta(withTheta(draft.config)))));

  private static final List<String> VARIANTS =
      List.of(
          "prenorm",
          "parallel_block",
          "use_rms_norm",
          "causal",
          "rotary_emb_interleaved",
          "rotary_emb_scale_base",
          "moe_every_n_layers");

  @Override
  public Program describe(Config config, Weights weights) {
    Metadata keys = config.keys();
    for (String variant : VARIANTS) {
      if (keys.has(variant) && !List.of(false, 0L).contains(keys.get(variant)))
        throw config.unsupported(variant);
    }
    if (keys.number("rotary_emb_fraction", 1) != 1) throw config.unsupported("a partial rotation");
    // Past the length that it was trained for, a scaled rotation depends on the text's length.
    int length =
        keys.has("rotary_scaling_factor")
            ? keys.integer("max_trained_positions", 1, 1 << 24, 2048)
            : config.maxPositions();
    return Bert.stack(
        config,
        weights,
        EncoderWeights.maxPositions(length),
        null,
        Rotaries.of(withTheta(config), null),
        null);
  }

  private static Config withTheta(Config config) {
    return config.with("rope_theta", config.keys().get("rotary_emb_base"));
  }
}
