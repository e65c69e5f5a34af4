package dev.adder.chat;

import dev.adder.Settings;
import dev.adder.engine.Engine;
import dev.adder.engine.Sight;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.Config;
import dev.adder.model.EncoderSettings;
import dev.adder.model.Whisper;
import dev.adder.program.Program;
import dev.adder.text.TextProfile;
import java.io.File;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;

/**
 * What a model's headers say of it.
 *
 * @param type the format of most of its weights
 * @param template its chat template, or ""
 */
public record ModelCard(
    TextModel.Use use,
    String architecture,
    boolean isGguf,
    String type,
    long parameters,
    long bytes,
    int context,
    int width,
    String template,
    boolean sees,
    Instant modified) {
  /** Reads the headers, or throws if Adder cannot run the model. */
  static ModelCard of(Path path, Settings settings) {
    try (Checkpoint checkpoint = Checkpoint.open(path);
        Sight sight = new Sight(checkpoint, settings)) {
      boolean hears = Whisper.isOf(checkpoint);
      Program program =
          hears
              ? new Whisper(checkpoint).decoder()
              : Architecture.programOf(checkpoint, matrix -> matrix);

      List<File> files = checkpoint.files().stream().map(file -> file.path().toFile()).toList();
      return new ModelCard(
          program
              .readout()
              .map(it -> it.scores() ? TextModel.Use.RERANKING : TextModel.Use.EMBEDDINGS)
              .orElse(hears ? TextModel.Use.SPEECH : TextModel.Use.TEXT),
          new Config(checkpoint).architecture(),
          checkpoint.kind() == Checkpoint.Kind.GGUF,
          program.mainFormat(),
          checkpoint.parameters(),
          files.stream().mapToLong(File::length).sum(),
          hears
              ? new Whisper(checkpoint).textPositions()
              : program.givesLogits()
                  ? program.maxPositions()
                  : EncoderSettings.of(checkpoint).window(program),
          program
              .readout()
              .map(it -> it.width(program.outputRows().getFirst().width()))
              .orElse(program.hiddenSize()),
          TextProfile.templateOf(Engine.textFiles(checkpoint, settings)),
          sight.sees(),
          Instant.ofEpochMilli(files.stream().mapToLong(File::lastModified).max().orElse(0)));
    }
  }

  public boolean chats() {
    return use == TextModel.Use.TEXT && !template.isEmpty();
  }

  public boolean reasons() {
    return chats() && template.contains(ThoughtSyntax.of(template).opening);
  }
}
