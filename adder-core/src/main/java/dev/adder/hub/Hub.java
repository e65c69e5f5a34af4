package dev.adder.hub;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.io.FileErrors;
import dev.adder.io.Metadata;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.net.UnknownHostException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Finds, downloads, lists and removes models. A model in the cache needs no network. */
public final class Hub {
  private static final Pattern MODEL_FILE =
      Pattern.compile("(?is).*\\.(gguf|safetensors|viper|json|jinja|bin)|.*tokenizer\\.model");

  /** A model in the cache. */
  public record Entry(String name, long bytes, Path path) {}

  private interface Fetch {
    Path apply(HubName name) throws IOException;
  }

  private record Remote(String commit, List<Download> downloads, String entry) {}

  private final Environment environment;
  private final Listener listener;

  private final @Nullable Inspection inspection;

  public Hub(Map<String, String> environment, Listener listener) {
    this(new Environment(environment), listener, null);
  }

  private Hub(Environment environment, Listener listener, @Nullable Inspection inspection) {
    this.environment = environment;
    this.listener = listener;
    this.inspection = inspection;
  }

  /** Returns a hub that shows each model to an inspection before it downloads the weights. */
  public Hub inspecting(Inspection check) {
    return new Hub(environment, listener, check);
  }

  /**
   * Returns the path of a model as a user names it: a path, or a hub name.
   *
   * @param textOnly whether the tokenizer and template are enough
   */
  public Path locate(String model, boolean textOnly) {
    return locate(model, textOnly, name -> fetch(name, textOnly));
  }

  /**
   * Hands over a model's path; or if it would have to be downloaded, a passing copy of its headers
   * alone.
   */
  public void withOutline(
      String model, Predicate<MemorySegment> isWholeHeader, Consumer<Path> use) {
    try (var outline = new Outline(isWholeHeader)) {
      use.accept(
          locate(
              model,
              false,
              name -> {
                Remote remote = choose(name, false);
                for (Download download : remote.downloads) {
                  if (!download.file().path().startsWith("tokenizer")) outline.fetch(download);
                }
                return outline.path(remote.entry);
              }));
    }
  }

  private Path locate(String model, boolean textOnly, Fetch fetch) {
    if (model.isBlank())
      throw Status.INVALID_ARGUMENT.error(
          "The model's name is empty. Give a path, or a hub name such as owner/repo.");
    try {
      if (Files.exists(Path.of(model))) return Path.of(model);
    } catch (InvalidPathException notAPath) {
      // On Windows a hub name with a colon is no path.
    }
    HubName name =
        HubName.parse(model)
            .filter(parsed -> !MODEL_FILE.matcher(parsed.repository()).matches())
            .orElseThrow(
                () ->
                    Status.NOT_FOUND.error(
                        "%s does not exist. Check the path, or give a hub name such as owner/repo.",
                        model));
    return cached(name, textOnly, environment.offline())
        .orElseGet(
            () -> {
              try {
                return fetch.apply(name);
              } catch (IOException e) {
                return cached(name, textOnly, true).orElseThrow(() -> failure(name, e));
              }
            });
  }

  /** Downloads whatever the cache lacks of a model's newest version, and returns its path. */
  public Path pull(HubName name) {
    try {
      return environment.offline() ? locate(name.toString(), false) : fetch(name, false);
    } catch (IOException e) {
      throw failure(name, e);
    }
  }

  /** Finds one file of a repository in the cache. */
  public Optional<Path> cachedFile(HubName name, String file) {
    return CachedRepository.of(environment.cache(), name.repository()).snapshots().stream()
        .map(snapshot -> snapshot.resolve(file))
        .filter(Files::isRegularFile)
        .findFirst();
  }

  /** Downloads one file of a repository, and returns its path. */
  public Path pullFile(HubName name, String file) {
    try {
      Connections hub = connect(name);
      Listing listing = Listing.fetch(hub, name.repository());
      if (!listing.files().containsKey(file))
        throw Status.NOT_FOUND.error("%s has no %s. Give the path of that file.", name, file);
      return store(name, remote(hub, name, listing, new Selection(List.of(file), file)));
    } catch (IOException e) {
      throw failure(name, e);
    }
  }

  public List<Entry> list() {
    var entries = new TreeMap<String, Entry>();
    for (CachedRepository cached : CachedRepository.all(environment.cache())) {
      for (Path snapshot : cached.snapshots()) {
        List<String> files = CachedRepository.files(snapshot);
        List<String> weights = Selection.safetensors(files);
        if (!weights.isEmpty())
          entries.putIfAbsent(
              cached.repository(),
              new Entry(cached.repository(), size(snapshot, weights), snapshot));
        Selection.ggufModels(files)
            .forEach(
                (model, parts) -> {
                  String name = cached.repository() + ":" + Selection.quantOf(model);
                  entries.putIfAbsent(
                      name,
                      new Entry(name, size(snapshot, parts), snapshot.resolve(parts.getFirst())));
                });
      }
    }
    return List.copyOf(entries.values());
  }

  /**
   * Deletes the files that {@link #pull} selects for a name. Other programs share the cache, so the
   * rest stay.
   */
  public void remove(HubName name) {
    CachedRepository cached = CachedRepository.of(environment.cache(), name.repository());
    List<String> files =
        cached.snapshots().stream()
            .flatMap(
                snapshot -> Selection.removable(CachedRepository.files(snapshot), name).stream())
            .toList();
    boolean isUnfinished =
        name.quant() == null && Files.exists(cached.folder()) && cached.isEmpty();
    if (files.isEmpty() && !isUnfinished)
      throw Status.NOT_FOUND.error("%s is not downloaded. `adder list` shows what is.", name);
    try {
      cached.delete(files);
      if (cached.isEmpty()) cached.deleteAll();
      else listener.notice("The repository's other files stay, in " + cached.folder() + ".");
    } catch (IOException e) {
      throw FileErrors.writing(cached.folder(), e);
    }
  }

  private Optional<Path> cached(HubName name, boolean textOnly, boolean anyQuant) {
    return CachedRepository.of(environment.cache(), name.repository()).snapshots().stream()
        .flatMap(
            snapshot ->
                Selection.among(CachedRepository.files(snapshot), name, textOnly, anyQuant)
                    .map(found -> snapshot.resolve(found.entry()))
                    .stream())
        .findFirst();
  }

  private Path fetch(HubName name, boolean textOnly) throws IOException {
    Remote remote = choose(name, textOnly);
    if (inspection != null && !textOnly) inspect(name, remote, inspection);
    return store(name, remote);
  }

  // The small files go into the cache at once, so that none is fetched twice.
  private void inspect(HubName name, Remote remote, Inspection check) throws IOException {
    CachedRepository cached = CachedRepository.of(environment.cache(), name.repository());
    if (remote.downloads.stream().filter(Download::hasWeights).allMatch(cached::has)) return;
    for (Download download : remote.downloads) {
      if (!download.hasWeights()) cached.add(download);
    }
    var outline = new Outline(check::isWholeHeader);
    try (outline) {
      for (Download download : remote.downloads) {
        String file = download.file().path();
        if (download.hasWeights()) outline.fetch(download);
        else outline.copy(cached.snapshot(remote.commit).resolve(file), file);
      }
      check.check(outline.path(remote.entry));
    } catch (AdderException refusal) {
      throw refusal
          .status()
          .error(
              "%s",
              String.valueOf(refusal.getMessage())
                  .replace(outline.path("").toString(), name.repository()))
          .because(refusal);
    } catch (IOException e) {
      // The download retries, and says what is wrong if that lasts.
      System.getLogger("dev.adder").log(System.Logger.Level.DEBUG, "Cannot inspect " + name, e);
    }
  }

  private Path store(HubName name, Remote remote) throws IOException {
    CachedRepository cached = CachedRepository.of(environment.cache(), name.repository());
    for (Download download : remote.downloads) cached.add(download);
    cached.setMain(remote.commit);
    return cached.snapshot(remote.commit).resolve(remote.entry);
  }

  private Connections connect(HubName name) {
    if (environment.offline())
      throw Status.NOT_FOUND.error(
          "%s is not downloaded, and HF_HUB_OFFLINE is set. Unset it, or give a path.", name);
    return new Connections(environment);
  }

  private Remote choose(HubName name, boolean textOnly) throws IOException {
    Connections hub = connect(name);
    Listing listing = Listing.fetch(hub, name.repository());
    Set<String> paths = listing.files().keySet();
    boolean onlyGguf =
        Selection.safetensors(paths).isEmpty() && !Selection.ggufModels(paths).isEmpty();
    Selection selection =
        Selection.among(paths, name, textOnly && !onlyGguf, true)
            .orElseThrow(() -> nothingSuits(name, paths));
    Remote remote = remote(hub, name, listing, selection);
    return selection.hasSeveralSetsOfShards() ? withListedShards(remote) : remote;
  }

  // An older set of shards may lie beside the one that the index names.
  private static Remote withListedShards(Remote remote) throws IOException {
    Metadata places =
        remote.downloads.stream()
            .filter(each -> each.file().path().equals(Selection.INDEX))
            .findFirst()
            .orElseThrow()
            .json()
            .object("weight_map");
    Set<String> listed = places.keys().stream().map(places::text).collect(Collectors.toSet());
    return new Remote(
        remote.commit,
        remote.downloads.stream()
            .filter(
                each ->
                    !each.hasWeights()
                        || listed.contains(each.file().path())
                        || Selection.isOfModule(each.file().path()))
            .toList(),
        remote.entry);
  }

  private Remote remote(Connections hub, HubName name, Listing listing, Selection selection) {
    if (selection.files().stream()
        .anyMatch(path -> requireNonNull(listing.files().get(path)).hash().isEmpty()))
      throw Status.NOT_FOUND.error(
          "%s is gated. Ask for access at %s/%s, and %s.",
          name.repository(),
          environment.endpoint().getHost(),
          name.repository(),
          environment.token().isEmpty()
              ? "set HF_TOKEN to a token of that account"
              : "check that HF_TOKEN is of that account, and may read gated models");
    return new Remote(
        listing.commit(),
        selection.files().stream()
            .map(
                path ->
                    new Download(
                        hub,
                        name.repository(),
                        listing.commit(),
                        requireNonNull(listing.files().get(path)),
                        listener))
            .toList(),
        selection.entry());
  }

  private static AdderException nothingSuits(HubName name, Set<String> paths) {
    List<String> quants =
        Selection.ggufModels(paths).keySet().stream().map(Selection::quantOf).distinct().toList();
    return quants.isEmpty()
        ? Status.NOT_FOUND.error(
            "%s has no GGUF file%s. Check the name, or use another repository of the model.",
            name.repository(), name.quant() == null ? ", nor safetensors with a tokenizer" : "")
        : Status.NOT_FOUND.error(
            "%s has no such file. Name one of %s, as in %s:%s.",
            name, String.join(", ", quants), name.repository(), quants.getFirst());
  }

  private AdderException failure(HubName name, IOException cause) {
    if (cause instanceof FileSystemException) return FileErrors.writing(environment.cache(), cause);
    String reason =
        cause instanceof UnknownHostException ? "its host is unknown" : cause.getMessage();
    return Status.DEVICE_ERROR
        .error(
            "%s could not be downloaded from %s (%s). Check the network and any proxy, then try"
                + " again; it will resume.",
            name, environment.endpoint().getHost(), reason)
        .because(cause);
  }

  private static long size(Path snapshot, List<String> files) {
    return files.stream().mapToLong(file -> snapshot.resolve(file).toFile().length()).sum();
  }
}
