package dev.adder.model;

import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** GGUF's names for tensors, which also say what a tensor is for in either kind of checkpoint. */
public final class GgufNames {
  private static final Pattern NAME =
      Pattern.compile(
          "(?:(?:model|language_model|text_model|backbone|transformer|bert|roberta|mpnet|nomic_bert|mtp)\\.){0,2}"
              + "(?:(?:(?:encoder\\.)?layers?|h|blk)\\.(\\d{1,4})\\.)?(.+?)(?:\\.(weight|bias|gamma|beta))?");
  private static final Map<String, String> USUAL =
      Family.pairsIn(
          """
          embed_tokens token_embd
          wte token_embd
          wpe position_embd
          norm output_norm
          ln_f output_norm
          lm_head output
          input_layernorm attn_norm
          ln_1 attn_norm
          post_attention_layernorm ffn_norm
          ln_2 ffn_norm
          self_attn.q_proj attn_q
          self_attn.k_proj attn_k
          self_attn.v_proj attn_v
          self_attn.o_proj attn_output
          self_attn.q_norm attn_q_norm
          self_attn.k_norm attn_k_norm
          self_attn.qkv_proj attn_qkv
          mlp.gate_up_proj ffn_up
          attn.c_attn attn_qkv
          attn.c_proj attn_output
          mlp.gate_proj ffn_gate
          mlp.up_proj ffn_up
          mlp.down_proj ffn_down
          mlp.c_fc ffn_up
          mlp.c_proj ffn_down
          score cls.output
          mlp.gate ffn_gate_inp
          block_sparse_moe.gate ffn_gate_inp
          mlp.gate.e_score_correction_bias exp_probs_b.bias
          mlp.shared_expert_gate ffn_gate_inp_shexp
          mlp.shared_expert.gate_proj ffn_gate_shexp
          mlp.shared_expert.up_proj ffn_up_shexp
          mlp.shared_expert.down_proj ffn_down_shexp
          mlp.shared_experts.gate_proj ffn_gate_shexp
          mlp.shared_experts.up_proj ffn_up_shexp
          mlp.shared_experts.down_proj ffn_down_shexp
          post_feedforward_layernorm post_ffw_norm
          """);

  private GgufNames() {}

  /** Returns a name without its layer and ending, such as "ffn_down". */
  public static String role(String name) {
    return role(name, Families.TENSORS);
  }

  private static String role(String name, Map<String, String> own) {
    Matcher parts = NAME.matcher(name);
    return parts.matches()
        ? own.getOrDefault(parts.group(2), USUAL.getOrDefault(parts.group(2), parts.group(2)))
        : name;
  }

  /** Returns a tensor's layer, or -1. */
  public static int layer(String name) {
    Matcher parts = NAME.matcher(name);
    return parts.matches() && parts.group(1) != null ? Integer.parseInt(parts.group(1)) : -1;
  }

  // The first BERT checkpoints have TensorFlow's names for a norm's weight and bias.
  // Where a name has no such ending, the table gives the whole of GGUF's.
  static String of(String name, Family family) {
    return (layer(name) < 0 ? "" : "blk." + layer(name) + ".")
        + role(name, family.tensors())
        + (name.matches(".*\\.(bias|beta)")
            ? ".bias"
            : name.matches(".*\\.(weight|gamma)") ? ".weight" : "");
  }
}
