package dev.adder.model;

import static dev.adder.model.Family.GgufRotary.NEIGHBOURS;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.io.Metadata;
import dev.adder.program.Program;
import java.util.List;
import java.util.Map;

/** Nanbeige4.2: a Llama-style stack run several times, each pass with KV slots of its own. */
final class Nanbeige implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new Nanbeige(), NEIGHBOURS, IF_SWITCHED_ON, "nanbeige")
              .with(Quirk.OWN_SENTENCE_PIECE)
              .withAdvice(Map.of("temperature", 0.6, "top_k", 20L))
              .exportedAs(
                  "nanbeige",
                  draft -> {
                    draft.put("num_loops", loops(draft.config.keys()));
                    draft.put(
                        "skip_loop_final_norm",
                        draft.config.keys().flag("skip_loop_final_norm", false));
                  }));
  private static final List<String> OTHER_DESIGNS =
      List.of(
          "enable_double_loop_split",
          "loop_share_kv",
          "enable_hyper_connection",
          "enable_mhc",
          "enable_depth_attention",
          "emb_neighbor_num");

  @Override
  public Program describe(Config config, Weights weights) {
    refuseOtherDesigns(config);
    int loops = loops(config.keys());
    boolean normBetweenLoops = !config.keys().flag("skip_loop_final_norm", false);
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int loop = 0; loop < loops; loop++) {
      if (loop > 0 && normBetweenLoops) x = x.norm(weights.finalNorm()).asResidual();
      for (int layer = 0; layer < config.layers(); layer++) {
        var block = weights.layer(layer);
        x = x.plus(x.norm(block.attentionNorm()).attend(block.attention(), rotary));
        x = x.plus(x.norm(block.ffnNorm()).feedForward(block.ffn()));
      }
    }
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }

  private static int loops(Metadata keys) {
    int weighted = keys.list("loop_loss_weights").size();
    if (weighted >= 64) throw keys.wrong("loop_loss_weights", "shorter than 64");
    return weighted > 0 ? weighted + 1 : keys.integer("num_loops", 1, 64, 1);
  }

  private static void refuseOtherDesigns(Config config) {
    for (String option : OTHER_DESIGNS) {
      Object value = config.keys().get(option);
      if (value != null && !value.equals(false) && !value.equals(0L))
        throw config.unsupported("the option " + option);
    }
  }
}
