package dev.adder.server;

import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * The options of other servers that would change an answer, and that Adder lacks. Clients often
 * send them switched off, so each is refused only at another value.
 */
final class ForeignOptions {
  private static final Map<String, List<Object>> NEUTRAL = new TreeMap<>();

  static {
    neutralAt(
        List.of(false, "", List.of(), Map.of()),
        "grammar",
        "grammar_triggers",
        "guided_grammar",
        "guided_regex",
        "guided_choice",
        "guided_whitespace_pattern",
        "structural_tag",
        "regex",
        "ebnf",
        "stop_regex",
        "stop_token_ids",
        "bad_words",
        "banned_strings",
        "banned_tokens",
        "allowed_token_ids",
        "logits_processors",
        "custom_logit_processor",
        "use_beam_search",
        "include_stop_str_in_output",
        "no_stop_trim",
        "chat_template",
        "documents",
        "lora",
        "lora_path",
        "prompt_embeds",
        "image_data",
        "images",
        "return_token_ids",
        "return_tokens_as_token_ids",
        "return_logprob",
        "return_hidden_states",
        "format",
        "negative_prompt");
    neutralAt(
        List.of(0.0),
        "min_tokens",
        "min_new_tokens",
        "mirostat",
        "mirostat_mode",
        "dry_multiplier",
        "xtc_probability",
        "dynatemp_range",
        "top_a",
        "smoothing_factor",
        "no_repeat_ngram_size",
        "n_probs",
        "n_indent");
    neutralAt(
        List.of(1.0),
        "typical_p",
        "typ_p",
        "tfs_z",
        "tfs",
        "length_penalty",
        "num_beams",
        "guidance_scale");
    neutralAt(List.of(0.0, -1.0), "top_n_sigma", "t_max_predict_ms");

    neutralAt(List.of(true), "skip_special_tokens", "normalize", "use_activation", "detokenize");
    neutralAt(List.of(), "prompt_logprobs", "truncate_prompt_tokens");
  }

  private ForeignOptions() {}

  private static void neutralAt(List<Object> values, String... names) {
    for (String name : names) NEUTRAL.put(name, values);
  }

  /** Takes the names that have a meaning of their own on the route. */
  static void refuse(Fields body, Set<String> own) {

    NEUTRAL.forEach(
        (name, neutral) -> {
          Object value = body.get(name);
          if (value != null
              && !own.contains(name)
              && !neutral.contains(value instanceof Number number ? number.doubleValue() : value))
            throw body.unsupported(name);
        });
  }
}
