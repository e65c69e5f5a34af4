package dev.adder.fuzz;

import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.chat.TextModel;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;

/** The files and the model that inputs are tried on. */
final class Scratch implements AutoCloseable {
  static final Settings SMALL =
      Fixtures.quiet().withDevice("cpu").withThreads(1).withMaxMemoryMb(2048).withContext(128);
  static final Sampling SHORT = Sampling.defaults().withMaxTokens(2).withSeed(1);

  private final Path folder;
  private final Path chatFile;
  private TextModel model;

  Scratch(Path folder) throws IOException {
    this.folder = folder;
    chatFile = GgufBuilder.chatModel().write(path("chat/chat.gguf"));
  }

  Path chatFile() {
    return chatFile;
  }

  TextModel model() {
    if (model == null) model = TextModel.load(chatFile.toString(), SMALL);
    return model;
  }

  Path path(String name) throws IOException {
    Files.createDirectories(folder.resolve(name).getParent());
    return folder.resolve(name);
  }

  /** Writes a file, and fills it up to a length with zeros. */
  Path write(String name, byte[] bytes, int length) throws IOException {
    Path path = path(name);
    // Windows cannot rewrite a file in place while it is mapped.
    Files.deleteIfExists(path);
    try (var file = new RandomAccessFile(path.toFile(), "rw")) {
      file.write(bytes);
      file.setLength(Math.max(length, bytes.length));
    }
    return path;
  }

  @Override
  public void close() {
    if (model != null) model.close();
  }
}
