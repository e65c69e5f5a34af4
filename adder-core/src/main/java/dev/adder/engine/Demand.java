package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.format.Checkpoint;
import dev.adder.model.Whisper;
import dev.adder.program.Program;
import dev.adder.quantise.Precision;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongSupplier;

/**
 * What a model would take of the device that its settings prefer, with room for a long
 * conversation.
 *
 * @param device gives the bytes that a load may take there now
 */
public record Demand(long bytes, LongSupplier device) {
  private static final int USUAL_CONTEXT = 8192;

  /** Returns the context that a program should have room for, beside others. */
  static int context(Program program, Settings settings) {
    return Math.min(program.maxPositions(), settings.context().orElse(USUAL_CONTEXT));
  }

  public static Demand of(Path model, Settings settings) {
    Settings silent = Silence.of(settings);
    List<Backends.Target> targets = Backends.choose(silent);
    try (Checkpoint checkpoint = Checkpoint.open(model)) {
      boolean hears = Whisper.isOf(checkpoint);
      List<Program> programs =
          hears
              ? new Whisper(checkpoint).programs()
              : List.of(new Precision(silent).programOf(checkpoint));

      long bytes =
          programs.stream()
              .mapToLong(
                  program ->
                      targets
                          .getLast()
                          .backend()
                          .footprint(program, silent)
                          .bytes(hears ? program.maxPositions() : context(program, settings)))
              .sum();
      try (var sight = new Sight(checkpoint, silent)) {
        if (sight.sees())
          bytes += sight.tower().programs().stream().mapToLong(Program::weightBytes).sum();
      }
      return new Demand(bytes, () -> Backends.budget(targets, silent).room());
    }
  }
}
