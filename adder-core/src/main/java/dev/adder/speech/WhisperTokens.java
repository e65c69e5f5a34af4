package dev.adder.speech;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Whisper's vocabulary: text, the end, the start, languages, six more control tokens, and a
 * timestamp for each 20 ms.
 */
final class WhisperTokens {
  private static final List<String> LANGUAGES =
      List.of(
          ("en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta"
               + " no th ur hr bg lt la mi ml cy sk te fa lv bn sr az sl kn et mk br eu is hy ne mn"
               + " bs kk sq sw gl mr pa si km sn yo so af oc ka be tg sd gu am yi lo uz fo ht ps tk"
               + " nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue")
              .split(" ", -1));
  private static final int SMALLEST_MULTILINGUAL = 51_865;
  // What annotations such as [DAVID] or ♪♪ start with.
  private static final String SYMBOLS =
      "\" # ( ) * + / : ; < = > @ [ \\ ] ^ _ ` { | } ~ 「 」 『 』 << >> <<< >>> -- --- -( -[ (' (\" (("
          + " )) ((( ))) [[ ]] {{ }} ♪♪ ♪♪♪";
  private static final String NOTES = "♩ ♪ ♫ ♬ ♭ ♮ ♯";

  final int end;
  final int start;
  final int translate;
  final int transcribe;
  final int previous;
  final int noSpeech;
  final int noTimestamps;
  final int firstTimestamp;
  final boolean isMultilingual;
  final int[] suppressed;

  private final Tokenizer tokenizer;

  WhisperTokens(
      Checkpoint checkpoint, Metadata generation, Tokenizer tokenizer, int vocabulary, int rows) {
    this.tokenizer = tokenizer;
    firstTimestamp = vocabulary - rows - 1;
    noTimestamps = firstTimestamp - 1;
    noSpeech = firstTimestamp - 2;
    previous = firstTimestamp - 3;
    transcribe = firstTimestamp - 5;
    translate = firstTimestamp - 6;
    start = checkpoint.metadata().integer("decoder_start_token_id", 1, vocabulary);
    end = start - 1;
    if (languages() < 1
        || languages() > LANGUAGES.size()
        || !List.of(-1, noTimestamps).contains(tokenizer.id("<|notimestamps|>")))
      throw Status.UNSUPPORTED.error(
          "%s has other control tokens than Whisper's. Use a model that kept them.",
          checkpoint.path());
    isMultilingual = generation.flag("is_multilingual", vocabulary >= SMALLEST_MULTILINGUAL);
    IntStream unwanted =
        generation.has("suppress_tokens")
            ? generation.list("suppress_tokens", Long.class).stream()
                .filter(id -> id >= 0 && id < end)
                .mapToInt(Long::intValue)
            : symbols();
    suppressed =
        IntStream.concat(unwanted, IntStream.range(start, firstTimestamp))
            .distinct()
            .sorted()
            .toArray();
  }

  /** Returns a language's name in English. Whisper's code for Javanese is not the standard's. */
  static String nameOf(String code) {
    return Locale.of(code.equals("jw") ? "jv" : code).getDisplayLanguage(Locale.ENGLISH);
  }

  int languages() {
    return translate - start - 1;
  }

  String code(int language) {
    return LANGUAGES.get(language - start - 1);
  }

  /** Returns the token of a language, given its code, its tag or its name in English. */
  int language(String given) {
    String code = given.replaceFirst("[-_].*", "").toLowerCase(Locale.ROOT);
    List<String> known = LANGUAGES.subList(0, isMultilingual ? languages() : 1);
    return start
        + 1
        + IntStream.range(0, known.size())
            .filter(i -> known.get(i).equals(code) || nameOf(known.get(i)).equalsIgnoreCase(given))
            .findFirst()
            .orElseThrow(
                () ->
                    isMultilingual
                        ? Status.INVALID_ARGUMENT.error(
                            "The model does not know that language. Use one of %s.",
                            String.join(" ", known.stream().sorted().toList()))
                        : englishOnly());
  }

  static AdderException englishOnly() {
    return Status.INVALID_ARGUMENT.error(
        "The model knows only English. Use one whose name does not end in .en.");
  }

  int[] encode(String text) {
    return tokenizer.encode(Text.foreign(text), false);
  }

  /** Returns the bytes of those tokens that are text. */
  byte[] bytes(List<Integer> tokens) {
    var bytes = new ByteArrayOutputStream();
    tokens.stream()
        .filter(token -> token < end)
        .forEach(token -> bytes.writeBytes(tokenizer.bytes(token)));
    return bytes.toByteArray();
  }

  String text(List<Integer> tokens) {
    return new String(bytes(tokens), UTF_8);
  }

  private IntStream symbols() {
    return Stream.concat(
            spellings(SYMBOLS).filter(tokens -> tokens.length == 1),
            Stream.concat(spellings(NOTES), Stream.of(encode(" -"), encode(" '"))))
        .flatMapToInt(tokens -> IntStream.of(tokens).limit(1));
  }

  private Stream<int[]> spellings(String symbols) {
    return Stream.of(symbols.split(" ", -1))
        .flatMap(symbol -> Stream.of(encode(symbol), encode(" " + symbol)));
  }
}
