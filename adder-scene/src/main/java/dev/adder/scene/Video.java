package dev.adder.scene;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.image.Photo;
import dev.adder.io.FileErrors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Takes two frames a second from a video, with ffmpeg. */
final class Video {
  private Video() {}

  static List<Photo> frames(Path video) {
    try {
      Path folder = Files.createTempDirectory("adder-frames-");
      try {
        extract(video, folder);
        String stem = String.valueOf(video.getFileName()).replaceFirst("\\.[^.]*$", "");
        var frames = new ArrayList<Photo>();
        for (Path file : files(folder)) {
          byte[] bytes = Files.readAllBytes(file);
          frames.add(Photo.of(stem + "-" + file.getFileName(), () -> bytes));
        }
        if (frames.isEmpty()) throw unreadable(video, "it has no frames");
        return frames;
      } finally {
        for (Path file : files(folder)) Files.delete(file);
        Files.delete(folder);
      }
    } catch (IOException e) {
      throw FileErrors.reading(video, e);
    }
  }

  private static List<Path> files(Path folder) throws IOException {
    try (Stream<Path> files = Files.list(folder)) {
      return files.sorted().toList();
    }
  }

  // The lists of formats and protocols keep a playlist in disguise from opening anything else.
  private static void extract(Path video, Path folder) throws IOException {
    Process ffmpeg;
    try {
      ffmpeg =
          new ProcessBuilder(
                  "ffmpeg",
                  "-nostdin",
                  "-loglevel",
                  "error",
                  "-protocol_whitelist",
                  "file",
                  "-format_whitelist",
                  "mov,matroska,avi,mpegts,gif",
                  "-i",
                  "file:" + video.toAbsolutePath(),
                  "-an",
                  "-vf",
                  "fps=2:eof_action=pass",
                  "-frames:v",
                  String.valueOf(Inputs.MOST_VIEWS + 1),
                  "-pix_fmt",
                  "yuvj420p",
                  "-q:v",
                  "2",
                  "%04d.jpg")
              .directory(folder.toFile())
              .redirectErrorStream(true)
              .start();
    } catch (IOException e) {
      throw Status.UNSUPPORTED
          .error("%s is a video, which needs ffmpeg. Install that, or give photos.", video)
          .because(e);
    }
    try {
      String last = ffmpeg.inputReader(UTF_8).lines().reduce("", (_, line) -> line);
      if (ffmpeg.onExit().join().exitValue() != 0)
        throw unreadable(video, last.replaceFirst(".*: ", ""));
    } finally {
      ffmpeg.destroy();
    }
  }

  private static AdderException unreadable(Path video, String reason) {
    return Status.INVALID_ARGUMENT.error(
        "ffmpeg cannot read %s (%s). Copy it again, or give photos.", video, reason);
  }
}
