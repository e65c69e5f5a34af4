package dev.adder.text;

import dev.adder.Status;
import dev.adder.io.Metadata;
import dev.adder.model.Quirk;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Reads the tokenizer in a GGUF header. */
final class GgufTokenizer {
  /** What GGUF and transformers call each named token. */
  static final Map<String, String> NAMED =
      Map.of("bos", "bos", "eos", "eos", "unknown", "unk", "padding", "pad");

  private static final String PREFIX = "tokenizer.ggml.";

  private final Metadata keys;
  private final Recipe recipe = new Recipe();

  private GgufTokenizer(Metadata keys) {
    this.keys = keys;
  }

  static Tokenizer read(Metadata keys) {
    if (!keys.has(PREFIX + "tokens"))
      throw Status.NOT_FOUND.error(
          "%s has no tokenizer. Name one with --tokenizer.", keys.source());
    return new GgufTokenizer(keys).build();
  }

  private Tokenizer build() {
    readVocabulary();
    EndTokens.markAsControl(recipe.vocabulary);
    recipe.opensChats = true;
    String model = keys.text(PREFIX + "model");
    WordModel words =
        switch (model) {
          case "llama" -> sentencePiece();
          case "gpt2" -> bytePairs(keys.text(PREFIX + "pre", "default"));
          case "gemma4" -> bytePairs(model);
          case "bert" -> wordPieces();
          case "t5" -> unigram();
          default ->
              throw Status.UNSUPPORTED.error(
                  "%s has a '%s' tokenizer, which Adder does not read. Name another with"
                      + " --tokenizer.",
                  keys.source(), model);
        };
    recipe.separator.addAll(recipe.suffix);
    // RoBERTa and its kin have two between a pair, which older files do not say.
    if (recipe.suffix.equals(List.of(recipe.vocabulary.id("</s>"))))
      recipe.separator.addAll(recipe.suffix);
    return new Tokenizer(recipe, words);
  }

  private void readVocabulary() {
    if (keys.list(PREFIX + "tokens").size() > Vocabulary.MAX_SIZE)
      throw keys.wrong(PREFIX + "tokens", "at most " + Vocabulary.MAX_SIZE + " long");
    List<String> pieces = keys.list(PREFIX + "tokens", String.class);
    List<Long> types = keys.list(PREFIX + "token_type", Long.class);
    for (int id = 0; id < pieces.size(); id++)
      recipe.vocabulary.put(
          id, pieces.get(id), Vocabulary.Kind.numbered(id < types.size() ? types.get(id) : 1));
    NAMED.forEach(
        (key, name) -> {
          int id = id(key, -1);
          if (id >= 0) recipe.namedTokens.put(name + "_token", recipe.vocabulary.piece(id));
        });
  }

  private float[] scores() {
    List<Number> list = keys.list(PREFIX + "scores", Number.class);
    float[] scores = new float[recipe.vocabulary.size()];
    for (int id = 0; id < Math.min(scores.length, list.size()); id++)
      scores[id] = list.get(id).floatValue();
    return scores;
  }

  private WordModel unigram() {
    List<Long> map = keys.list(PREFIX + "precompiled_charsmap", Long.class);
    byte[] bytes = new byte[map.size()];
    for (int i = 0; i < bytes.length; i++) bytes[i] = map.get(i).byteValue();
    if (bytes.length > 0) recipe.stages.add(new CharacterMap(bytes, keys.source()));
    if (keys.flag(PREFIX + "remove_extra_whitespaces", false))
      recipe.stages.addAll(
          List.of(Splitter.replacing(" {2,}", " "), Splitter.replacing("\\A | \\z", "")));
    recipe.stages.add(Stage.spacesAs(Spelling.SPACE_MARK));
    if (keys.flag(PREFIX + "add_space_prefix", true)) {
      recipe.leadingSpace = LeadingSpace.BY_STAGE;
      recipe.stages.add(Stage.markingStarts());
    }
    frame(false, id("bos", -1));
    float[] scores = scores();
    return new Unigram(
        recipe.vocabulary,
        IntStream.range(0, scores.length).mapToDouble(id -> scores[id]).toArray());
  }

  private WordModel sentencePiece() {
    String architecture = keys.text("general.architecture", "");
    recipe.leadingSpace =
        Quirk.OWN_SENTENCE_PIECE.isOf(architecture)
            ? LeadingSpace.START
            : keys.flag(PREFIX + "add_space_prefix", true)
                ? LeadingSpace.EVERY_PART
                : LeadingSpace.NEVER;
    recipe.stages.add(Stage.spacesAs(Spelling.SPACE_MARK));
    frame(true, id("bos", 1));
    // Some copies of Phi-3 are written as Llama, and only their name tells.
    if (Quirk.STRIPS_AFTER_SPECIAL_TOKENS.isOf(architecture)
        || keys.text("general.name", "").matches("(?is).*phi-?3.*")) stripAfterSpecialTokens();
    return PairEncoding.byScore(recipe.vocabulary, scores());
  }

  private void stripAfterSpecialTokens() {
    Vocabulary vocabulary = recipe.vocabulary;
    IntStream.range(0, vocabulary.size())
        .filter(
            id ->
                vocabulary.kind(id).isControl()
                    || vocabulary.kind(id) == Vocabulary.Kind.USER_DEFINED)
        .filter(id -> !List.of("<unk>", "<s>", "<|endoftext|>").contains(vocabulary.piece(id)))
        .forEach(recipe.stripsRight::add);
  }

  private WordModel bytePairs(String pre) {
    recipe.stages.addAll(NamedSplits.of(pre));
    if (recipe.stages.isEmpty()) {
      throw Status.UNSUPPORTED.error(
          "%s splits text by the rule '%s', which Adder does not know. Name the model's"
              + " tokenizer.json with --tokenizer.",
          keys.source(), pre);
    }
    if (!NamedSplits.NOT_BYTE_LEVEL.contains(pre)) {
      recipe.stages.add(Stage.mapping(ByteAlphabet::encode));
      recipe.spelling = Spelling.BYTES;
    }
    frame(NamedSplits.WITH_BOS.contains(pre), id("bos", -1));
    // Early conversions of Gemma 4 deny that it needs one.
    if (pre.equals("gemma4") && recipe.prefix.isEmpty() && id("bos", -1) >= 0)
      recipe.prefix.add(id("bos", -1));
    return new PairEncoding(
        recipe.vocabulary,
        new MergeTable(recipe.vocabulary, keys, PREFIX + "merges"),
        NamedSplits.WHOLE_WORDS_FIRST.contains(pre));
  }

  private WordModel wordPieces() {
    boolean lowercase = keys.flag(PREFIX + "normalizer.lowercase", true);
    recipe.stages.add(
        new BertStages.Normaliser(
            lowercase, keys.flag(PREFIX + "normalizer.strip_accents", lowercase)));
    recipe.stages.add(BertStages::split);
    recipe.typesPairs = true;
    recipe.vocabulary.setUnknown(id("unknown", 100));
    recipe.prefix.add(id("cls", id("bos", 101)));
    // llama.cpp spells it one way, and GGUF's specification the other.
    recipe.suffix.add(id("seperator", id("separator", 102)));
    return new WordPieces(recipe.vocabulary, Spelling.SPACE_MARK, "");
  }

  private void frame(boolean bosByDefault, int bos) {
    if (bos >= 0 && keys.flag(PREFIX + "add_bos_token", bosByDefault)) recipe.prefix.add(bos);
    if (id("eos", -1) >= 0 && keys.flag(PREFIX + "add_eos_token", false))
      recipe.suffix.add(id("eos", -1));
  }

  // Converters write an absent token as -1, signed or not.
  private int id(String name, int fallback) {
    double id = keys.number(PREFIX + name + "_token_id", fallback);
    return id >= 0 && id < recipe.vocabulary.size() ? (int) id : fallback;
  }
}
