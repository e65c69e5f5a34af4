package dev.adder.speech;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.FileErrors;
import dev.adder.io.Parallel;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.ShortBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A recording that ffmpeg decodes, only a pipe's worth ahead of the reader. */
public final class SoundFile implements Sound {
  private static final int MOST_HOURS = 24;
  private static final long MOST_SAMPLES = 3600L * MOST_HOURS * RATE;
  private static final int MOST_LOST_SAMPLES = RATE;
  // None of these can name another file, as a playlist does.
  private static final String FORMATS =
      "wav,w64,aiff,caf,mp3,flac,ogg,aac,amr,mov,matroska,asf,avi,mpegts";
  private static final Pattern DURATION =
      Pattern.compile("\\[info] +Duration: (\\d{1,6}):(\\d\\d):(\\d\\d).*");

  private final Path file;
  private final String name;
  private final Consumer<String> notices;
  private final Process ffmpeg;
  private final CompletableFuture<String> firstError;
  private volatile long statedLength;
  private long done;
  private boolean ended;

  /** Starts to decode a file, which messages call by a name. */
  public SoundFile(Path file, String name, Consumer<String> notices) {
    this.file = file;
    this.name = name;
    this.notices = notices;
    try (var probe = Files.newInputStream(file)) {
      if (probe.read() < 0)
        throw Status.INVALID_ARGUMENT.error("%s is empty. Record or copy it again.", name);
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
    try {
      ffmpeg =
          new ProcessBuilder(
                  "ffmpeg",
                  "-nostdin",
                  "-hide_banner",
                  "-nostats",
                  "-loglevel",
                  "level+info",
                  "-threads",
                  "1",
                  "-protocol_whitelist",
                  "file",
                  "-format_whitelist",
                  FORMATS,
                  "-i",
                  "file:" + file.toAbsolutePath(),
                  "-vn",
                  "-sn",
                  "-dn",
                  "-ac",
                  "1",
                  "-ar",
                  String.valueOf(RATE),
                  "-f",
                  "s16le",
                  "-")
              .start();
    } catch (IOException e) {
      throw Status.UNSUPPORTED
          .error("Reading a recording needs ffmpeg. Install that, so that it is on the path.")
          .because(e);
    }
    firstError = Parallel.meanwhile(this::readLog);
  }

  @Override
  public int read(float[] into, int from, int count) {
    if (ended) return 0;
    ShortBuffer samples;
    try {
      samples =
          ByteBuffer.wrap(ffmpeg.getInputStream().readNBytes(2 * count))
              .order(ByteOrder.LITTLE_ENDIAN)
              .asShortBuffer();
    } catch (IOException e) {
      throw FileErrors.reading(file, e);
    }
    for (int i = 0; i < samples.limit(); i++) into[from + i] = samples.get(i) / 32768f;
    done += samples.limit();
    if (Math.max(done, statedLength) > MOST_SAMPLES)
      throw Status.INVALID_ARGUMENT.error(
          "%s is longer than %d hours, the limit. Cut it into parts.", name, MOST_HOURS);
    if (samples.limit() < count) finish();
    return samples.limit();
  }

  @Override
  public OptionalLong length() {
    return statedLength > 0 ? OptionalLong.of(statedLength) : OptionalLong.empty();
  }

  @Override
  public void close() {
    // It would not heed a polite signal while its pipe is full.
    ffmpeg.destroyForcibly().onExit().join();
  }

  private void finish() {
    ended = true;
    String error = Parallel.await(firstError);
    if (ffmpeg.onExit().join().exitValue() != 0 || done == 0 && !error.isEmpty())
      throw unreadable(error);
    // A recorder that is stopped leaves a broken frame, and so does a cut.
    if (!error.isEmpty() && done + MOST_LOST_SAMPLES < statedLength)
      throw Status.INVALID_ARGUMENT.error(
          "%s is damaged or cut short (%s): %,d of its %,d seconds can be read. Copy it again.",
          name, error, done / RATE, statedLength / RATE);
    if (!error.isEmpty())
      notices.accept(
          name + " is damaged in places (" + error + "), so some speech may be missing.");
  }

  private AdderException unreadable(String error) {
    return Status.INVALID_ARGUMENT.error(
        "%s holds no sound that can be read (%s). Give a WAV, MP3, FLAC, Ogg, M4A or WebM file.",
        name, error);
  }

  private String readLog() {
    String error = "";
    try {
      for (String line : (Iterable<String>) ffmpeg.errorReader(UTF_8).lines()::iterator) {
        Matcher time = DURATION.matcher(line);
        if (statedLength == 0 && time.matches())
          statedLength =
              RATE
                  * (3600 * Long.parseLong(time.group(1))
                      + 60 * Long.parseLong(time.group(2))
                      + Long.parseLong(time.group(3)));
        if (error.isEmpty() && line.matches("(\\[[^]]*] )*\\[(error|fatal)] .*"))
          error =
              line.replaceFirst(".*?\\[(error|fatal)] ", "")
                  .replace("file:" + file.toAbsolutePath(), "it")
                  .strip();
      }
    } catch (UncheckedIOException closed) {
      // The reader has left.
    }
    return error;
  }
}
