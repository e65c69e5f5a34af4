package dev.adder.text;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/** Turns text into tokens in linear time, and tokens into bytes. Threads may share it. */
public final class Tokenizer {
  private static final int CACHED_WORDS = 1 << 16;
  private static final int LONGEST_CACHED = 32;

  private final Recipe recipe;
  private final Vocabulary vocabulary;
  private final WordModel model;
  private final AddedTokens added;

  /** Which of the model's own tokens go around a text. None is ever added twice. */
  public enum Frame {
    NONE,
    /** A rendered chat: BOS if a GGUF asks for it, since its template may count on that. */
    CHAT,
    WHOLE
  }

  Tokenizer(Recipe recipe, WordModel model) {
    this.recipe = recipe;
    this.model = model;
    vocabulary = recipe.vocabulary;
    added = new AddedTokens(vocabulary);
  }

  Recipe recipe() {
    return recipe;
  }

  WordModel words() {
    return model;
  }

  public int size() {
    return vocabulary.size();
  }

  /** Returns the most characters that one token stands for. */
  public int longestToken() {
    return vocabulary.longest();
  }

  /** Returns the text of "bos_token" and its kin. */
  public Map<String, String> namedTokens() {
    return Map.copyOf(recipe.namedTokens);
  }

  /** Returns the token with exactly this piece, or -1. */
  public int id(String piece) {
    return vocabulary.id(piece);
  }

  public String piece(int id) {
    return vocabulary.piece(id);
  }

  public boolean isControl(int id) {
    return vocabulary.kind(id).isControl();
  }

  /** Returns the tokens that go before a whole text, such as BOS. */
  public int[] opening() {
    return recipe.prefix.stream().mapToInt(id -> id).toArray();
  }

  public int[] closing() {
    return recipe.suffix.stream().mapToInt(id -> id).toArray();
  }

  /** Returns the tokens between the two texts of a pair. */
  public int[] separator() {
    return recipe.separator.stream().mapToInt(id -> id).toArray();
  }

  /** Says whether all that follows the separator is of the second token type. */
  public boolean typesPairs() {
    return recipe.typesPairs;
  }

  /** Says whether an answer's first space only marks the start of a word. */
  public boolean addsLeadingSpace() {
    return recipe.leadingSpace != LeadingSpace.NEVER;
  }

  /** Encodes text, framed by the model's BOS and the like if asked, but never by a second BOS. */
  public int[] encode(Text text, boolean framed) {
    IntStream.Builder out = IntStream.builder();
    encode(text, framed ? Frame.WHOLE : Frame.NONE, out);
    return out.build().toArray();
  }

  /** Encodes text token by token, so that the receiver can give up early by throwing. */
  public void encode(Text text, Frame frame, IntConsumer out) {
    boolean opens = frame == Frame.WHOLE || frame == Frame.CHAT && recipe.opensChats;
    String value = text.toString();
    int opening = value.isEmpty() ? -1 : added.match(text, 0);
    if (opens && !recipe.prefix.equals(List.of(opening))) recipe.prefix.forEach(out::accept);
    Consumer<String> words = pipeline(out);
    if (recipe.leadingSpace == LeadingSpace.START && opening >= 0 && !isControlInUse(opening))
      words.accept(" ");
    int start = 0;
    for (int at = 0; at < value.length(); ) {
      int id = added.match(text, at);
      if (id < 0) {
        at++;
        continue;
      }
      String part = value.substring(start, at);
      encodePart(recipe.stripsLeft.contains(id) ? part.stripTrailing() : part, start == 0, words);
      out.accept(id);
      at += vocabulary.piece(id).length();
      while (recipe.stripsRight.contains(id)
          && at < value.length()
          && Character.isWhitespace(value.charAt(at))) at++;
      start = at;
    }
    encodePart(value.substring(start), start == 0, words);
    if (frame == Frame.WHOLE) recipe.suffix.forEach(out::accept);
  }

  /** Returns a token's text, which may be part of a character. Control tokens have none. */
  public byte[] bytes(int id) {
    String piece = vocabulary.piece(id);
    return switch (vocabulary.kind(id)) {
      case NORMAL -> recipe.spelling.bytes(piece);
      case USER_DEFINED ->
          recipe.spelling == Spelling.MARKED_SPACES
              ? recipe.spelling.bytes(piece)
              : piece.getBytes(UTF_8);
      case BYTE ->
          piece.matches("<0x\\p{XDigit}{2}>")
              ? HexFormat.of().parseHex(piece, 3, 5)
              : piece.getBytes(UTF_8);
      case UNKNOWN, CONTROL, UNUSED -> new byte[0];
    };
  }

  // A model with a BOS and an EOS of its own still inherits SentencePiece's, as plain added tokens.
  private boolean isControlInUse(int id) {
    String piece = vocabulary.piece(id);
    return isControl(id)
        && (recipe.namedTokens.containsValue(piece)
            || !(piece.equals("<s>") || piece.equals("</s>")));
  }

  private void encodePart(String part, boolean first, Consumer<String> words) {
    if (!part.isEmpty())
      words.accept(recipe.leadingSpace.appliesTo(part, first) ? " " + part : part);
  }

  private Consumer<String> pipeline(IntConsumer out) {
    var known = new HashMap<String, int[]>();
    Consumer<String> next =
        word -> {
          if (word.length() > LONGEST_CACHED) {
            model.encode(word, out);
            return;
          }
          if (known.size() == CACHED_WORDS) known.clear();
          for (int id : known.computeIfAbsent(word, this::encodeWord)) out.accept(id);
        };
    for (Stage stage : recipe.stages.reversed()) {
      Consumer<String> after = next;
      next = text -> stage.apply(text, after);
    }
    return next;
  }

  private int[] encodeWord(String word) {
    IntStream.Builder ids = IntStream.builder();
    model.encode(word, ids);
    return ids.build().toArray();
  }
}
