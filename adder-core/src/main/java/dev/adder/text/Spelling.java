package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;

/** How a vocabulary writes text in its ordinary pieces. */
enum Spelling {
  /** In {@link ByteAlphabet}. */
  BYTES,
  /** With a mark for each space. */
  MARKED_SPACES,
  /** With ## before a piece that continues a word. */
  CONTINUATIONS;

  static final String SPACE_MARK = "\u2581";

  byte[] bytes(String piece) {
    return switch (this) {
      case BYTES -> ByteAlphabet.decode(piece);
      case MARKED_SPACES -> piece.replace(SPACE_MARK, " ").getBytes(UTF_8);
      case CONTINUATIONS ->
          (piece.startsWith("##") ? piece.substring(2) : " " + piece).getBytes(UTF_8);
    };
  }
}
