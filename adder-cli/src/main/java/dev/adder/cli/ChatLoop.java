package dev.adder.cli;

import dev.adder.AdderException;
import dev.adder.Image;
import dev.adder.Status;
import dev.adder.chat.Answer;
import java.io.IOException;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Optional;
import org.jline.reader.EndOfFileException;
import org.jline.reader.LineReader;
import org.jline.reader.LineReaderBuilder;
import org.jline.reader.UserInterruptException;
import org.jline.terminal.Terminal;
import org.jline.terminal.TerminalBuilder;
import org.jspecify.annotations.Nullable;

/** A chat on the terminal, with line editing. Ctrl-C stops an answer and keeps the chat. */
final class ChatLoop {
  /** Who the user talks to. */
  interface Partner {
    /** Keeps a picture for the next message. */
    void attach(Image image);

    Answer answer(String message);

    void save();

    void clear();
  }

  private static final String HELP =
      "Ctrl-C stops an answer, /image FILE adds a picture, /clear starts again, and Ctrl-D, /bye or"
          + " /exit leaves.";

  private final Partner partner;
  private volatile @Nullable Answer current;

  ChatLoop(Partner partner) {
    this.partner = partner;
  }

  void run(String backend) {
    try (Terminal terminal = TerminalBuilder.builder().system(true).dumb(true).build()) {
      LineReader reader =
          LineReaderBuilder.builder()
              .terminal(terminal)
              .option(LineReader.Option.DISABLE_EVENT_EXPANSION, true)
              .build();
      terminal.handle(
          Terminal.Signal.INT, _ -> Optional.ofNullable(current).ifPresent(Answer::cancel));
      Console.note("Running on " + backend + ". " + HELP);
      for (String line = read(reader);
          !line.strip().matches("(?i)/(exit|bye|quit)");
          line = read(reader)) {
        if (line.strip().equalsIgnoreCase("/clear")) partner.clear();
        else if (line.strip().matches("(?i)/(help|\\?)")) Console.note(HELP);
        else if (line.strip().matches("(?i)/image\\s.*"))
          attach(line.strip().substring("/image".length()).strip());
        else if (!line.isBlank()) answer(line);
      }
    } catch (IOException e) {
      throw Status.DEVICE_ERROR
          .error(
              "The terminal cannot be used (%s). Give the prompt as an argument.", e.getMessage())
          .because(e);
    }
  }

  private static String read(LineReader reader) {
    try {
      return reader.readLine("> ");
    } catch (UserInterruptException discarded) {
      return "";
    } catch (EndOfFileException left) {
      return "/exit";
    }
  }

  // A terminal quotes a file that is dropped on it.
  private void attach(String file) {
    try {
      partner.attach(Image.of(Path.of(file.replaceFirst("^(['\"])(.*)\\1$", "$2"))));
      Console.note("It goes with your next message.");
    } catch (AdderException | InvalidPathException e) {
      Console.note(String.valueOf(e.getMessage()));
    }
  }

  private void answer(String message) {
    try {
      Answer answer = partner.answer(message);
      current = answer;
      try {
        answer.pieces().forEach(Console::print);
        Console.print("\n\n");
      } finally {
        partner.save();
      }
    } catch (AdderException e) {
      if (e.status() == Status.DEVICE_ERROR || e.status() == Status.CORRUPT_MODEL) throw e;
      Console.note(String.valueOf(e.getMessage()));
    }
  }
}
