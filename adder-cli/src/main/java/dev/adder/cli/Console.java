package dev.adder.cli;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.io.Json;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.nio.charset.Charset;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jline.terminal.impl.ffm.FfmTerminalProvider;
import org.jline.terminal.spi.SystemStream;

/**
 * The process's output: UTF-8, but for a terminal that is set to something else. A model's text
 * never steers a terminal.
 */
final class Console {
  /** Whether a person is at both the input and the output. */
  @SuppressWarnings("SystemConsoleNull")
  static final boolean INTERACTIVE = System.console() != null && System.console().isTerminal();

  static final boolean OUT_IS_TERMINAL = isTerminal("stdout");
  private static final PrintStream OUT = open(FileDescriptor.out, "stdout");
  private static final PrintStream ERR = open(FileDescriptor.err, "stderr");
  private static final Pattern CONTROLS = Pattern.compile("[\\p{Cc}&&[^\\n\\t]]");

  /** Ends the command quietly once nothing reads its output, as after {@code | head}. */
  static final class ClosedOutput extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private Console() {}

  private static boolean isTerminal(String stream) {
    return Boolean.parseBoolean(
        System.getProperty("adder." + stream + ".terminal", String.valueOf(INTERACTIVE)));
  }

  // Where the launcher has not said, a console tells only that both ends are terminals.
  static boolean inputIsTerminal() {
    String known = System.getProperty("adder.stdin.terminal");
    return known == null
        ? INTERACTIVE || new FfmTerminalProvider().isSystemStream(SystemStream.Input)
        : Boolean.parseBoolean(known);
  }

  // ASCII only means that nothing is set.
  private static PrintStream open(FileDescriptor file, String stream) {
    Charset own = Charset.forName(System.getProperty(stream + ".encoding", "UTF-8"), UTF_8);
    return new PrintStream(
        new FileOutputStream(file),
        true,
        isTerminal(stream) && !own.equals(US_ASCII) ? own : UTF_8);
  }

  static void print(String result) {
    OUT.print(OUT_IS_TERMINAL ? CONTROLS.matcher(result).replaceAll("") : result);
    if (OUT.checkError()) throw new ClosedOutput();
  }

  static void printJson(Object document) {
    print(Json.write(document) + "\n");
  }

  /** Prints rows with their columns lined up. */
  static void printTable(List<List<String>> rows) {
    int[] widths = new int[rows.stream().mapToInt(List::size).max().orElse(0)];
    for (List<String> row : rows)
      Arrays.setAll(widths, i -> Math.max(widths[i], row.get(i).length()));
    for (List<String> row : rows) {
      print(
          IntStream.range(0, widths.length)
                  .mapToObj(i -> row.get(i) + " ".repeat(widths[i] + 2 - row.get(i).length()))
                  .collect(Collectors.joining())
                  .stripTrailing()
              + "\n");
    }
  }

  static void note(String line) {
    ERR.println(CONTROLS.matcher(line).replaceAll(""));
  }

  /** Writes over the terminal's current line. */
  static void redraw(String line) {
    ERR.print("\r" + CONTROLS.matcher(line).replaceAll("") + "\033[K");
  }

  @SuppressWarnings("AnnotateFormatMethod")
  static String format(String format, Object... arguments) {
    return String.format(Locale.ROOT, format, arguments);
  }

  /** Lists counts as in "3 F32, 2 Q8_0". */
  static String counts(Map<?, ?> counts) {
    return counts.entrySet().stream()
        .map(count -> count.getValue() + " " + count.getKey())
        .collect(Collectors.joining(", "));
  }
}
