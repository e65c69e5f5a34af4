package dev.adder.model;

import dev.adder.io.Metadata;
import java.util.Map;

/** What transformers assumes for keys that published configurations leave out. */
final class Defaults {
  private static final Map<String, Map<String, Object>> BY_FAMILY =
      Map.of(
          "gemma",
              Map.of(
                  "num_attention_heads",
                  8L,
                  "num_key_value_heads",
                  4L,
                  "head_dim",
                  256L,
                  "query_pre_attn_scalar",
                  256L,
                  "max_position_embeddings",
                  131_072L,
                  "rope_theta",
                  1e6,
                  "sliding_window",
                  4096L,
                  "tie_word_embeddings",
                  true),
          "lfm2", Map.of("rope_theta", 1e6, "norm_eps", 1e-5, "tie_word_embeddings", true),
          "qwen3_5", Map.of("partial_rotary_factor", 0.25, "head_dim", 256L),
          "gpt_oss", Map.of("rope_theta", 150_000.0, "head_dim", 64L, "rms_norm_eps", 1e-5));

  private Defaults() {}

  static Metadata fill(String architecture, Metadata stated) {
    Metadata keys = stated;
    for (var family : BY_FAMILY.entrySet()) {
      for (var entry : family.getValue().entrySet()) {
        if (architecture.startsWith(family.getKey()) && !keys.has(entry.getKey()))
          keys = keys.with(entry.getKey(), entry.getValue());
      }
    }
    return keys;
  }
}
