package dev.adder.model;

import dev.adder.io.Metadata;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;

/**
 * Nemotron-H and Nemotron Nano: a layer is just one of Mamba-2, attention without rotation, a
 * feed-forward block of squared ReLU, or a mixture of those.
 */
final class NemotronH implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(
                  new NemotronH(),
                  // It rotates nothing, but its queries and keys are reordered all the same.
                  Family.GgufRotary.NEIGHBOURS,
                  Family.Window.IF_SWITCHED_ON,
                  "nemotron_h",
                  "nemotron_h_moe")
              .withExperts("mixer.", "gate", Family.ExpertNames.Layout.UNGATED)
              .withTensors(
                  """
                  embeddings token_embd
                  norm attn_norm
                  norm_f output_norm
                  mixer.q_proj attn_q
                  mixer.k_proj attn_k
                  mixer.v_proj attn_v
                  mixer.o_proj attn_output
                  mixer.up_proj ffn_up
                  mixer.down_proj ffn_down
                  mixer.gate ffn_gate_inp
                  mixer.gate.e_score_correction_bias exp_probs_b.bias
                  mixer.shared_experts.up_proj ffn_up_shexp
                  mixer.shared_experts.down_proj ffn_down_shexp
                  """
                      + Mamba.tensors("mixer."))
              .exportedAs(NemotronH::ggufName, NemotronH::export));

  @Override
  public Program describe(Config config, Weights all) {
    if (config.keys().has("moe_latent_size")) throw config.unsupported("experts in a latent space");
    Weights weights = all.stored().has("backbone.norm_f.weight") ? all.under("backbone.") : all;
    var program = Program.builder();
    var embedding =
        weights
            .stored()
            .get(
                weights.name("token_embd", weights.root() + "embeddings") + ".weight",
                StoredTensors.ANY,
                config.hidden());
    var experts = new ExpertWeights(config, weights);

    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < layers(config); layer++) {
      Norm norm = weights.norm(weights.name(layer, "attn_norm", "norm"), config.hidden());
      if (Mamba.isIn(weights, layer, "mixer.")) {
        x = x.plus(x.norm(norm).recur(Mamba.block(config, weights, layer, "mixer.")));
      } else if (weights.stored().has(weights.name(layer, "attn_q", "mixer.q_proj") + ".weight")) {
        x = x.plus(x.norm(norm).attend(attention(config, weights, layer), null));
      } else if (experts.areIn(layer)) {
        var shared =
            x.norm(norm).feedForward(ffn(config, weights, layer, "_shexp", "shared_experts."));
        // A ReLU times itself is its square.
        var mixture =
            experts.mixture(
                layer,
                experts.sigmoids(layer, "gate.e_score_correction_bias"),
                Activation.RELU,
                Activation.RELU);
        x = x.plusMixture(norm, experts.router(layer), mixture).plus(shared);
      } else {
        x = x.plus(x.norm(norm).feedForward(ffn(config, weights, layer, "", "")));
      }
    }
    Norm last =
        weights.norm(weights.name("output_norm", weights.root() + "norm_f"), config.hidden());
    return program.logits(x.norm(last), weights.head(embedding), 1, config.maxPositions());
  }

  private static String ggufName(Config config) {
    Metadata keys = config.keys();
    boolean mixes =
        keys.text("hybrid_override_pattern", "").contains("E")
            || keys.list("layers_block_type").contains("moe");
    return mixes ? "nemotron_h_moe" : "nemotron_h";
  }

  // llama.cpp tells the kinds of layer by their widths.
  private static void export(GgufDraft draft) {
    Mamba.export(draft);
    draft.putByLayer(
        "feed_forward_length",
        layer ->
            Stream.of("ffn_down.weight", "ffn_down_exps.weight")
                .filter(name -> draft.has(layer, name))
                .mapToInt(name -> draft.get(layer, name).columns())
                .sum());
    draft.put("attention.layer_norm_epsilon", draft.config.epsilon());
    draft.put("rope.scaling.finetuned", false);
  }

  private static int layers(Config config) {
    int listed = config.keys().list("layers_block_type").size();
    return listed > 0 ? listed : config.ownLayers();
  }

  private static ProgramBuilder.AttentionBlock attention(
      Config config, Weights weights, int layer) {
    Heads heads = config.with("head_dim", config.keys().get("attention_head_dim")).heads(layer);
    BiFunction<String, Integer, Projection> inward =
        (role, count) ->
            weights.projection(
                weights.name(layer, "attn_" + role, "mixer." + role + "_proj"),
                count * heads.size(),
                config.hidden());
    return new ProgramBuilder.AttentionBlock(
        inward.apply("q", heads.queries()),
        inward.apply("k", heads.keys()),
        inward.apply("v", heads.keys()),
        weights.projection(
            weights.name(layer, "attn_output", "mixer.o_proj"),
            config.hidden(),
            heads.queries() * heads.size()),
        heads,
        null,
        null);
  }

  private static ProgramBuilder.FeedForward ffn(
      Config config, Weights weights, int layer, String suffix, String block) {
    UnaryOperator<String> name =
        role -> weights.name(layer, "ffn_" + role + suffix, "mixer." + block + role + "_proj");
    if (!config.keys().text("mlp_hidden_act", "relu2").equals("relu2"))
      throw config.unsupported("another activation than squared ReLU");
    int inner =
        weights
            .stored()
            .get(name.apply("up") + ".weight", StoredTensors.ANY, config.hidden())
            .rows();
    return new ProgramBuilder.FeedForward(
        weights.projection(name.apply("up"), inner, config.hidden()),
        Activation.SQUARED_RELU,
        null,
        weights.projection(name.apply("down"), config.hidden(), inner));
  }
}
