package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Impostors;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import java.io.File;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The small files that go with a model's weights: those beside them, or those packed inside.
 *
 * @param place the folder, or the file that holds them
 * @param packed the files by name, or null for a folder's
 */
public record Sidecars(Path place, @Nullable Map<String, MemorySegment> packed) {
  public static final String CONFIG = "config.json";

  /** A GGUF file up to the end of its keys and values. */
  public static final String GGUF_HEADER = "metadata.gguf";

  /** The vocabulary in a file of whisper.cpp: a count, and then each token's length and bytes. */
  public static final String GGML_VOCABULARY = "vocabulary.ggml";

  public static Sidecars in(Path folder) {
    return new Sidecars(folder, null);
  }

  public boolean has(String name) {
    return packed == null ? Files.exists(path(name)) : packed.containsKey(name);
  }

  public Path path(String name) {
    return place.resolve(name);
  }

  /** Returns the files that any of these may come from. */
  public List<Path> paths() {
    if (packed != null) return List.of(place);
    File[] found =
        place
            .toAbsolutePath()
            .toFile()
            .listFiles((_, name) -> name.matches("(?is).*\\.(json|jinja|model)"));
    return found == null ? List.of() : Stream.of(found).map(File::toPath).toList();
  }

  /** Returns a file that is there. */
  public MemorySegment bytes(String name) {
    if (packed != null) return requireNonNull(packed.get(name));
    ByteReader file = ByteReader.map(path(name), Arena.ofAuto());
    if (file.size() > TextFile.MAX_BYTES) throw TextFile.tooLarge(path(name).toString());
    return file.slice(name, 0, file.size());
  }

  public ByteReader reader(String name) {
    return new ByteReader(path(name), bytes(name));
  }

  public String text(String name) {
    if (packed != null) return TextFile.decode(bytes(name), path(name).toString());
    Impostors.refuse(path(name));
    return TextFile.read(path(name));
  }

  /** Reads a JSON object, which is empty if the file is absent. */
  public Metadata json(String name) {
    String source = path(name).toString();
    return has(name)
        ? Metadata.of(source, Json.parse(text(name), source, Status.CORRUPT_MODEL))
        : new Metadata(source, Map.of());
  }

  /** Reads a JSON array of objects, which is empty if the file is absent. */
  public List<Metadata> objects(String name) {
    String source = path(name).toString();
    return has(name)
        ? new Metadata(
                source,
                Collections.singletonMap(
                    name, Json.parse(text(name), source, Status.CORRUPT_MODEL)))
            .objects(name)
        : List.of();
  }

  /** Reads the keys and values of a GGUF header. */
  public Metadata gguf(String name) {
    return Gguf.keys(new ByteReader(place, bytes(name))).read();
  }

  /** Copies those of some files that are there, so that they outlive their source. */
  public Map<String, MemorySegment> copies(List<String> names) {
    var copies = new TreeMap<String, MemorySegment>();
    for (String name : names) {
      if (has(name)) copies.put(name, MemorySegment.ofArray(bytes(name).toArray(JAVA_BYTE)));
    }
    return copies;
  }
}
