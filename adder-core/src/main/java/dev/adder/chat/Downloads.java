package dev.adder.chat;

import static java.util.Objects.requireNonNull;

import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.engine.ModelFinder;
import dev.adder.hub.Hub;
import dev.adder.hub.HubName;
import dev.adder.hub.OllamaStore;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import java.io.File;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;

/** The models on this machine: those in the Hugging Face cache, and those in Ollama's store. */
public final class Downloads {
  /** A model's files, before they are read. */
  public record Found(Path path, Optional<Path> adapter, Preset preset) {}

  private final Map<String, String> environment;
  private final OllamaStore ollama;

  public Downloads(Map<String, String> environment) {
    this.environment = environment;
    ollama = OllamaStore.of(environment);
  }

  /** Returns each by its name. Asking for one throws if its manifest is of no use. */
  public Map<String, Supplier<Found>> list() {
    var all = new LinkedHashMap<String, Supplier<Found>>();
    for (OllamaStore.Entry entry : ollama.list()) all.put(entry.name(), () -> found(entry));
    for (Hub.Entry entry : new Hub(environment, new Listener() {}).list())
      all.putIfAbsent(entry.name(), () -> new Found(entry.path(), Optional.empty(), Preset.NONE));
    return all;
  }

  /**
   * Finds a model as a user names it: a path, one of Ollama's, or a hub name, which may have to be
   * downloaded.
   */
  public Found locate(String model, Listener listener) {
    return ollama
        .find(model)
        .filter(_ -> !new File(model).exists())
        .map(this::found)
        .orElseGet(
            () -> new Found(hub(listener).locate(model, false), Optional.empty(), Preset.NONE));
  }

  /** Downloads a model by its hub name, and by no other kind of name. */
  public void pull(String name, Listener listener) {
    hub(listener).pull(HubName.of(name.replaceFirst(":latest$", "")));
  }

  private Hub hub(Listener listener) {
    return new Hub(environment, listener).inspecting(new ModelFinder(true));
  }

  private Found found(OllamaStore.Entry entry) {
    Map<String, Path> layers = ollama.layers(entry);
    Function<String, Optional<String>> text =
        kind -> Optional.ofNullable(layers.get(kind)).map(TextFile::read);
    Function<String, Metadata> json =
        kind ->
            new Metadata(
                entry.name(),
                Json.object(
                    kind,
                    Json.parse(
                        text.apply(kind).orElse("null"),
                        "The " + kind + " of " + entry.name(),
                        Status.CORRUPT_MODEL)));
    return new Found(
        requireNonNull(layers.get("model")),
        Optional.ofNullable(layers.get("adapter")),
        new Preset(
            text.apply("system").orElse(""),
            json.apply("messages").objects("messages").stream()
                .map(each -> Message.of(each.text("role"), each.text("content", "")))
                .toList(),
            json.apply("params").object("params").values()));
  }
}
