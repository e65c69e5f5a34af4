package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.Listener;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import dev.adder.chat.SpeechModel;
import dev.adder.io.Json;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** OpenAI's /v1/audio/transcriptions and /v1/audio/translations. */
final class Transcriptions {
  private static final String PLAIN = "text/plain; charset=utf-8";

  private Transcriptions() {}

  static void answer(Work work, boolean translates) {
    Fields body = work.body;
    body.refuse("include", "known_speaker_names", "known_speaker_references");
    String format = body.text("response_format", "json");
    if (!Set.of("json", "verbose_json", "text", "srt", "vtt").contains(format))
      throw body.unsupportedValue("response_format");
    List<String> times = body.texts("timestamp_granularities");
    if (!Set.of("word", "segment").containsAll(times))
      throw body.unsupportedValue("timestamp_granularities");
    boolean words = times.contains("word");
    if (words && !format.equals("verbose_json"))
      throw body.wrong("response_format", "must be verbose_json for the times of words");
    boolean streams = body.flag("stream", false);
    if (streams && !format.matches("json|text"))
      throw body.wrong("response_format", "must be json or text for a stream");
    var options =
        TranscriptionOptions.defaults()
            .withTranslate(translates)
            .withLanguage(body.text("language", ""))
            .withPrompt(body.text("prompt", ""))
            .withWords(words)
            .withTemperature(body.has("temperature") ? body.number("temperature", 0, 1) : 0);
    Transcript transcript = transcribe(work, options, streams);
    Exchange exchange = work.exchange;
    if (streams)
      exchange.event("", Json.object("type", "transcript.text.done", "text", transcript.text()));
    else
      switch (format) {
        case "text" -> exchange.send(200, PLAIN, (transcript.text() + "\n").getBytes(UTF_8));
        case "srt" -> exchange.send(200, PLAIN, transcript.srt().getBytes(UTF_8));
        case "vtt" ->
            exchange.send(200, "text/vtt; charset=utf-8", transcript.vtt().getBytes(UTF_8));
        case "verbose_json" -> exchange.send(200, verbose(transcript, options));
        default ->
            exchange.send(200, Json.object("text", transcript.text(), "usage", usage(transcript)));
      }
  }

  private static Transcript transcribe(Work work, TranscriptionOptions options, boolean streams) {
    var isFirst = new AtomicBoolean(true);
    var listener =
        new Listener() {
          @Override
          public void notice(String message) {
            work.remarks.tell(message);
          }
        };
    return work.speech()
        .transcribe(
            work.upload(),
            "The file",
            options,
            listener,
            work.caller(),
            segment -> {
              if (!streams) return;
              work.exchange.event(
                  "",
                  Json.object(
                      "type",
                      "transcript.text.delta",
                      "delta",
                      isFirst.getAndSet(false) ? segment.text().stripLeading() : segment.text()));
              work.exchange.flush();
            });
  }

  private static Object verbose(Transcript transcript, TranscriptionOptions options) {
    List<Transcript.Segment> segments = transcript.segments();
    Map<String, @Nullable Object> whole =
        Json.object(
            "task",
            options.translate() ? "translate" : "transcribe",
            "language",
            SpeechModel.languageName(options.translate() ? "en" : transcript.language())
                .toLowerCase(Locale.ROOT),
            "duration",
            seconds(transcript.duration()),
            "text",
            transcript.text(),
            "segments",
            IntStream.range(0, segments.size())
                .mapToObj(id -> described(id, segments.get(id)))
                .toList(),
            "usage",
            usage(transcript));
    if (options.words())
      whole.put(
          "words",
          segments.stream()
              .flatMap(segment -> segment.words().stream())
              .map(
                  word ->
                      Json.object(
                          "word",
                          word.text(),
                          "start",
                          seconds(word.start()),
                          "end",
                          seconds(word.end())))
              .toList());
    return whole;
  }

  private static Object described(int id, Transcript.Segment segment) {
    return Json.object(
        "id",
        id,
        "seek",
        segment.start().toMillis() / 10,
        "start",
        seconds(segment.start()),
        "end",
        seconds(segment.end()),
        "text",
        segment.text(),
        "tokens",
        segment.tokens(),
        "temperature",
        segment.temperature(),
        "avg_logprob",
        segment.logProbability(),
        "compression_ratio",
        segment.compressionRatio(),
        "no_speech_prob",
        segment.noSpeechProbability());
  }

  private static Object usage(Transcript transcript) {
    return Json.object(
        "type", "duration", "seconds", Math.ceilDiv(transcript.duration().toMillis(), 1000));
  }

  private static double seconds(Duration time) {
    return time.toMillis() / 1e3;
  }
}
