package dev.adder.text;

/** Where a tokenizer adds a space, so that a first word reads like any other. */
enum LeadingSpace {
  NEVER,
  /** Before the whole text, unless it starts with a control token in use. */
  START,
  /** Before the text between any two added tokens. */
  EVERY_PART,
  START_IF_MISSING,
  /** Wherever {@link Stage#markingStarts} does, which is after normalising. */
  BY_STAGE;

  boolean appliesTo(String part, boolean first) {
    boolean missing = !part.startsWith(" ") && !part.startsWith(Spelling.SPACE_MARK);
    return switch (this) {
      case NEVER, BY_STAGE -> false;
      case START -> first;
      case EVERY_PART -> true;
      case START_IF_MISSING -> first && missing;
    };
  }
}
