package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.hub.OllamaStore;
import dev.adder.io.MappedFile;
import dev.adder.io.Mmproj;
import dev.adder.model.Config;
import dev.adder.model.Tower;
import dev.adder.program.Program;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A model's vision tower, or the reason why it sees nothing. A fault in the tower never keeps the
 * model from text.
 */
public final class Sight implements AutoCloseable {
  private @Nullable Checkpoint source;
  private @Nullable Tower tower;
  private boolean ownsSource;
  private String identity = "";
  private AdderException blindness =
      Status.UNSUPPORTED.error(
          "The model cannot see pictures. Use one that can, such as"
              + " HuggingFaceTB/SmolVLM-256M-Instruct; a GGUF needs its mmproj file, which `adder"
              + " pull` fetches, beside it or named with --mmproj.");

  /**
   * Finds the tower, and reads none of its weights. Only one that the settings name must be usable.
   */
  public Sight(Checkpoint model, Settings settings) {
    try {
      find(model, settings);
    } catch (AdderException e) {
      close();
      blindness = e;
      if (settings.mmproj().isPresent()) throw e;
    }
  }

  private void find(Checkpoint model, Settings settings) {
    var text = new Config(model);
    Optional<Path> other = settings.mmproj().map(Path::of).or(() -> beside(model, text));
    if (other.isEmpty() && !Tower.suits(model, text)) return;
    if (settings.exact())
      throw Status.UNSUPPORTED.error("Pictures have no exact mode. Leave out --exact.");
    if (other.isEmpty() && model.kind() != Checkpoint.Kind.SAFETENSORS)
      throw Status.UNSUPPORTED.error(
          "A converted model has no vision tower. Name the original's folder with --mmproj.");
    Checkpoint found = other.map(Checkpoint::open).orElse(model);
    source = found;
    ownsSource = other.isPresent();
    tower = Tower.of(found, text, settings.imageTokens().orElse(Integer.MAX_VALUE));
    identity = found.identity() + tower.patches();
  }

  // A large model's parts may lie in a folder of their own.
  private static Optional<Path> beside(Checkpoint model, Config text) {
    Path file = model.path().toAbsolutePath();
    if (model.kind() != Checkpoint.Kind.GGUF) return Optional.empty();
    if (String.valueOf(file.getFileName()).startsWith("sha256-"))
      return OllamaStore.projectorOf(file);
    return Stream.iterate(file.getParent(), Objects::nonNull, Path::getParent)
        .limit(model.files().size() > 1 ? 2 : 1)
        .flatMap(
            folder ->
                Mmproj.of(
                        String.valueOf(file.getFileName()),
                        Stream.ofNullable(folder.toFile().list()).flatMap(Stream::of).toList())
                    .stream()
                    .map(folder::resolve))
        .filter(candidate -> suits(candidate, text))
        .findFirst();
  }

  private static boolean suits(Path candidate, Config text) {
    try (Checkpoint checkpoint = Checkpoint.open(candidate)) {
      return Tower.suits(checkpoint, text);
    }
  }

  public boolean sees() {
    return tower != null;
  }

  /** Returns the tower, or throws. */
  public Tower tower() {
    if (tower == null) throw blindness.status().error("%s", String.valueOf(blindness.getMessage()));
    return tower;
  }

  /** Returns text that changes whenever the tower's results for a view may. */
  public String identity() {
    return identity;
  }

  Program applyTo(Program program) {
    return tower == null || !program.givesLogits() ? program : tower.injection().applyTo(program);
  }

  /** Returns the tower's files, unless they are the model's own. */
  List<MappedFile> files() {
    return source != null && ownsSource ? source.files() : List.of();
  }

  @Override
  public void close() {
    if (source != null && ownsSource) source.close();
    source = null;
    tower = null;
  }
}
