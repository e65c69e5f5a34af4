package dev.adder.model;

/** What sets a family's files apart from most. */
public enum Quirk {
  /** Each query and key head has a norm. */
  HEAD_NORMS,
  /** Some of its models have those. */
  OPTIONAL_HEAD_NORMS,
  /** Transformers' files hold each norm's weight less one. */
  NORMS_LESS_ONE,
  /** Transformers' files hold matrices with a row for each input. */
  INPUTS_AS_ROWS,
  /** Its feed-forward width is n_inner, whatever intermediate_size says. */
  N_INNER,
  /** In transformers' files, its positions start at the row after that of the padding token. */
  POSITIONS_AFTER_PADDING,
  /** Neighbouring dimensions turn together in transformers' files too. */
  ROTATES_NEIGHBOURS,
  /** Its GGUF files do not say that its experts' weights are left as they are. */
  UNNORMALISED_ROUTING,
  /** Its attention's scores grow with each of its first lengths that a query is past. */
  SHARPENS_SCORES,
  /** It heeds partial_rotary_factor. */
  PARTIAL_ROTARY,
  /** Its stretched contexts use LongRoPE, whatever the configuration calls that. */
  LONG_ROPE,
  /** Its YaRN ramp does not start and end at whole pairs, which GGUF has no key for. */
  UNTRUNCATED_YARN,
  /** Its experts' weights always sum to one. */
  RENORMALISED_ROUTING,
  /** Its rerankers were trained on one question, which their first files do not hold. */
  OWN_RERANK_PROMPT,
  /** Its makers tokenize by the SentencePiece file, which puts a space only at the very start. */
  OWN_SENTENCE_PIECE,
  /** Its tokenizer drops white space after a special token, which GGUF has no key for. */
  STRIPS_AFTER_SPECIAL_TOKENS;

  /** Says whether the family of a model_type or general.architecture has it. */
  public boolean isOf(String architecture) {
    return Families.named(architecture)
        .filter(family -> family.quirks().contains(this))
        .isPresent();
  }
}
