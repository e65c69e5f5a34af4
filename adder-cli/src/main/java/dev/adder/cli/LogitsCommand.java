package dev.adder.cli;

import dev.adder.engine.Engine;
import dev.adder.engine.Sequence;
import dev.adder.format.Checkpoint;
import dev.adder.io.AtomicFile;
import dev.adder.io.FileErrors;
import dev.adder.io.Json;
import dev.adder.io.Npy;
import dev.adder.io.Outputs;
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

  @Mixin ForceOption force = new ForceOption();
  @Mixin ModelOptions options = new ModelOptions();
  @Mixin AdapterOption adapter = new AdapterOption();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    Checkpoint checkpoint = ModelOptions.checkpoint(model);
    try (Engine engine =
        new Engine(checkpoint, adapter.applyTo(options.settingsFor(checkpoint, ids.length)))) {
      Outputs.refuseInputs(output, engine.paths());
      force.check(output, Npy::startsWithMagic);
      int vocabulary = engine.program().vocabulary();
      ByteBuffer row = ByteBuffer.allocate(4 * vocabulary).order(ByteOrder.LITTLE_ENDIAN);
      AtomicFile.write(
          output,
          out -> {
            out.write(Npy.header(ids.length, vocabulary));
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
}
