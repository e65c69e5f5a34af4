package dev.adder.quantise;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Digests;
import dev.adder.io.Json;
import dev.adder.io.UserCache;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributeView;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.Comparator;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;

/**
 * What earlier loads rounded and measured for a model. Each file is named by the hash of the
 * model's identity and the request. One that cannot be read is made again, and a cache that cannot
 * be written is done without.
 */
record RoundedModels(Path root, Checkpoint source) {
  private static final int MODELS_KEPT = 4;

  /** A rounded model and what the rounding cost. */
  record Rounded(Checkpoint checkpoint, Optional<Quality> quality) {}

  Optional<Rounded> find(String request) {
    Path file = file(request, ".safetensors");
    if (source.files().isEmpty() || !Files.exists(file)) return Optional.empty();
    try {
      // Another process may be running the file, and would take a new modification time for a
      // change.
      Files.getFileAttributeView(file, BasicFileAttributeView.class)
          .setTimes(null, FileTime.from(Instant.now()), null);
    } catch (IOException readOnly) {
      System.getLogger("dev.adder").log(System.Logger.Level.DEBUG, "Cannot mark " + file, readOnly);
    }
    try {
      Checkpoint checkpoint = Checkpoint.open(file);
      return Optional.of(new Rounded(checkpoint, Quality.of(checkpoint)));
    } catch (AdderException damaged) {
      return Optional.empty();
    }
  }

  Rounded make(String request, Conversion conversion, Listener listener) {
    Path file = file(request, ".safetensors");
    String problem = "it has no files";
    try {
      if (!source.files().isEmpty()) {
        evictAllBut(MODELS_KEPT - 1);
        listener.notice(
            "Rounding the model. The result is kept in " + folder() + " for later starts.");
        Optional<Quality> quality = conversion.write(file).quality();
        return new Rounded(Checkpoint.open(file), quality);
      }
    } catch (IOException e) {
      problem = folder() + " cannot be written";
    } catch (AdderException e) {
      if (e.status() != Status.DEVICE_ERROR && !(e.getCause() instanceof IOException)) throw e;
      problem = folder() + " is full or cannot be written";
    }
    listener.notice("The model is rounded at each start, because " + problem + ".");
    Checkpoint view = conversion.rounded();
    return new Rounded(view, Optional.of(conversion.measure(view)));
  }

  Quality measurement(String request, Supplier<Quality> measure) {
    Path file = file(request, ".json");
    return UserCache.readNote(file)
        .flatMap(Quality::parse)
        .orElseGet(
            () -> {
              Quality quality = measure.get();
              source.checkUnchanged();
              UserCache.writeNote(file, Json.write(quality.asJson()));
              return quality;
            });
  }

  private void evictAllBut(int newest) throws IOException {
    try (Stream<Path> files = Files.list(Files.createDirectories(folder()))) {
      files
          .filter(file -> file.toString().endsWith(".safetensors"))
          .sorted(Comparator.comparing(RoundedModels::lastUse).reversed())
          .skip(newest)
          .forEach(file -> file.toFile().delete());
    }
  }

  private static FileTime lastUse(Path file) {
    try {
      return Files.readAttributes(file, BasicFileAttributes.class).lastAccessTime();
    } catch (IOException gone) {
      return FileTime.fromMillis(0);
    }
  }

  private Path folder() {
    return root.resolve("rounded-v1");
  }

  private Path file(String request, String extension) {
    return folder().resolve(Digests.nameFor(source.identity() + request) + extension);
  }
}
