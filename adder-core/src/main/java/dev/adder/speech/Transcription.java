package dev.adder.speech;

import dev.adder.Listener;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/**
 * Goes through one recording, on its caller's thread. Each window starts where the last whole
 * segment ended, and is shown the text so far.
 */
final class Transcription {
  private static final int SAMPLES_A_ROW = 2 * Spectrogram.HOP;
  private static final int ROWS_OF_EDGE = 25;
  private static final double WARMER = 0.2;
  // Text that took a warmer try is no guide for what follows.
  private static final double WARMEST_TRUSTED = 0.5;

  /** A segment's tokens, and its rows of the window. */
  private record Span(List<Integer> tokens, int start, int end) {}

  private final Recogniser model;
  private final WhisperTokens names;
  private final TranscriptionOptions options;
  private final Listener listener;
  private final BooleanSupplier isGone;
  private final List<Transcript.Segment> segments = new ArrayList<>();
  private final List<Integer> earlier = new ArrayList<>();
  private final float[] window;
  private long offset;
  // How many of the window's samples the model hears.
  private int count;
  private int language;

  Transcription(
      Recogniser model, TranscriptionOptions options, Listener listener, BooleanSupplier isGone) {
    this.model = model;
    this.options = options;
    this.listener = listener;
    this.isGone = isGone;
    names = model.names;
    window = new float[SAMPLES_A_ROW * model.network.rows];
    if (options.translate() && !names.isMultilingual) throw WhisperTokens.englishOnly();
    language =
        options.language().map(names::language).orElse(names.isMultilingual ? -1 : names.start + 1);
    if (!options.prompt().isBlank())
      IntStream.of(names.encode(" " + options.prompt().strip())).forEach(earlier::add);
    if (earlier.size() > mostEarlier())
      listener.notice(
          String.format(
              Locale.ROOT,
              "The prompt has %,d tokens, and the model reads the last %d.",
              earlier.size(),
              mostEarlier()));
  }

  Transcript run(Sound sound, Consumer<Transcript.Segment> reader) {
    for (int held = sound.read(window, 0, window.length);
        held > 0;
        held += sound.read(window, held, window.length - held)) {
      if (isGone.getAsBoolean()) throw Batcher.givenUp();
      if (sound.length().isPresent())
        listener.working(
            "transcribing", offset, Math.max(sound.length().getAsLong(), offset + held));
      int told = segments.size();
      var silence = new Silence(window, held);
      int silent = silence.leading();
      count = silence.untilPause();
      int used = silent > 0 ? silent : Math.min(count, listen());
      segments.subList(told, segments.size()).forEach(reader);
      offset += used;
      held -= used;
      System.arraycopy(window, used, window, 0, held);
    }
    if (offset > 0 && sound.length().isPresent()) listener.working("transcribing", offset, offset);
    return new Spoken(language < 0 ? "" : names.code(language), time(0), List.copyOf(segments));
  }

  // Returns how many of the window's samples are done with.
  private int listen() {
    float[] padded = Arrays.copyOf(Arrays.copyOf(window, count), window.length);
    try (Batcher.Hearing hearing =
        model.batcher.hear(model.spectrogram.of(padded, count), options.words(), isGone)) {
      int heard = language >= 0 ? language : hearing.read(new LanguageDetection(names)).language();
      List<Integer> task =
          names.isMultilingual
              ? List.of(
                  names.start, heard, options.translate() ? names.translate : names.transcribe)
              : List.of(names.start);
      Decoding result = decode(hearing, task);
      if (result.heardNoSpeech()) return count;
      List<Span> spans = spans(result.drawn());
      List<Span> spoken =
          spans.stream().filter(span -> !names.text(span.tokens).isBlank()).toList();
      if (!spoken.isEmpty()) {
        language = heard;
        add(spoken, result, options.words() ? align(hearing, task, spoken) : new int[0]);
      }
      if (result.temperature > WARMEST_TRUSTED || result.isUnlikelyOrLoops()) earlier.clear();
      boolean wasCut =
          spans.stream().mapToInt(span -> span.tokens.size()).sum() < result.drawn().size();
      return wasCut ? SAMPLES_A_ROW * spans.getLast().end : count;
    }
  }

  private Decoding decode(Batcher.Hearing hearing, List<Integer> task) {
    earlier.subList(0, Math.max(0, earlier.size() - mostEarlier())).clear();
    var prompt = new ArrayList<>(earlier);
    if (!prompt.isEmpty()) prompt.addFirst(names.previous);
    prompt.addAll(task);
    var failed = new ArrayList<Decoding>();
    for (int tries = 0; ; tries++) {
      double temperature =
          Math.min(1, Math.round(1000 * (options.temperature() + WARMER * tries)) / 1000.0);
      Decoding result =
          hearing.read(
              new Decoding(
                  prompt, names, model.network.textPositions, temperature, offset + tries));
      if (!result.isUnlikelyOrLoops()) return result;
      // After text that ends in a made-up way, Whisper can take clear speech for none.
      if (!earlier.isEmpty() && result.doubtsSpeech()) {
        earlier.clear();
        return decode(hearing, task);
      }
      if (result.heardNoSpeech()) return result;
      failed.add(result);
      // The last try is the hottest, and mostly the worst.
      if (temperature == 1) return Collections.max(failed, Decoding.BY_MERIT);
    }
  }

  // Text with no closing timestamp was cut by the window's end, and is left to the next, unless it
  // is all there is.
  private List<Span> spans(List<Integer> tokens) {
    var spans = new ArrayList<Span>();
    int first = names.firstTimestamp;
    for (int from = 0, to = 1; to < tokens.size(); to++) {
      if (tokens.get(to) < first || tokens.get(to - 1) >= first) continue;
      spans.add(
          new Span(
              List.copyOf(tokens.subList(from, to + 1)),
              tokens.get(from) - first,
              tokens.get(to) - first));
      from = to + 1;
    }
    // Whisper may also close a segment at the very end, and make up the rest of its sentence.
    if (count == window.length
        && spans.size() > 1
        && spans.getLast().end > model.network.rows - ROWS_OF_EDGE) spans.removeLast();
    return spans.isEmpty() ? List.of(new Span(List.copyOf(tokens), 0, model.network.rows)) : spans;
  }

  private int[] align(Batcher.Hearing hearing, List<Integer> task, List<Span> spans) {
    List<Integer> text = spans.stream().flatMap(span -> textOf(span).stream()).toList();
    return hearing
        .read(new Alignment(task, text, names))
        .starts(hearing.keys(), model.network.heads.scale(), count / SAMPLES_A_ROW);
  }

  private void add(List<Span> spans, Decoding result, int[] starts) {
    int done = 0;
    for (Span span : spans) {
      List<Integer> text = textOf(span);
      int before = done;
      List<Transcript.Word> words =
          starts.length == 0
              ? List.of()
              : Words.of(
                  text,
                  token -> time(Math.clamp(starts[before + token], span.start, span.end)),
                  names,
                  options.translate() ? "en" : names.code(language));
      segments.add(
          new Spoken.Part(
              time(span.start),
              time(span.end),
              names.text(text),
              words,
              span.tokens,
              result.temperature,
              result.logProbability(),
              result.compressionRatio(),
              result.noSpeechProbability()));
      earlier.addAll(span.tokens);
      done += text.size();
    }
  }

  private List<Integer> textOf(Span span) {
    return span.tokens.stream().filter(token -> token < names.end).toList();
  }

  private int mostEarlier() {
    return model.network.textPositions / 2 - 1;
  }

  private Duration time(int row) {
    return Duration.ofMillis(1000 * (offset + Math.min(count, SAMPLES_A_ROW * row)) / Sound.RATE);
  }
}
