package dev.adder.cli;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.chat.TextModel;
import dev.adder.io.AtomicFile;
import dev.adder.io.Json;
import dev.adder.io.Npy;
import dev.adder.io.Outputs;
import java.io.BufferedOutputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.Channels;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "embed",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Turn texts into vectors of unit length, one a line.")
final class EmbedCommand implements Runnable {
  @Parameters(index = "0", paramLabel = "MODEL", description = ModelOptions.MODEL)
  String model = "";

  @Parameters(
      index = "1..*",
      paramLabel = "TEXT",
      description = "Default: each line of the standard input.")
  List<String> texts = new ArrayList<>();

  @Option(
      names = {"-f", "--file"},
      paramLabel = "FILE",
      description = "Embed each line of a file.")
  @Nullable Path file;

  @Option(
      names = "--as",
      paramLabel = "query|document",
      description = "Start each text with the model's own prompt for that.")
  EmbeddingOptions.@Nullable InputType type;

  @Option(
      names = "--dimensions",
      paramLabel = "N",
      description = "Keep only the first N values of each vector.")
  @Nullable Integer dimensions;

  @Option(
      names = "--truncate",
      description = "Read only the start of a long text, as sentence-transformers does.")
  boolean truncate;

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FILE",
      description = "Write the vectors as a NumPy .npy file.")
  @Nullable Path output;

  @Mixin ForceOption force = new ForceOption();
  @Mixin ModelOptions options = new ModelOptions();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    EmbeddingOptions wanted = EmbeddingOptions.defaults().withTruncate(truncate);
    if (type != null) wanted = wanted.withInputType(type);
    if (dimensions != null) wanted = wanted.withDimensions(dimensions);
    // A bar would run into vectors on the same screen.
    try (var lines =
        new Lines(texts, file, "embedding", output != null || !Console.OUT_IS_TERMINAL)) {
      if (output != null) {
        Outputs.refuseInputs(output, lines.files());
        force.check(output, Npy::startsWithMagic);
      }
      try (TextModel loaded = TextModel.open(model, options.settings())) {
        if (output != null) Outputs.refuseInputs(output, loaded.engine().paths());
        int width = loaded.embedder().width(wanted);
        try (Stream<Embedding> all = loaded.embedAll(lines.stream(), wanted)) {
          Iterator<float[]> vectors =
              all.map(
                      each -> {
                        lines.advance();
                        return each.vector();
                      })
                  .iterator();
          if (output != null) write(vectors, width, output);
          else print(vectors);
        }
      }
    }
  }

  private void print(Iterator<float[]> vectors) {
    String before = "{\"embeddings\":[";
    if (json.wanted && !vectors.hasNext()) Console.print(before);
    for (; vectors.hasNext(); before = ",") {
      String array = Json.write(vectors.next());
      Console.print(json.wanted ? before + array : array + "\n");
    }
    if (json.wanted) Console.print("]}\n");
  }

  private void write(Iterator<float[]> vectors, int width, Path path) {
    var rows = new AtomicInteger();
    AtomicFile.draft(
        path,
        (channel, _) -> {
          var out = new BufferedOutputStream(Channels.newOutputStream(channel));
          out.write(Npy.header(0, width));
          ByteBuffer row = ByteBuffer.allocate(4 * width).order(ByteOrder.LITTLE_ENDIAN);
          for (; vectors.hasNext(); rows.incrementAndGet()) {
            row.asFloatBuffer().put(vectors.next());
            out.write(row.array());
          }
          out.flush();
          channel.position(0);
          out.write(Npy.header(rows.get(), width));
          out.flush();
        });
    if (json.wanted)
      Console.printJson(Json.object("path", path, "rows", rows.get(), "dimensions", width));
  }
}
