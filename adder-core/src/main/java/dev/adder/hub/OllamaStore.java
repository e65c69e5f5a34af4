package dev.adder.hub;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.Metadata;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The models that Ollama has downloaded or made. They are only ever read. */
public record OllamaStore(Path folder) {
  private static final String LAYER = "application/vnd.ollama.image.";
  private static final Pattern DIGEST = Pattern.compile("sha256[:-](\\p{XDigit}{64})");

  /** A model by its name, as Ollama lists it. */
  public record Entry(String name, Path manifest) {}

  public static OllamaStore of(Map<String, String> environment) {
    String named = environment.getOrDefault("OLLAMA_MODELS", "").strip();
    if (!named.isEmpty()) return new OllamaStore(Path.of(named));
    Path own =
        Path.of(
            environment.getOrDefault("HOME", System.getProperty("user.home")), ".ollama", "models");
    // On Linux its installer makes a service, with a home of its own.
    return new OllamaStore(
        Files.isDirectory(own.resolve("manifests"))
            ? own
            : Path.of("/usr/share/ollama/.ollama/models"));
  }

  /** Lists the manifests, which lie under a host, a namespace, a model and a tag. */
  public List<Entry> list() {
    Stream<File> files = Stream.of(folder.resolve("manifests").toFile());
    for (int depth = 0; depth < 4; depth++)
      files = files.flatMap(parent -> Stream.ofNullable(parent.listFiles()).flatMap(Stream::of));
    return files
        .filter(file -> file.isFile() && !file.getName().startsWith("."))
        .map(File::toPath)
        .sorted()
        .map(path -> new Entry(nameOf(path), path))
        .toList();
  }

  /** Finds a model by its name in any letter case, where the tag "latest" may be left out. */
  public Optional<Entry> find(String name) {
    return list().stream()
        .filter(
            entry ->
                entry.name.equalsIgnoreCase(name) || entry.name.equalsIgnoreCase(name + ":latest"))
        .findFirst();
  }

  /** Returns the file of each of a model's layers, by its kind, such as "model" or "system". */
  public Map<String, Path> layers(Entry entry) {
    var layers = new HashMap<String, Path>();
    for (Metadata layer : Metadata.read(entry.manifest).objects("layers")) {
      Matcher digest = DIGEST.matcher(layer.text("digest"));
      if (!digest.matches()) throw layer.wrong("digest", "a SHA-256");
      String kind = layer.text("mediaType").replace(LAYER, "");
      if (layers.put(kind, folder.resolve("blobs").resolve("sha256-" + digest.group(1))) != null
          && kind.matches("model|adapter"))
        throw Status.UNSUPPORTED.error(
            "Ollama's %s has more than one %s. Merge them, and create it again.", entry.name, kind);
    }
    if (!layers.containsKey("model"))
      throw Status.UNSUPPORTED.error(
          "Ollama's %s has no GGUF on this machine. Use a model that has.", entry.name);
    return layers;
  }

  /** Returns the vision tower that some manifest names beside a model's blob. */
  public static Optional<Path> projectorOf(Path blob) {
    var store = new OllamaStore(blob.resolveSibling("..").normalize());
    for (Entry entry : store.list()) {
      try {
        Map<String, Path> layers = store.layers(entry);
        if (blob.normalize().equals(layers.get("model")) && layers.containsKey("projector"))
          return Optional.of(layers.get("projector"));
      } catch (AdderException unusable) {
        // Whoever asks for that model is told why.
      }
    }
    return Optional.empty();
  }

  private static String nameOf(Path manifest) {
    IntFunction<Path> part = back -> manifest.getName(manifest.getNameCount() - 1 - back);
    return (part.apply(3) + "/" + part.apply(2) + "/")
            .replaceFirst("^registry\\.ollama\\.ai/(library/)?", "")
        + part.apply(1)
        + ":"
        + part.apply(0);
  }
}
