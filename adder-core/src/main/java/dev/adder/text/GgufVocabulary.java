package dev.adder.text;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.GgufHeader;
import dev.adder.io.Metadata;
import java.util.Comparator;
import java.util.List;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.IntStream;

/** Writes a tokenizer that came from transformers' files, and its template, as GGUF keys. */
public final class GgufVocabulary {
  private static final String PREFIX = "tokenizer.ggml.";
  // One of each family of rules that llama.cpp knows by name.
  private static final List<String> RULES =
      List.of(
          "gpt-2",
          "smollm",
          "llama-bpe",
          "dbrx",
          "qwen2",
          "qwen35",
          "tekken",
          "gpt-4o",
          "falcon",
          "deepseek-v3",
          "deepseek-llm",
          "deepseek-coder",
          "seed-coder",
          "bailingmoe",
          "minicpm5",
          "bloom",
          "viking",
          "default");
  private static final String PROBE =
      "It's THEY'RE camelCaseWord 1234567 x9 3.14, (a)+b?!\n\n"
          + "  \t/usr/bin/\n"
          + "...\r\n"
          + "    end  \u00e9t\u00e9 \u0915\u093f\u0924\u093e\u092c \u4f60\u597d\uff0c\u3053\u3093"
          + " `$5`  ";

  private final TextProfile profile;
  private final Recipe recipe;
  private final GgufHeader header;

  private GgufVocabulary(TextProfile profile, GgufHeader header) {
    this.profile = profile;
    this.header = header;
    recipe = profile.tokenizer().recipe();
  }

  /** Adds the keys, with a token for each of the model's {@code rows}. */
  public static void write(TextProfile profile, int rows, GgufHeader header) {
    var writer = new GgufVocabulary(profile, header);
    writer.writePieces(rows);
    writer.writeSpecialTokens(rows);
    if (profile.template() != null) header.put("tokenizer.chat_template", profile.template());
    if (!profile.suppressedTokens().isEmpty())
      header.put(
          PREFIX + "suppress_tokens",
          profile.suppressedTokens().stream().mapToInt(id -> id).sorted().toArray());
    Metadata advice = profile.sampling();
    TextProfile.GGUF_SAMPLING.forEach(
        (key, name) -> {
          if (advice.has(name))
            header.put(
                "general.sampling." + key,
                name.equals("top_k")
                    ? (Object) advice.integer(name, 0, Integer.MAX_VALUE)
                    : (Object) (float) advice.number(name, 0));
        });
    if (!advice.flag("do_sample", true)) header.put("general.sampling.temp", 0f);
  }

  private void writePieces(int rows) {
    Vocabulary vocabulary = recipe.vocabulary;
    header.put(
        PREFIX + "tokens",
        IntStream.range(0, rows)
            .mapToObj(id -> vocabulary.piece(id).isEmpty() ? "[PAD" + id + "]" : spelt(id))
            .toList());
    header.put(
        PREFIX + "token_type",
        IntStream.range(0, rows)
            .map(
                id ->
                    (id == vocabulary.unknown() && recipe.spelling == Spelling.MARKED_SPACES
                            ? Vocabulary.Kind.UNKNOWN
                            : vocabulary.kind(id))
                        .number())
            .toArray());
    switch (profile.tokenizer().words()) {
      case PairEncoding pairs -> write(pairs, rows);
      case Unigram unigram -> write(unigram, rows);
      default -> writeWordPieces();
    }
  }

  // GGUF marks the pieces that start a word, where BERT marks the others.
  private String spelt(int id) {
    String piece = recipe.vocabulary.piece(id);
    if (recipe.spelling != Spelling.CONTINUATIONS
        || recipe.vocabulary.kind(id) != Vocabulary.Kind.NORMAL) return piece;
    return piece.startsWith("##") ? piece.substring(2) : Spelling.SPACE_MARK + piece;
  }

  private void writeWordPieces() {
    var normaliser =
        recipe.stage(BertStages.Normaliser.class).orElseThrow(GgufVocabulary::inexpressible);
    if (recipe.prefix.size() != 1 || recipe.suffix.size() != 1) throw inexpressible();
    header
        .put(PREFIX + "model", "bert")
        .put(PREFIX + "pre", "default")
        .put(PREFIX + "normalizer.lowercase", normaliser.lowercases())
        .put(PREFIX + "normalizer.strip_accents", normaliser.stripsAccents());
  }

  private void write(Unigram unigram, int rows) {
    float[] scores = new float[rows];
    for (int id = 0; id < rows; id++) scores[id] = (float) unigram.score(id);
    header
        .put(PREFIX + "model", "t5")
        .put(PREFIX + "pre", "default")
        .put(PREFIX + "scores", scores)
        .put(PREFIX + "add_space_prefix", recipe.leadingSpace != LeadingSpace.NEVER)
        .put(
            PREFIX + "remove_extra_whitespaces",
            !String.join("", words(recipe.stages)).contains(Spelling.SPACE_MARK.repeat(2)));
    recipe
        .stage(CharacterMap.class)
        .ifPresent(map -> header.put(PREFIX + "precompiled_charsmap", map.bytes()));
  }

  private void write(PairEncoding pairs, int rows) {
    Vocabulary vocabulary = recipe.vocabulary;
    if (recipe.spelling == Spelling.BYTES && pairs.ranks() instanceof MergeTable merges) {
      String rule =
          RULES.stream()
              .filter(
                  name ->
                      splitsAlike(name)
                          && NamedSplits.WHOLE_WORDS_FIRST.contains(name)
                              == pairs.takesWholeWordsFirst())
              .findFirst()
              .or(() -> RULES.stream().filter(this::splitsAlike).findFirst())
              .orElseThrow(GgufVocabulary::inexpressible);
      header
          .put(PREFIX + "model", "gpt2")
          .put(PREFIX + "pre", rule)
          .put(PREFIX + "merges", merges.merges(vocabulary));
    } else {
      header
          .put(PREFIX + "model", "llama")
          .put(PREFIX + "pre", "default")
          .put(PREFIX + "scores", pairs.ranks().scores(rows))
          .put(PREFIX + "add_space_prefix", recipe.leadingSpace != LeadingSpace.NEVER);
    }
  }

  private void writeSpecialTokens(int rows) {
    var ids = new TreeMap<String, Integer>();
    GgufTokenizer.NAMED.forEach(
        (key, name) ->
            ids.put(
                key,
                recipe.vocabulary.id(recipe.namedTokens.getOrDefault(name + "_token", "\0none"))));
    if (!recipe.prefix.isEmpty()) ids.put("bos", recipe.prefix.getFirst());
    if (!recipe.suffix.isEmpty()) ids.put("eos", recipe.suffix.getFirst());
    if (!recipe.separator.isEmpty()) {
      ids.put("seperator", recipe.separator.getLast());
      header.put(PREFIX + "add_sep_token", recipe.separator.size() > 1);
    }
    if (recipe.vocabulary.unknown() >= 0) ids.put("unknown", recipe.vocabulary.unknown());
    // GGUF has room for three tokens that end an answer, so those not known by name go first.
    var ends =
        new TreeSet<>(
            Comparator.<Integer, Boolean>comparing(
                    id -> EndTokens.isKnown(recipe.vocabulary.piece(id)))
                .thenComparing(id -> id));
    ends.addAll(profile.endTokens());
    ends.remove(ids.getOrDefault("eos", -1));
    for (String key : List.of("eos", "eot", "eom")) {
      if (ids.getOrDefault(key, -1) < 0 && !ends.isEmpty()) ids.put(key, ends.removeFirst());
    }
    ids.forEach(
        (key, id) -> {
          if (id >= 0 && id < rows) header.put(PREFIX + key + "_token_id", id);
        });
    header
        .put(PREFIX + "add_bos_token", !recipe.prefix.isEmpty())
        .put(PREFIX + "add_eos_token", !recipe.suffix.isEmpty());
  }

  private boolean splitsAlike(String rule) {
    return words(NamedSplits.of(rule)).stream()
        .map(ByteAlphabet::encode)
        .toList()
        .equals(words(recipe.stages));
  }

  private static List<String> words(List<Stage> stages) {
    List<String> words = List.of(PROBE);
    for (Stage stage : stages) words = words.stream().<String>mapMulti(stage::apply).toList();
    return words;
  }

  private static AdderException inexpressible() {
    return Status.UNSUPPORTED.error(
        "GGUF has no name for the way that this tokenizer splits text. Convert the model to"
            + " .safetensors.");
  }
}
