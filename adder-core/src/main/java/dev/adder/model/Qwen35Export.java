package dev.adder.model;

import dev.adder.program.DeltaRule;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Writes Qwen3.5 and Qwen3-Next as GGUF. */
final class Qwen35Export {
  static final String TENSORS =
      """
      post_attention_layernorm post_attention_norm
      linear_attn.in_proj_qkv attn_qkv
      linear_attn.in_proj_z attn_gate
      linear_attn.in_proj_qkvz ssm_in
      linear_attn.in_proj_a ssm_alpha
      linear_attn.in_proj_b ssm_beta
      linear_attn.in_proj_ba ssm_ba
      linear_attn.conv1d ssm_conv1d
      linear_attn.dt_bias ssm_dt.bias
      linear_attn.A_log ssm_a
      linear_attn.norm ssm_norm
      linear_attn.out_proj ssm_out
      """;
  private static final List<Long> USUAL_SECTIONS = List.of(11L, 11L, 10L);

  private Qwen35Export() {}

  static String name(Config config) {
    return config.architecture().replace("_", "");
  }

  static void finish(GgufDraft draft) {

    Mamba.export(draft);
    draft.flagByLayer("attention.recurrent_layers", layer -> draft.has(layer, "ssm_a"));
    draft.put(
        "full_attention_interval",
        draft.config.keys().integer("full_attention_interval", 1, 1024, 4));
    DeltaRule rule = draft.program.stepsOf(Step.Delta.class).getFirst().rule();
    if (Qwen35.isNext(draft.config)) {
      ungroup(draft, rule);
      return;
    }
    List<Long> stated = Rotaries.scaling(draft.config).list("mrope_section", Long.class);
    List<Long> sections = stated.isEmpty() ? USUAL_SECTIONS : stated;
    draft.put(
        "rope.dimension_sections",
        IntStream.range(0, 4)
            .map(i -> i < sections.size() ? sections.get(i).intValue() : 0)
            .toArray());
    if (rule.values() > rule.keys()) tile(draft, rule);
  }

  private static void ungroup(GgufDraft draft, DeltaRule rule) {
    int gates = rule.values() * rule.size();
    for (int layer : draft.layersWith("ssm_in.weight")) {
      Tensor all = GgufDraft.reordered(draft.take(layer, "ssm_in.weight"), Qwen35.ungrouped(rule));
      draft.add(layer, "attn_qkv.weight", all.slice(0, all.rows() - gates));
      draft.add(layer, "attn_gate.weight", all.slice(all.rows() - gates, gates));
    }
  }

  // In GGUF the value heads take the key heads in turn.
  private static void tile(GgufDraft draft, DeltaRule rule) {
    int size = rule.size();
    int before = 2 * rule.keys() * size;
    IntUnaryOperator head = i -> i % rule.keys() * (rule.values() / rule.keys()) + i / rule.keys();
    IntUnaryOperator value = i -> head.applyAsInt(i / size) * size + i % size;
    IntUnaryOperator channel = i -> i < before ? i : before + value.applyAsInt(i - before);
    for (String name : List.of("ssm_a", "ssm_dt.bias", "ssm_alpha.weight", "ssm_beta.weight"))
      draft.change(name, each -> GgufDraft.reordered(each, head));
    for (String name : List.of("attn_qkv.weight", "ssm_conv1d.weight"))
      draft.change(name, each -> GgufDraft.reordered(each, channel));
    draft.change("attn_gate.weight", gates -> GgufDraft.reordered(gates, value));
    draft.change("ssm_out.weight", output -> GgufDraft.withColumns(output, value));
  }
}
