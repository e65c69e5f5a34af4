package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.FileErrors;
import dev.adder.io.MappedFile;
import dev.adder.io.Metadata;
import dev.adder.io.Mmproj;
import dev.adder.tensor.Tensor;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A model's tensors and configuration, mapped until it is closed.
 *
 * @param path the model's file, or its folder
 * @param unreadable the type of each tensor that Adder has no format for
 * @param files the files that hold the tensors
 */
public record Checkpoint(
    Path path,
    Kind kind,
    Metadata metadata,
    Map<String, Tensor> tensors,
    Map<String, String> unreadable,
    Sidecars sidecars,
    List<MappedFile> files,
    Arena mapping)
    implements AutoCloseable {
  /** The kind of file. */
  public enum Kind {
    GGUF,
    SAFETENSORS,
    VIPER,
    ADDER_SAFETENSORS,
    GGML
  }

  /** Opens a model file or a Hugging Face folder. */
  public static Checkpoint open(Path path) {
    return mapped(mapping -> read(path, mapping));
  }

  /** Opens one safetensors file that comes with no configuration. */
  public static Checkpoint openBare(Path file) {
    return mapped(mapping -> Safetensors.readBare(file, mapping));
  }

  /** Makes a checkpoint that no file holds, from keys and tensors with GGUF's names. */
  public static Checkpoint inMemory(Metadata keys, Map<String, Tensor> tensors) {
    Path name = Path.of(keys.source());
    return new Checkpoint(
        name,
        Kind.GGUF,
        keys,
        tensors,
        Map.of(),
        new Sidecars(name, Map.of()),
        List.of(),
        Arena.ofShared());
  }

  private static Checkpoint mapped(Function<Arena, Checkpoint> reader) {
    Arena mapping = Arena.ofShared();
    try {
      return reader.apply(mapping);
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
    if (magic.startsWith("lmgg")) return Ggml.read(file, mapping);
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
                        && !Gguf.isLaterPart(file)
                        && !Mmproj.is(file.getFileName().toString()))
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

  /** Says whether the tensors and keys have GGUF's names, rather than those of transformers. */
  public boolean hasGgufNames() {
    return kind == Kind.GGUF
        || kind == Kind.ADDER_SAFETENSORS && sidecars.has(Sidecars.GGUF_HEADER);
  }

  /** Returns a view with other tensors, which shares this checkpoint's mapping. */
  public Checkpoint with(Kind otherKind, List<Tensor> others) {
    var byName = new LinkedHashMap<String, Tensor>();
    others.forEach(tensor -> byName.put(tensor.name(), tensor));
    return new Checkpoint(path, otherKind, metadata, byName, Map.of(), sidecars, files, mapping);
  }

  public Checkpoint with(Metadata keys) {
    return new Checkpoint(path, kind, keys, tensors, unreadable, sidecars, files, mapping);
  }

  public long parameters() {
    return tensors.values().stream().mapToLong(Tensor::weights).sum();
  }

  /** Returns text that changes whenever the model's files do. */
  public String identity() {
    return (kind == Kind.SAFETENSORS ? metadata.toJson() + moduleSettings() : "")
        + files.stream().map(MappedFile::identity).collect(Collectors.joining());
  }

  private String moduleSettings() {
    return SentenceModule.filesIn(sidecars).stream()
        .filter(sidecars::has)
        .map(sidecars::text)
        .collect(Collectors.joining());
  }

  /**
   * Throws if a file has been written to since it was opened, so that its tensors may be anything.
   */
  public void checkUnchanged() {
    for (MappedFile file : files) {
      if (file.hasChanged()) throw file.changed();
    }
  }

  /** Returns every file that the model is or may be read from. */
  public List<Path> paths() {
    return Stream.of(
            Stream.of(path), files.stream().map(MappedFile::path), sidecars.paths().stream())
        .flatMap(paths -> paths)
        .toList();
  }

  /** Says whether the first bytes of a GGUF or safetensors file hold all of its header. */
  public static boolean hasWholeHeader(MemorySegment start) {
    if (start.byteSize() < 8) return false;
    var file = new ByteReader(Path.of(""), start);
    return start.get(JAVA_BYTE, 0) == 'G' && start.get(JAVA_BYTE, 3) == 'F'
        ? Gguf.hasWholeHeader(file)
        : file.int64() <= file.remaining();
  }

  @Override
  public void close() {
    mapping.close();
  }
}
