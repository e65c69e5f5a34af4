package dev.adder.model;

import dev.adder.io.Metadata;
import dev.adder.program.Heads;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.List;

/** Writes Gemma 2 to 4 as GGUF, whose usual keys are those of the layers without a window. */
final class GemmaExport {
  static final String TENSORS =
      """
      post_attention_layernorm post_attention_norm
      pre_feedforward_layernorm ffn_norm
      embed_tokens_per_layer per_layer_token_embd
      per_layer_model_projection per_layer_model_proj
      per_layer_projection_norm per_layer_proj_norm
      per_layer_input_gate inp_gate
      per_layer_projection proj
      post_per_layer_input_norm post_norm
      layer_scalar layer_output_scale.weight
      router.proj ffn_gate_inp
      router.scale ffn_gate_inp.scale
      router.per_expert_scale ffn_down_exps.scale
      pre_feedforward_layernorm_2 pre_ffw_norm_2
      post_feedforward_layernorm_1 post_ffw_norm_1
      post_feedforward_layernorm_2 post_ffw_norm_2
      """;

  private GemmaExport() {}

  static void finish(GgufDraft draft) {
    Config config = draft.config;
    Metadata keys = config.keys();
    for (String cap : List.of("attn_logit_softcapping", "final_logit_softcapping")) {
      if (keys.has(cap)) draft.put(cap, keys.number(cap, 0));
    }
    if (config.family().equals(Gemma.SECOND)) return;
    boolean isFourth = GemmaLayer.isFourth(config);
    List<Step.Attention> attentions = draft.program.attentions();
    for (int layer = 0; layer < config.layers(); layer++) {
      Config own = GemmaLayer.own(config, layer);
      Rotary rotary = Rotaries.of(own, null);
      String suffix = config.slides(layer) ? "_swa" : "";
      if (config.slides(layer)) draft.put("rope.freq_base_swa", Rotaries.theta(own));
      else draft.putRotary(own, rotary);
      if (!isFourth) continue;
      Heads heads = attentions.get(layer).heads();
      draft.put("attention.key_length" + suffix, heads.size());
      draft.put("attention.value_length" + suffix, heads.size());
      draft.put("rope.dimension_count" + suffix, 2 * rotary.pairs());
    }
    if (!isFourth) return;
    draft.flagByLayer("attention.sliding_window_pattern", config::slides);
    draft.putByLayer("attention.head_count_kv", layer -> attentions.get(layer).heads().keys());
    draft.putByLayer("feed_forward_length", layer -> draft.get(layer, "ffn_down.weight").columns());
    draft.put(
        "attention.shared_kv_layers",
        (int) attentions.stream().filter(Step.Attention::borrows).count());
    draft.put(
        "embedding_length_per_layer_input",
        keys.integer("hidden_size_per_layer_input", 0, 1024, 0));
    draft.layersWith("ffn_gate_exps.weight").forEach(layer -> joinExperts(draft, layer));
  }

  // Each expert's gate is followed by its up.
  private static void joinExperts(GgufDraft draft, int layer) {
    int inner = draft.program.mixtures().getFirst().inner();
    Tensor gates = draft.take(layer, "ffn_gate_exps.weight");
    Tensor both = Tensor.stacked("", List.of(gates, draft.take(layer, "ffn_up_exps.weight")));
    draft.add(
        layer,
        "ffn_gate_up_exps.weight",
        GgufDraft.reordered(
            both, i -> i / inner % 2 * gates.rows() + i / inner / 2 * inner + i % inner));
  }
}
