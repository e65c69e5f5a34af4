package dev.adder.cli;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.adder.engine.Engine;
import dev.adder.engine.Sequence;
import dev.adder.io.AtomicFile;
import dev.adder.io.FileErrors;
import dev.adder.io.Json;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.List;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "logits",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Write the FP32 logits of every position as a NumPy array.")
final class LogitsCommand implements Runnable {
  @Parameters(paramLabel = "MODEL", description = ModelOptions.MODEL)
  String model = "";

  @Option(
      names = "--ids",
      required = true,
      split = "\\s*,\\s*",
      splitSynopsisLabel = ",",
      paramLabel = "ID",
      description = "The tokens, as in 1,2,3.")
  int[] ids = {};

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "FILE.npy",
      description = "Where to write; the shape is [positions, vocabulary].")
  Path output = Path.of("");

  @Mixin ModelOptions options = new ModelOptions();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    try (Engine engine = options.engine(ModelOptions.checkpoint(model), ids.length)) {
      int vocabulary = engine.program().vocabulary();
      ByteBuffer row = ByteBuffer.allocate(4 * vocabulary).order(ByteOrder.LITTLE_ENDIAN);
      AtomicFile.write(
          output,
          out -> {
            out.write(header(ids.length, vocabulary));
            engine.evaluate(
                new Sequence(),
                ids,
                ids.length,
                0,
                () -> false,
                logits -> {
                  row.asFloatBuffer().put(logits);
                  try {
                    out.write(row.array());
                  } catch (IOException e) {
                    throw FileErrors.writing(output, e);
                  }
                });
          });
      if (json.wanted)
        Console.printJson(
            Json.object(
                "path",
                output,
                "shape",
                List.of(ids.length, vocabulary),
                "backend",
                engine.load()));
    }
  }

  // Version 1 of the .npy format, padded so that the data starts at byte 128.
  private static byte[] header(int rows, int columns) {
    String description =
        "{'descr': '<f4', 'fortran_order': False, 'shape': (" + rows + ", " + columns + "), }";
    return Console.format("\u0093NUMPY\1\0%c\0%-117s\n", 118, description).getBytes(ISO_8859_1);
  }
}
