package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.hub.Hub;
import dev.adder.hub.HubName;
import dev.adder.io.Digests;
import dev.adder.model.AdapterFile;
import dev.adder.program.Adaptation;
import dev.adder.program.Program;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Owns the files of the adapters that an engine's settings name. */
final class Adapters implements AutoCloseable {
  private final List<AdapterFile> files = new ArrayList<>();
  private final Map<String, Adapter> named = new LinkedHashMap<>();

  Adapters(Settings settings) {
    if (settings.exact() && !settings.adapters().isEmpty())
      throw Status.UNSUPPORTED.error(
          "Adapters have no exact mode. Leave out --exact, or merge the adapter into its model.");
    try {
      settings
          .adapters()
          .forEach(
              (name, source) -> {
                var file = AdapterFile.open(locate(source, settings));
                files.add(file);
                named.put(
                    name,
                    new Adapter(
                        files.size(),
                        Digests.nameFor(Fingerprint.of(file.weights()) + file.scales())));
              });
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  // A PEFT repository is no model, so the hub's own choice of files does not apply.
  private static Path locate(String source, Settings settings) {
    var hub = new Hub(System.getenv(), settings.listener());
    HubName name =
        HubName.parse(source)
            .filter(
                it ->
                    it.quant() == null
                        && !new File(source).exists()
                        && !source.matches("(?i).*\\.(gguf|safetensors|json)"))
            .orElse(null);
    if (name == null) return hub.locate(source, false);
    return hub.cachedFile(name, AdapterFile.WEIGHTS)
        .filter(file -> Files.exists(file.resolveSibling(AdapterFile.CONFIG)))
        .orElseGet(
            () -> {
              hub.pullFile(name, AdapterFile.CONFIG);
              return hub.pullFile(name, AdapterFile.WEIGHTS);
            });
  }

  /**
   * Returns the adapter with a name. The empty one gives the adapter for all answers, if there is
   * one.
   */
  Adapter named(String name) {
    Adapter adapter = named.getOrDefault(name, name.isEmpty() ? Adapter.NONE : null);
    if (adapter == null)
      throw Status.NOT_FOUND.error(
          "The model has no adapter '%s'. Name it in Settings.withAdapter before the load.", name);
    return adapter;
  }

  Program applyTo(Checkpoint model, Program program) {
    if (files.isEmpty()) return program;
    if (!program.givesLogits())
      throw Status.UNSUPPORTED.error(
          "Only models that write text take adapters. Merge this one into %s with PEFT's"
              + " merge_and_unload.",
          model.path());
    return Adaptation.of(
        program, files.stream().map(file -> file.fittedTo(model, program)).toList());
  }

  /**
   * Throws if any was written to since it was opened. Once they are on the device, that no longer
   * matters.
   */
  void checkUnchanged() {
    files.forEach(file -> file.weights().checkUnchanged());
  }

  List<Path> paths() {
    return files.stream().flatMap(file -> file.weights().paths().stream()).toList();
  }

  @Override
  public void close() {
    files.forEach(AdapterFile::close);
    files.clear();
  }
}
