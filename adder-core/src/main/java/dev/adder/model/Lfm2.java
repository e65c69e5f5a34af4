package dev.adder.model;

import static dev.adder.model.Family.ExpertNames.Layout.NUMBERED;
import static dev.adder.model.Family.GgufRotary.HALVES;
import static dev.adder.model.Family.Window.IF_SWITCHED_ON;

import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import java.util.List;
import java.util.Map;

/**
 * LFM2: most layers mix tokens with a short convolution rather than attention. Later ones may have
 * experts.
 */
final class Lfm2 implements Architecture {
  static final List<Family> FAMILIES =
      List.of(
          Family.of(new Lfm2(), HALVES, IF_SWITCHED_ON, "lfm2", "lfm2moe", "lfm2_moe", "lfm2_vl")
              .withExperts("feed_forward.", "gate", NUMBERED)
              .withDefaults(
                  Map.of("rope_theta", 1e6, "norm_eps", 1e-5, "tie_word_embeddings", true))
              .withTensors(
                  """
                  embedding_norm token_embd_norm
                  operator_norm attn_norm
                  conv.conv shortconv.conv
                  conv.in_proj shortconv.in_proj
                  conv.out_proj shortconv.out_proj
                  self_attn.out_proj attn_output
                  self_attn.q_layernorm attn_q_norm
                  self_attn.k_layernorm attn_k_norm
                  feed_forward.w1 ffn_gate
                  feed_forward.w2 ffn_down
                  feed_forward.w3 ffn_up
                  feed_forward.gate ffn_gate_inp
                  feed_forward.expert_bias exp_probs_b.bias
                  """)
              .exportedAs(
                  config -> config.architecture().endsWith("moe") ? "lfm2moe" : "lfm2",
                  Lfm2::export));

  @Override
  public Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    var rotary = Rotaries.of(config, weights);
    var experts = new ExpertWeights(config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.layers(); layer++) {
      var normed =
          x.norm(weights.norm(weights.name(layer, "attn_norm", "operator_norm"), config.hidden()));
      String convolution = weights.name(layer, "shortconv.", "conv.");
      x =
          x.plus(
              weights.stored().has(convolution + "conv.weight")
                  ? normed.convolve(convolution(config, weights, convolution))
                  : normed.attend(attention(config, weights, layer), rotary));
      Norm norm = weights.norm(weights.name(layer, "ffn_norm", "ffn_norm"), config.hidden());
      x =
          experts.areIn(layer)
              ? x.plusMixture(
                  norm,
                  experts.router(layer),
                  experts.mixture(
                      layer,
                      experts.sigmoids(layer, "expert_bias"),
                      Activation.SILU,
                      Activation.IDENTITY))
              : x.plus(
                  x.norm(norm)
                      .feedForward(
                          weights.gated(
                              weights.name(layer, "ffn_gate", "feed_forward.w1"),
                              weights.name(layer, "ffn_up", "feed_forward.w3"),
                              weights.name(layer, "ffn_down", "feed_forward.w2"),
                              Activation.SILU)));
    }
    Norm last =
        weights.norm(weights.name("token_embd_norm", "model.embedding_norm"), config.hidden());
    return program.logits(x.norm(last), weights.head(embedding), 1, config.maxPositions());
  }

  private static void export(GgufDraft draft) {
    draft.putKeyHeadsByLayer();
    draft.put("shortconv.l_cache", taps(draft.config));
  }

  private static int taps(Config config) {
    return config.keys().integer(config.key("shortconv.l_cache", "conv_L_cache"), 1, 1024, 3);
  }

  private static ProgramBuilder.ConvolutionBlock convolution(
      Config config, Weights weights, String at) {
    if (config.keys().flag("conv_bias", false))
      throw config.unsupported("biases in its convolutions");
    int hidden = config.hidden();
    List<Projection> parts = weights.cut(at + "in_proj", hidden, hidden, hidden, hidden);

    return new ProgramBuilder.ConvolutionBlock(
        parts.get(0),
        parts.get(1),
        parts.get(2),
        weights.taps(at + "conv", hidden, taps(config)),
        weights.projection(at + "out_proj", hidden, hidden));
  }

  private static ProgramBuilder.AttentionBlock attention(
      Config config, Weights weights, int layer) {
    Heads heads = config.heads(layer);
    int queries = heads.queries() * heads.size();
    int keys = heads.keys() * heads.size();
    return new ProgramBuilder.AttentionBlock(
        weights.projection(
            weights.name(layer, "attn_q", "self_attn.q_proj"), queries, config.hidden()),
        weights.projection(
            weights.name(layer, "attn_k", "self_attn.k_proj"), keys, config.hidden()),
        weights.projection(
            weights.name(layer, "attn_v", "self_attn.v_proj"), keys, config.hidden()),
        weights.projection(
            weights.name(layer, "attn_output", "self_attn.out_proj"), config.hidden(), queries),
        heads,
        weights.norm(weights.name(layer, "attn_q_norm", "self_attn.q_layernorm"), heads.size()),
        weights.norm(weights.name(layer, "attn_k_norm", "self_attn.k_layernorm"), heads.size()));
  }
}
