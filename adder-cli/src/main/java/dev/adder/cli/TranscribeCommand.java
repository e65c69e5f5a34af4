package dev.adder.cli;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import dev.adder.chat.Caller;
import dev.adder.chat.SpeechModel;
import dev.adder.io.AtomicFile;
import dev.adder.io.Json;
import dev.adder.io.Outputs;
import dev.adder.io.Spool;
import dev.adder.speech.Subtitles;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import java.util.stream.Collectors;
import java.util.stream.Gatherers;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "transcribe",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Turn speech into text or subtitles, with Whisper.")
final class TranscribeCommand implements Runnable {
  enum Format {
    TEXT,
    SRT,
    VTT
  }

  @Parameters(
      index = "0",
      paramLabel = "MODEL",
      description = "A folder, a hub name such as openai/whisper-small, or a file of whisper.cpp.")
  String model = "";

  @Parameters(
      index = "1..*",
      arity = "1..*",
      paramLabel = "AUDIO",
      description = "WAV, MP3, FLAC, Ogg, M4A, WebM or a video; - is the standard input.")
  List<Path> files = new ArrayList<>();

  @Option(
      names = "--language",
      paramLabel = "NAME",
      description = "What is spoken, as in de or German. Default: detect it.")
  String language = "";

  @Option(names = "--translate", description = "Write English, whatever is spoken.")
  boolean translate;

  @Option(
      names = "--prompt",
      paramLabel = "TEXT",
      description = "Names and spellings for the model to follow.")
  String prompt = "";

  @Option(
      names = "--format",
      paramLabel = "text|srt|vtt",
      description = "Default: text, a segment a line.")
  Format format = Format.TEXT;

  @Option(names = "--words", description = "With --json, give each word's time too.")
  boolean words;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FOLDER",
      description = "Write a file there for each recording, named after it.")
  @Nullable Path folder;

  @Option(names = "--force", description = "Replace files that are in the way.")
  boolean force;

  @Mixin DeviceOptions device = new DeviceOptions();
  @Mixin JsonOption json = new JsonOption();

  private final Reporter reporter = new Reporter();

  @Override
  public void run() {
    check();
    try (SpeechModel loaded = SpeechModel.load(model, device.settings())) {
      if (files.size() == 1 && folder == null && !json.wanted) stream(loaded, files.getFirst());
      else batch(loaded);
    } finally {
      reporter.end();
    }
  }

  private void check() {
    if (words && !json.wanted)
      throw Status.INVALID_ARGUMENT.error(
          "Only --json has room for words' times. Add it, or leave out --words.");
    if (json.wanted && format != Format.TEXT)
      throw Status.INVALID_ARGUMENT.error(
          "--json and --format contradict each other. Leave one out.");
    if (files.size() > 1 && format != Format.TEXT && folder == null)
      throw Status.INVALID_ARGUMENT.error(
          "Each recording's subtitles need a file of their own. Add -o FOLDER.");
    if (folder != null && Files.exists(folder) && !Files.isDirectory(folder))
      throw Status.INVALID_ARGUMENT.error("%s is a file. Give -o a folder.", folder);
    var taken = new HashSet<String>();
    for (Path file : files) {
      if (!isInput(file) && !Files.exists(file))
        throw Status.NOT_FOUND.error("%s does not exist. Check the path.", file);
      if (folder == null) continue;
      Path output = outputOf(file, folder);
      if (!taken.add(output.toString().toLowerCase(Locale.ROOT)))
        throw Status.INVALID_ARGUMENT.error(
            "Two recordings would both be written to %s. Rename one.", output);
      Outputs.refuseInputs(output, files);
      if (!force && Files.exists(output))
        throw Status.INVALID_ARGUMENT.error("%s is in the way. Add --force to replace it.", output);
    }
  }

  private void stream(SpeechModel loaded, Path file) {
    var count = new AtomicInteger();
    // A bar would run into text on the same screen.
    transcribe(
        loaded,
        file,
        !Console.OUT_IS_TERMINAL,
        segment -> Console.print(rendered(count.incrementAndGet(), segment)));
    if (count.get() == 0) Console.print(header());
  }

  // One bad file stops no other.
  private void batch(SpeechModel loaded) {
    var results = new ArrayList<Object>();
    var failures = new ArrayList<AdderException>();
    var done = new AtomicInteger();
    files.stream()
        .gather(Gatherers.mapConcurrent(2 * loaded.places(), file -> attempt(loaded, file)))
        .forEachOrdered(
            outcome -> {
              Path file = files.get(done.getAndIncrement());
              if (outcome instanceof Transcript transcript) deliver(file, transcript, results);
              else if (files.size() == 1) throw (AdderException) outcome;
              else {
                failures.add((AdderException) outcome);
                Console.note(String.valueOf(failures.getLast().getMessage()));
              }
              if (files.size() > 1 && (folder != null || json.wanted || !Console.OUT_IS_TERMINAL))
                reporter.working("transcribing", done.get(), files.size());
            });
    if (json.wanted)
      Console.printJson(files.size() == 1 ? results.getFirst() : Map.of("transcripts", results));
    if (!failures.isEmpty())
      throw failures
          .getFirst()
          .status()
          .error(
              "%,d of %,d recordings could not be transcribed; see above.",
              failures.size(), files.size());
  }

  private Object attempt(SpeechModel loaded, Path file) {
    try {
      return transcribe(loaded, file, files.size() == 1, _ -> {});
    } catch (AdderException e) {
      return e;
    }
  }

  private void deliver(Path file, Transcript transcript, List<Object> results) {
    Map<String, @Nullable Object> document = document(file, transcript);
    String text =
        switch (format) {
          case TEXT ->
              json.wanted
                  ? Json.write(document) + "\n"
                  : transcript.segments().stream()
                      .map(each -> rendered(0, each))
                      .collect(Collectors.joining());
          case SRT -> transcript.srt();
          case VTT -> transcript.vtt();
        };
    if (json.wanted) results.add(document);
    if (folder != null) write(outputOf(file, folder), text);
    else if (!json.wanted) Console.print("==> " + file + " <==\n" + text + "\n");
  }

  private Transcript transcribe(
      SpeechModel loaded, Path file, boolean showsProgress, Consumer<Transcript.Segment> reader) {
    var options =
        TranscriptionOptions.defaults()
            .withLanguage(language)
            .withTranslate(translate)
            .withPrompt(prompt)
            .withWords(words);
    Listener listener =
        showsProgress
            ? reporter
            : new Listener() {
              @Override
              public void notice(String message) {
                reporter.notice(message);
              }
            };
    String name = isInput(file) ? "The standard input" : file.toString();
    try (Spool spool = isInput(file) ? Spool.of(System.in) : Spool.of(file)) {
      Transcript transcript =
          loaded.transcribe(spool.path(), name, options, listener, Caller.READER, reader);
      if (transcript.segments().isEmpty())
        reporter.notice(name + " has no speech that the model can hear.");
      return transcript;
    }
  }

  private String header() {
    return format == Format.VTT ? Subtitles.VTT.header() : "";
  }

  private String rendered(int number, Transcript.Segment segment) {
    return format == Format.TEXT
        ? segment.text().strip() + "\n"
        : (number == 1 ? header() : "") + Subtitles.valueOf(format.name()).cue(number, segment);
  }

  private Map<String, @Nullable Object> document(Path file, Transcript transcript) {
    List<?> segments =
        transcript.segments().stream()
            .map(
                segment -> {
                  Map<String, @Nullable Object> entry =
                      timed(segment.start(), segment.end(), segment.text().strip());
                  if (words)
                    entry.put(
                        "words",
                        segment.words().stream()
                            .map(word -> timed(word.start(), word.end(), word.text()))
                            .toList());
                  return entry;
                })
            .toList();
    return Json.object(
        "path",
        file,
        "text",
        transcript.text(),
        "language",
        transcript.language(),
        "duration",
        transcript.duration().toMillis() / 1e3,
        "segments",
        segments);
  }

  private static Map<String, @Nullable Object> timed(Duration start, Duration end, String text) {
    return Json.object("start", start.toMillis() / 1e3, "end", end.toMillis() / 1e3, "text", text);
  }

  private Path outputOf(Path file, Path into) {
    String stem =
        isInput(file)
            ? "transcript"
            : String.valueOf(file.getFileName()).replaceFirst("(?<=.)\\.[^.]*$", "");
    return into.resolve(
        stem
            + (json.wanted
                ? ".json"
                : format == Format.TEXT ? ".txt" : "." + format.name().toLowerCase(Locale.ROOT)));
  }

  private static void write(Path file, String text) {
    boolean _ = file.toAbsolutePath().toFile().getParentFile().mkdirs();
    AtomicFile.write(file, out -> out.write(text.getBytes(StandardCharsets.UTF_8)));
  }

  private static boolean isInput(Path file) {
    return file.toString().equals("-");
  }
}
