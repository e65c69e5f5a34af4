package dev.adder.text;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Metadata;
import java.text.Normalizer;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Reads Hugging Face's tokenizer.json. */
final class JsonTokenizer {
  private static final int MAX_STAGES = 64;

  private final Metadata json;
  private final Recipe recipe;

  private JsonTokenizer(Metadata json, Recipe recipe) {
    this.json = json;
    this.recipe = recipe;
  }

  static WordModel read(Metadata json, Recipe recipe) {
    return new JsonTokenizer(json, recipe).build();
  }

  private WordModel build() {
    Metadata model = json.object("model");
    String type =
        model.text(
            "type",
            model.has("merges")
                ? "BPE"
                : model.get("vocab") instanceof Map ? "WordPiece" : "Unigram");
    if (!List.of("BPE", "WordPiece", "Unigram").contains(type))
      throw unsupported("a " + type + " model");
    double[] scores = type.equals("Unigram") ? addScoredPieces(model) : addNumberedPieces(model);
    for (Metadata token : json.objects("added_tokens"))
      recipe.addToken(token.integer("id", 0, Vocabulary.MAX_SIZE - 1), token);
    if (model.has("unk_token"))
      recipe.vocabulary.setUnknown(recipe.vocabulary.id(model.text("unk_token")));
    addNormaliser(json.object("normalizer"));
    addSplitter(json.object("pre_tokenizer"));
    addFrame(json.object("post_processor"));
    if (recipe.stages.size() > MAX_STAGES) throw unsupported("more than " + MAX_STAGES + " stages");
    if (type.equals("Unigram")) return new Unigram(recipe.vocabulary, scores);
    if (type.equals("WordPiece")) {
      recipe.spelling = Spelling.CONTINUATIONS;
      return new WordPieces(recipe.vocabulary, "", model.text("continuing_subword_prefix", "##"));
    }
    if (!(model.text("continuing_subword_prefix", "") + model.text("end_of_word_suffix", ""))
        .isEmpty()) throw unsupported("marked word ends");
    return new PairEncoding(
        recipe.vocabulary,
        new MergeTable(recipe.vocabulary, model, "merges"),
        model.flag("ignore_merges", false));
  }

  private double[] addScoredPieces(Metadata model) {
    List<?> pieces = model.list("vocab");
    if (pieces.size() > Vocabulary.MAX_SIZE)
      throw model.wrong("vocab", "at most " + Vocabulary.MAX_SIZE + " long");
    double[] scores = new double[pieces.size()];
    for (int id = 0; id < scores.length; id++) {
      if (!(pieces.get(id) instanceof List<?> pair
          && pair.size() == 2
          && pair.getFirst() instanceof String piece
          && pair.getLast() instanceof Number score))
        throw model.wrong("vocab", "a list of pieces with their scores");
      addPiece(model, id, piece);
      scores[id] = score.doubleValue();
    }
    if (model.has("unk_id"))
      recipe.vocabulary.setUnknown(model.integer("unk_id", 0, scores.length - 1));
    return scores;
  }

  private double[] addNumberedPieces(Metadata model) {
    Metadata pieces = model.object("vocab");
    for (String piece : pieces.keys())
      addPiece(model, pieces.integer(piece, 0, Vocabulary.MAX_SIZE - 1), piece);
    return new double[0];
  }

  private void addPiece(Metadata model, int id, String piece) {
    boolean isByte =
        piece.length() == 6
            && piece.startsWith("<0x")
            && piece.endsWith(">")
            && model.flag("byte_fallback", false);
    recipe.vocabulary.put(id, piece, isByte ? Vocabulary.Kind.BYTE : Vocabulary.Kind.NORMAL);
  }

  private void addCharacterMap(Metadata part) {
    String encoded = part.text("precompiled_charsmap", "");
    // Each one may lengthen text.
    if (recipe.stage(CharacterMap.class).isPresent())
      throw unsupported("several precompiled normalisers");
    try {
      if (!encoded.isEmpty())
        recipe.stages.add(new CharacterMap(Base64.getDecoder().decode(encoded), json.source()));
    } catch (IllegalArgumentException e) {
      throw part.wrong("precompiled_charsmap", "in Base64").because(e);
    }
  }

  private void addNormaliser(Metadata part) {
    List<Stage> stages = recipe.stages;
    String type = part.text("type", "");
    switch (type) {
      case "" -> {}
      case "Sequence" -> part.objects("normalizers").forEach(this::addNormaliser);
      case "NFC", "NFD", "NFKC", "NFKD" ->
          stages.add(Stage.normalising(Normalizer.Form.valueOf(type)));
      case "Precompiled" -> addCharacterMap(part);
      case "Lowercase" -> stages.add(Stage.mapping(BertStages::lowercased));
      case "StripAccents" -> stages.add(Splitter.replacing("\\p{M}", ""));
      case "Replace" -> {
        if (part.text("content").length() > 4)
          throw unsupported("a replacement that lengthens text");
        stages.add(Splitter.replacing(pattern(part), part.text("content")));
      }
      case "Strip" -> {
        if (part.flag("strip_left", true)) stages.add(Stage.mapping(String::stripLeading));
        if (part.flag("strip_right", true)) stages.add(Stage.mapping(String::stripTrailing));
      }
      case "Prepend" -> {
        if (!part.text("prepend").equals(Spelling.SPACE_MARK))
          throw unsupported("a prefix other than a space");
        recipe.leadingSpace = LeadingSpace.EVERY_PART;
      }
      case "BertNormalizer" ->
          stages.add(
              new BertStages.Normaliser(
                  part.flag("lowercase", true),
                  part.flag("strip_accents", part.flag("lowercase", true))));
      default -> throw unsupported("the normaliser " + type);
    }
  }

  private void addSplitter(Metadata part) {
    List<Stage> stages = recipe.stages;
    String type = part.text("type", "");
    boolean inRuns = part.text("behavior", "").equals("Contiguous");
    switch (type) {
      case "" -> {}
      case "Sequence" -> part.objects("pretokenizers").forEach(this::addSplitter);
      case "Split" ->
          stages.add(
              new Splitter(inRuns ? "(?:" + pattern(part) + ")++" : pattern(part), keep(part)));
      case "Digits" ->
          stages.add(
              Splitter.isolating(part.flag("individual_digits", false) ? "\\p{N}" : "\\p{N}+"));
      case "Punctuation" -> stages.add(BertStages.punctuation(keep(part), inRuns));
      case "Whitespace" -> stages.add(new Splitter("\\w+|[^\\w\\s]+", Splitter.Keep.MATCHES_ONLY));
      case "WhitespaceSplit" -> stages.add(new Splitter("\\s+", Splitter.Keep.NOTHING));
      case "BertPreTokenizer" -> stages.add(BertStages::split);
      case "ByteLevel" -> {
        if (part.flag("add_prefix_space", false))
          stages.add(Stage.mapping(text -> text.startsWith(" ") ? text : " " + text));
        if (part.flag("use_regex", true)) stages.add(Splitter.isolating(NamedSplits.GPT2));
        stages.add(Stage.mapping(ByteAlphabet::encode));
        recipe.spelling = Spelling.BYTES;
      }
      case "Metaspace" -> {
        recipe.leadingSpace =
            switch (part.text(
                "prepend_scheme", part.flag("add_prefix_space", true) ? "always" : "never")) {
              case "always" -> LeadingSpace.BY_STAGE;
              case "first" -> LeadingSpace.START_IF_MISSING;
              default -> LeadingSpace.NEVER;
            };
        stages.add(Stage.spacesAs(Spelling.SPACE_MARK));
        if (recipe.leadingSpace == LeadingSpace.BY_STAGE) stages.add(Stage.markingStarts());
        if (part.flag("split", true))
          stages.add(new Splitter(Spelling.SPACE_MARK, Splitter.Keep.WITH_NEXT));
      }
      default -> throw unsupported("the pre-tokenizer " + type);
    }
  }

  private void addFrame(Metadata part) {
    switch (part.text("type", "")) {
      case "Sequence" -> part.objects("processors").forEach(this::addFrame);
      case "BertProcessing", "RobertaProcessing" -> {
        addIds(part.list("cls"), recipe.prefix);
        addIds(part.list("sep"), recipe.suffix);
        recipe.typesPairs = part.text("type").equals("BertProcessing");
        for (int i = recipe.typesPairs ? 1 : 2; i > 0; i--)
          addIds(part.list("sep"), recipe.separator);
      }
      case "TemplateProcessing" -> {
        List<Integer> side = recipe.prefix;
        for (Metadata item : part.objects("single")) {
          if (item.has("Sequence")) side = recipe.suffix;
          else addIds(specialIds(part, item), side);
        }
        int texts = 0;
        for (Metadata item : part.objects("pair")) {
          if (item.has("Sequence")) {
            texts++;
            recipe.typesPairs = item.object("Sequence").number("type_id", 0) == 1;
          } else if (texts == 1) addIds(specialIds(part, item), recipe.separator);
        }
      }
      default -> {}
    }
  }

  private static List<?> specialIds(Metadata template, Metadata item) {
    return template
        .object("special_tokens")
        .object(item.object("SpecialToken").text("id"))
        .list("ids");
  }

  private void addIds(List<?> items, List<Integer> side) {
    for (Object item : items) {
      if (item instanceof Long id && id >= 0 && id < recipe.vocabulary.size())
        side.add(id.intValue());
    }
  }

  private static String pattern(Metadata part) {
    Metadata pattern = part.object("pattern");
    return pattern.has("Regex") ? pattern.text("Regex") : Pattern.quote(pattern.text("String"));
  }

  private static Splitter.Keep keep(Metadata part) {
    boolean inverted = part.flag("invert", false);
    return switch (part.text("behavior", "Isolated")) {
      case "Removed" -> inverted ? Splitter.Keep.MATCHES_ONLY : Splitter.Keep.NOTHING;
      case "MergedWithPrevious" -> inverted ? Splitter.Keep.WITH_NEXT : Splitter.Keep.WITH_PREVIOUS;
      case "MergedWithNext" -> inverted ? Splitter.Keep.WITH_PREVIOUS : Splitter.Keep.WITH_NEXT;
      default -> Splitter.Keep.ALONE;
    };
  }

  private AdderException unsupported(String what) {
    return Status.UNSUPPORTED.error(
        "%s uses %s, which Adder does not read. Use a GGUF of the model.", json.source(), what);
  }
}
