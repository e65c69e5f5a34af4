package dev.adder.text;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** How each {@code tokenizer.ggml.pre} name cuts text into words. The names are llama.cpp's. */
final class NamedSplits {
  private static final String CONTRACTION = "(?:'(?:[sStTmMdD]|[rRvV][eE]|[lL][lL]))";
  private static final String LEAD = "[^\\r\\n\\p{L}\\p{N}]?";
  private static final String WORD = LEAD + "\\p{L}+";
  private static final String DIGIT = "\\p{N}";
  private static final String DIGITS = "\\p{N}{1,3}";
  private static final String SYMBOLS = " ?[^\\s\\p{L}\\p{N}]+";
  private static final String SYMBOL_LINES = SYMBOLS + "[\\r\\n]*";
  private static final String SYMBOL_PATHS = SYMBOLS + "[\\r\\n/]*";
  private static final String SPACES = "\\s+(?!\\S)|\\s+";
  private static final String LINES = "\\s*[\\r\\n]+|" + SPACES;
  private static final String KANA_AND_HAN = "[\\u4E00-\\u9FA5\\u3040-\\u30FF]+";
  private static final String EAST_ASIAN = "[\\u0800-\\u9FA5\\uAC00-\\uD7FF]+";
  private static final String UPPER = "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]";
  private static final String LOWER = "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]";
  private static final String BLOOM = " ?[^(\\s|.,!?…。，、।۔،)]+";
  private static final String BY_LINE = "[^\\n]+|\\n+";
  private static final String MARKED_WORD =
      "[!-/:-@\\[-`{-~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+";

  static final String GPT2 = "'(?:[stmd]|re|ve|ll)| ?\\p{L}+| ?\\p{N}+|" + SYMBOLS + "|" + SPACES;

  /** Names whose vocabularies are looked up by whole words before any merge. */
  static final Set<String> WHOLE_WORDS_FIRST =
      Set.of(
          "llama3",
          "llama-v3",
          "llama-bpe",
          "falcon3",
          "falcon-h1",
          "midm-2.0",
          "jina-v5-nano",
          "lfm2",
          "minicpm5",
          "youtu",
          "glm4",
          "glm5",
          "tekken",
          "pixtral",
          "tekken-num3",
          "granite-embed-multi-97m",
          "nemotron-3.5-embed");

  /** Names that start with BOS unless the file says otherwise. */
  static final Set<String> WITH_BOS =
      Set.of(
          "llama3",
          "llama-v3",
          "llama-bpe",
          "falcon3",
          "falcon-h1",
          "midm-2.0",
          "jina-v5-nano",
          "lfm2",
          "tekken",
          "pixtral",
          "tekken-num3",
          "chameleon",
          "nemotron-3.5-embed");

  /** Names whose pieces are plain text with marked spaces, not bytes. */
  static final Set<String> NOT_BYTE_LEVEL =
      Set.of(
          "gemma4",
          "granite-embed-multi-311m",
          "mmbert",
          "sarvam-moe",
          "domyn-small",
          "soprano",
          "whitespace");

  private NamedSplits() {}

  /** Returns the stages for a name, or none if it is unknown. */
  static List<Stage> of(String name) {
    return switch (name) {
      case "default" -> cuts("[\\p{P}$+<=>^~|]+", GPT2, "\\p{N}+", "[0-9]{3}");
      case "gpt-2",
          "phi-2",
          "jina-es",
          "jina-de",
          "gigachat",
          "jina-v2-es",
          "jina-v2-de",
          "a.x-4.0",
          "mellum",
          "modern-bert",
          "jina-v1-en",
          "jina-v2-code",
          "roberta-bpe",
          "exaone4",
          "mpt",
          "olmo",
          "jais",
          "trillion",
          "granite-docling" ->
          cuts(GPT2);
      case "starcoder",
          "refact",
          "command-r",
          "smollm",
          "codeshell",
          "exaone",
          "minerva-7b",
          "mellum2" ->
          cuts(DIGIT, GPT2);
      case "falcon" -> cuts("[\\p{P}$+<=>^~|`]+", GPT2, "[0-9]{3}");
      case "chameleon" ->
          cuts(
              "<sentinel:[0-9]+>",
              "IMGIMG[A-I]{1,4}Z",
              "[\\t\\n]| {4}| {2}",
              DIGIT,
              "[\\p{P}!-/:-@\\[-`{-~]",
              GPT2);
      case "llama3",
          "llama-v3",
          "llama-bpe",
          "falcon3",
          "falcon-h1",
          "midm-2.0",
          "jina-v5-nano",
          "lfm2",
          "dbrx",
          "smaug-bpe",
          "chatglm-bpe",
          "glm4",
          "glm5" ->
          cuts(gpt4(DIGITS));
      case "qwen2",
          "deepseek-r1-qwen",
          "kormo",
          "f2llmv2",
          "megrez",
          "stablelm2",
          "hunyuan",
          "solar-open",
          "grok-2" ->
          cuts(gpt4(DIGIT));
      case "laguna" -> cuts(BY_LINE, gpt4(DIGIT));
      case "minicpm5" -> cuts(DIGITS, gpt4("\\p{N}+"));
      case "qwen35" ->
          cuts(
              any(
                  CONTRACTION,
                  LEAD + "[\\p{L}\\p{M}]+",
                  DIGIT,
                  " ?[^\\s\\p{L}\\p{M}\\p{N}]+[\\r\\n]*",
                  LINES));
      case "k2-horizon" ->
          cuts(
              any(
                  CONTRACTION,
                  LEAD + "[\\p{L}\\p{M}\\u200C\\u200D]+",
                  DIGITS,
                  SYMBOL_LINES,
                  LINES));
      case "bailingmoe", "bailingmoe2", "llada-moe" ->
          cuts(any(CONTRACTION, WORD, DIGIT, SYMBOL_LINES, "\\s*[\\r\\n]", SPACES));
      case "seed-coder" -> cuts(any(CONTRACTION, WORD, DIGIT, SYMBOLS, LINES));
      case "ufakzeka" -> cuts(any(WORD, DIGIT, SYMBOL_LINES, LINES));
      case "exaone-moe" ->
          cuts(
              any(
                  CONTRACTION,
                  LEAD + "\\p{L}[\\p{L}\\p{M}]*+(?: \\p{L}[\\p{L}\\p{M}]*+)*+",
                  DIGIT,
                  SYMBOLS + "[\\r\\n/]?",
                  "\\s*[\\r\\n]",
                  SPACES));
      case "jais-2" ->
          cuts(
              any(CONTRACTION, WORD, DIGITS, SYMBOL_LINES, "\\s*[\\r\\n]+", spacesInPowersOfTwo()));
      case "gpt-4o", "llama4", "kanana2", "talkie", "minimax-m2", "granite-embed-multi-97m" ->
          cuts(gpt4o(DIGITS));
      case "tekken", "pixtral", "nemotron-3.5-embed" ->
          cuts(any(cased(UPPER, LOWER, ""), DIGIT, SYMBOL_PATHS, LINES));
      case "tekken-num3" ->
          List.of(
              Splitter.isolating(any(cased(UPPER, LOWER, ""), "\\p{N}+", SYMBOL_PATHS, LINES)),
              thousands());
      case "tiny_aya", "cohere2moe" -> List.of(thousands(), Splitter.isolating(gpt4o(DIGITS)));
      case "superbpe" -> List.of(thousands());
      case "youtu" ->
          cuts(
              any(
                  "[\\uAC00-\\uD7A3\\u3131-\\u318E]+",
                  "[！…“”‘’—：；，\\u3001-\\u303F\\uFE30-\\uFE4F]+",
                  "[\\u3105-\\u312F]+",
                  KANA_AND_HAN),
              gpt4o(DIGIT));
      case "kimi-k2" ->
          cuts(
              any(
                  "\\p{Han}+",
                  cased(
                      "[" + UPPER + "&&[^\\p{Han}]]",
                      "[" + LOWER + "&&[^\\p{Han}]]",
                      CONTRACTION + "?"),
                  DIGITS,
                  SYMBOL_LINES,
                  LINES));
      case "flint" ->
          cuts(
              DIGITS,
              KANA_AND_HAN,
              any(cased(UPPER, LOWER, CONTRACTION + "?"), " ?[\\p{P}\\p{S}]+[\\r\\n]*", LINES));
      case "deepseek-coder" -> cuts("[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", EAST_ASIAN, DIGIT);
      case "deepseek-llm" ->
          cuts(
              "[\\r\\n]",
              "\\s?[\\p{Lu}\\p{Ll}\\p{Lt}&&[^\\u10C7-\\u10FF\\u2D00-\\u2D2D\\x{1D400}-\\x{1D7FF}]]+",
              "\\s?[!-/:-~\\uFF01-\\uFF0F\\uFF1A-\\uFF5E\\u2018-\\u201F\\u3000-\\u3002]+",
              "\\s+$",
              EAST_ASIAN,
              "\\p{N}+");
      case "deepseek-v3", "hunyuan-dense", "joyai-llm", "hy_v4" ->
          cuts(DIGITS, KANA_AND_HAN, any(MARKED_WORD + "[\\r\\n]*", LINES));
      case "spark2_5" -> cuts(DIGITS, KANA_AND_HAN, any(MARKED_WORD, "[\\r\\n]", SPACES), DIGIT);
      case "afmoe" ->
          List.of(
              thousands(),
              Splitter.isolating(
                  "[\\u4E00-\\u9FFF\\u3400-\\u4DBF\\uF900-\\uFAFF\\u3040-\\u30FF\\uFF65-\\uFF9F\\u2F00-\\u2FDF\\u0E40-\\u0EFF\\u1780-\\u17FF\\u1000-\\u109F\\uAA60-\\uAA7F\\uA9E0-\\uA9FF\\uAC00-\\uD7AF\\u1100-\\u11FF]+"),
              Splitter.isolating(any(MARKED_WORD + "[\\r\\n]*", LINES)));
      case "bloom", "poro-chat", "gpt3-finnish" -> cuts(BLOOM);
      case "viking" -> cuts(BLOOM, DIGIT);
      case "gemma4", "granite-embed-multi-311m", "mmbert", "sarvam-moe", "domyn-small" ->
          List.of(Stage.spacesAs(Spelling.SPACE_MARK), Splitter.isolating(BY_LINE));
      case "soprano" -> cuts(DIGIT, "\\s+|[\\p{L}\\p{N}_]+|[^\\p{L}\\p{N}_\\s]+");
      case "whitespace" -> List.of(new Splitter("\\s+", Splitter.Keep.NOTHING));
      default -> List.of();
    };
  }

  private static String gpt4(String digits) {
    return any(CONTRACTION, WORD, digits, SYMBOL_LINES, LINES);
  }

  private static String gpt4o(String digits) {
    return any(cased(UPPER, LOWER, CONTRACTION + "?"), digits, SYMBOL_PATHS, LINES);
  }

  private static String cased(String upper, String lower, String ending) {
    return any(
        LEAD + upper + "*" + lower + "+" + ending, LEAD + upper + "+" + lower + "*" + ending);
  }

  private static String spacesInPowersOfTwo() {
    return IntStream.iterate(512, n -> n >= 4, n -> n / 2)
            .mapToObj(n -> "\\s{" + n + "}(?!\\S)|")
            .collect(Collectors.joining())
        + "\\s{1,2}(?!\\S)|\\s";
  }

  // Groups digits in threes from the right; a pattern would need quadratic time for that.
  private static Stage thousands() {
    Stage numbers = Splitter.isolating("\\d+");
    return (text, next) ->
        numbers.apply(
            text,
            part -> {
              int first =
                  Character.isDigit(part.charAt(0)) ? (part.length() - 1) % 3 + 1 : part.length();
              for (int start = 0, end = first; start < part.length(); start = end, end += 3)
                next.accept(part.substring(start, end));
            });
  }

  private static String any(String... choices) {
    return String.join("|", choices);
  }

  private static List<Stage> cuts(String... patterns) {
    return Stream.of(patterns).<Stage>map(Splitter::isolating).toList();
  }
}
