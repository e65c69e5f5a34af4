package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.IntConsumer;

/** Every token's piece of text and its kind. */
final class Vocabulary {
  static final int MAX_SIZE = 1 << 20;

  /** In the order of SentencePiece's and GGUF's numbers, which start at 1. */
  enum Kind {
    NORMAL,
    UNKNOWN,
    CONTROL,
    USER_DEFINED,
    UNUSED,
    BYTE;

    private static final Kind[] ALL = values();

    static Kind numbered(long number) {
      return number >= 1 && number <= ALL.length ? ALL[(int) number - 1] : NORMAL;
    }

    @SuppressWarnings("EnumOrdinal")
    int number() {
      return ordinal() + 1;
    }

    boolean isControl() {
      return this == CONTROL || this == UNKNOWN;
    }
  }

  private final List<String> pieces = new ArrayList<>();
  private final List<Kind> kinds = new ArrayList<>();
  private final Map<String, Integer> ids = new HashMap<>();
  private int unknown = -1;
  private int longest;

  /** Sets a token; ids that are skipped have no text. */
  void put(int id, String piece, Kind kind) {
    while (pieces.size() <= id) {
      pieces.add("");
      kinds.add(Kind.UNUSED);
    }
    ids.remove(pieces.set(id, piece), id);
    kinds.set(id, kind);
    ids.put(piece, id);
    longest = Math.max(longest, piece.length());
    if (kind == Kind.UNKNOWN) unknown = id;
  }

  int size() {
    return pieces.size();
  }

  /** Returns a token's text. A model may have more rows than its vocabulary has tokens. */
  String piece(int id) {
    return id >= 0 && id < size() ? pieces.get(id) : "";
  }

  Kind kind(int id) {
    return id >= 0 && id < size() ? kinds.get(id) : Kind.UNUSED;
  }

  /** Returns the token with this text, or -1. */
  int id(String piece) {
    return ids.getOrDefault(piece, -1);
  }

  /** Returns the token with this text if ordinary text may produce it, or -1. */
  int ordinary(String piece) {
    int id = id(piece);
    return kind(id) == Kind.NORMAL || kind(id) == Kind.USER_DEFINED ? id : -1;
  }

  /** Returns the pieces that ordinary text may produce. */
  Trie ordinaryPieces() {
    var trie = new Trie();
    for (int id = 0; id < size(); id++) {
      if (ordinary(piece(id)) == id) trie.put(piece(id), id);
    }
    return trie;
  }

  int longest() {
    return longest;
  }

  /** Returns the token for text that has no other, or -1. */
  int unknown() {
    return unknown;
  }

  void setUnknown(int id) {
    unknown = id;
  }

  /** Spells text that has no token in byte tokens, or failing those as the unknown token. */
  void fallBack(String text, IntConsumer out) {
    if (kind(id("<0x80>")) != Kind.BYTE) {
      if (unknown >= 0) out.accept(unknown);
      return;
    }
    for (byte b : text.getBytes(UTF_8)) {
      int id = id("<0x" + HexFormat.of().withUpperCase().toHexDigits(b) + ">");
      if (id >= 0) out.accept(id);
    }
  }
}
