package dev.adder.cli;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.chat.KeepAlive;
import dev.adder.chat.Offers;
import dev.adder.chat.Preset;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.server.Server;
import java.io.File;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Reads the file of `serve --config`, which gives names to models with settings of their own. */
final class ServerConfig {
  private static final Map<String, BiFunction<Settings, Metadata, Settings>> SETTINGS =
      new TreeMap<>(
          Map.of(
              "device",
              (settings, entry) -> settings.withDevice(entry.text("device")),
              "context",
              (settings, entry) -> settings.withContext(entry.integer("context", 0, 1 << 24)),
              "parallel",
              (settings, entry) -> settings.withParallel(entry.integer("parallel", 1, 1024)),
              "draft",
              (settings, entry) -> settings.withDraft(entry.text("draft")),
              "image_tokens",
              (settings, entry) ->
                  settings.withImageTokens(entry.integer("image_tokens", 0, 1 << 24)),
              "mmproj",
              (settings, entry) ->
                  settings.withMmproj(beside(Path.of(entry.source()), entry.text("mmproj"))),
              "quality_lossy",
              (settings, entry) -> settings.withQualityLossy(entry.flag("quality_lossy", false)),
              "weights",
              (settings, entry) -> settings.withWeights(entry.text("weights")),
              "kv",
              (settings, entry) -> settings.withKv(entry.text("kv"))));

  private static final List<String> OTHERS =
      List.of("model", "adapter", "system", "options", "keep_alive");

  private ServerConfig() {}

  static List<Offers.Declared> read(Path file, Duration keepAlive) {
    try {
      Metadata config = Metadata.read(file);
      refuseOthers(config, List.of("models"));
      Metadata models = config.object("models");
      return models.keys().stream()
          .map(id -> declared(id, models.object(id), file, keepAlive))
          .toList();
    } catch (AdderException e) {
      // The readers of JSON take it for a model's, which is downloaded and not written.
      if (e.status() != Status.CORRUPT_MODEL) throw e;
      throw Status.INVALID_ARGUMENT
          .error(
              "%s",
              String.valueOf(e.getMessage())
                  .replaceFirst("(Download .*|Correct it or .*)$", "Correct it."))
          .because(e);
    }
  }

  private static Offers.Declared declared(
      String id, Metadata entry, Path file, Duration keepAlive) {
    refuseOthers(entry, Stream.concat(OTHERS.stream(), SETTINGS.keySet().stream()).toList());
    List<String> changed = SETTINGS.keySet().stream().filter(entry::has).toList();
    UnaryOperator<Settings> change =
        usual -> {
          Settings settings = usual;
          for (String key : changed)
            settings = requireNonNull(SETTINGS.get(key)).apply(settings, entry);
          return settings;
        };
    // A wrong value shows now, and not at the model's first request.
    Settings _ = change.apply(Settings.defaults());
    var preset = new Preset(entry.text("system", ""), List.of(), entry.object("options").values());
    Server.check(file + ": models." + id + ".options", preset);
    return new Offers.Declared(
        id,
        beside(file, entry.text("model", id)),
        changed.stream().map(key -> key + "=" + entry.get(key)).collect(Collectors.joining(",")),
        change,
        entry.has("adapter") ? beside(file, entry.text("adapter")) : "",
        preset,
        entry.has("keep_alive") ? KeepAlive.parse(entry.get("keep_alive")) : keepAlive);
  }

  private static String beside(Path file, String source) {
    var there = new File(file.toAbsolutePath().toFile().getParentFile(), source);
    return !source.isBlank() && there.exists() ? there.toString() : source;
  }

  private static void refuseOthers(Metadata object, List<String> known) {
    for (String key : object.keys()) {
      if (!known.contains(key))
        throw Status.INVALID_ARGUMENT.error(
            "%s has the key %s. Use one of %s.",
            object.source(), Json.write(key), String.join(", ", known));
    }
  }
}
