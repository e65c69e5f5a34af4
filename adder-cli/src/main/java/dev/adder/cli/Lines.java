package dev.adder.cli;

import dev.adder.Status;
import dev.adder.io.FileErrors;
import dev.adder.io.TextFile;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.stream.Stream;
import org.apache.commons.io.IOUtils;
import org.apache.commons.io.input.BoundedInputStream;
import org.jspecify.annotations.Nullable;

/**
 * The texts that a command works through: its arguments, or the lines of a file or a pipe. It shows
 * how far they are.
 */
final class Lines implements AutoCloseable {
  private final Reporter reporter = new Reporter();
  private final List<String> given;
  private final @Nullable Path file;
  private final String task;
  private final BoundedInputStream in;
  private final long size;
  private final boolean showsProgress;
  private long charactersRead;
  private long charactersDone;
  private long done;
  private final Deque<Integer> lengths = new ArrayDeque<>();

  /** Opens the file at once, so that a wrong name is refused before a model is loaded. */
  Lines(List<String> given, @Nullable Path named, String task, boolean showsProgress) {
    this.showsProgress = showsProgress && given.isEmpty();
    this.given = given;
    this.task = task;
    if (!given.isEmpty() && named != null)
      throw Status.INVALID_ARGUMENT.error("There are both texts and --file. Give only one.");
    if (given.isEmpty() && named == null && Console.inputIsTerminal())
      throw Status.INVALID_ARGUMENT.error(
          "There are no texts. Give some, or one a line in --file or a pipe.");
    file = named == null || Input.isStandard(named) ? null : named;
    try {
      in =
          BoundedInputStream.builder()
              .setInputStream(file == null ? System.in : Files.newInputStream(file))
              .get();
      size = file != null && Files.isRegularFile(file) ? Files.size(file) : 0;
    } catch (IOException e) {
      throw FileErrors.reading(Path.of(name()), e);
    }
  }

  List<Path> files() {
    return Stream.ofNullable(file).toList();
  }

  Stream<String> stream() {
    return (given.isEmpty() ? TextFile.lines(in, name()) : given.stream())
        .map(
            line -> {
              lengths.add(line.length() + 1);
              charactersRead += lengths.getLast();
              return line;
            });
  }

  /** Counts the oldest text as done. */
  void advance() {
    charactersDone += lengths.remove();
    done++;
    if (!showsProgress) return;
    if (size == 0) reporter.counting(task, done);
    else
      reporter.working(
          task,
          Math.min(size - 1, (long) ((double) in.getCount() * charactersDone / charactersRead)),
          size);
  }

  private String name() {
    return file == null ? "The standard input" : file.toString();
  }

  @Override
  public void close() {
    if (showsProgress && size > 0 && in.getCount() == size && lengths.isEmpty())
      reporter.working(task, size, size);
    reporter.end();
    IOUtils.closeQuietly(in);
  }
}
