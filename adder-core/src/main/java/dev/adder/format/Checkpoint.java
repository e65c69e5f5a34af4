package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.FileErrors;
import dev.adder.io.Metadata;
import dev.adder.tensor.Tensor;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A model's tensors and configuration, mapped until it is closed.
 *
 * @param path the model's file, or its folder
 * @param unreadable the type of each tensor that Adder has no format for
 */
public record Checkpoint(
    Path path,
    Kind kind,
    Metadata metadata,
    Map<String, Tensor> tensors,
    Map<String, String> unreadable,
    Arena mapping)
    implements AutoCloseable {
  /** The kind of file. GGUF has names and keys of its own; the others use those of transformers. */
  public enum Kind {
    GGUF,
    SAFETENSORS,
    VIPER
  }

  /** Opens a model file or a Hugging Face folder. */
  public static Checkpoint open(Path path) {
    Arena mapping = Arena.ofShared();
    try {
      return read(path, mapping);
    } catch (RuntimeException e) {
      mapping.close();
      throw e;
    }
  }

  private static Checkpoint read(Path path, Arena mapping) {
    if (Files.isDirectory(path)) return readFolder(path, mapping);
    ByteReader file = ByteReader.map(path, mapping);
    byte[] start = file.slice("its header", 0, Math.min(9, file.size())).toArray(JAVA_BYTE);
    String magic = new String(start, ISO_8859_1);
    if (magic.startsWith("GGUF")) return Gguf.read(file, mapping);
    if (magic.startsWith("VIPER")) return Viper.read(file, mapping);
    if (magic.endsWith("{") || hasExtension(path, ".safetensors"))
      return Safetensors.readFile(path, mapping);
    if (magic.startsWith("PK")) {
      throw Status.UNSUPPORTED.error(
          "%s is a zip archive or a PyTorch pickle. Use the model's safetensors or GGUF files.",
          path);
    }
    throw Status.CORRUPT_MODEL.error(
        "%s is not a GGUF, safetensors or Viper file. Check the path, or download it again.", path);
  }

  private static Checkpoint readFolder(Path folder, Arena mapping) {
    List<Path> files;
    try (Stream<Path> listing = Files.list(folder)) {
      files =
          listing.filter(file -> !file.getFileName().toString().startsWith(".")).sorted().toList();
    } catch (IOException e) {
      throw FileErrors.reading(folder, e);
    }
    List<Path> safetensors =
        files.stream().filter(file -> hasExtension(file, ".safetensors")).toList();
    if (!safetensors.isEmpty() || Files.exists(folder.resolve(Safetensors.INDEX)))
      return Safetensors.readFolder(folder, safetensors, mapping);
    List<Path> ggufs =
        files.stream()
            .filter(
                file ->
                    hasExtension(file, ".gguf")
                        && Files.isRegularFile(file)
                        && !Gguf.isLaterPart(file))
            .toList();
    if (ggufs.size() == 1) return read(ggufs.getFirst(), mapping);
    throw ggufs.isEmpty()
        ? Status.NOT_FOUND.error(
            "%s holds no .safetensors or .gguf file. Name a model's folder or file.", folder)
        : Status.INVALID_ARGUMENT.error(
            "%s holds %d GGUF models. Name one of the files.", folder, ggufs.size());
  }

  private static boolean hasExtension(Path file, String extension) {
    return file.toString().toLowerCase(Locale.ROOT).endsWith(extension);
  }

  /** Returns the folder where the model's other files are. */
  public Path folder() {
    return Files.isDirectory(path) ? path : path.resolveSibling("");
  }

  @Override
  public void close() {
    mapping.close();
  }
}
