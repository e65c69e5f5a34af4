package dev.adder.hub;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.util.Objects.requireNonNull;

import dev.adder.io.AtomicFile;
import dev.adder.io.FileErrors;
import dev.adder.io.TextFile;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** One repository's folder in the cache: blobs by hash, and snapshots of links to them. */
record CachedRepository(Path folder) {
  private static final String PREFIX = "models--";

  /** Finds a repository's folder. The hub ignores letter case, so this does too. */
  static CachedRepository of(Path cache, String repository) {
    return all(cache).stream()
        .filter(cached -> cached.repository().equalsIgnoreCase(repository))
        .findFirst()
        .orElseGet(
            () -> new CachedRepository(cache.resolve(PREFIX + repository.replace("/", "--"))));
  }

  static List<CachedRepository> all(Path cache) {
    return walk(cache, 1).stream()
        .filter(path -> String.valueOf(path.getFileName()).startsWith(PREFIX))
        .map(CachedRepository::new)
        .toList();
  }

  String repository() {
    return folder.getFileName().toString().substring(PREFIX.length()).replaceFirst("--", "/");
  }

  /** Returns the snapshots, that of the main branch first. */
  List<Path> snapshots() {
    Path reference = folder.resolve("refs/main");
    String main = Files.isRegularFile(reference) ? TextFile.read(reference).strip() : "";
    return walk(folder.resolve("snapshots"), 1).stream()
        .skip(1)
        .sorted(Comparator.comparing(path -> !path.getFileName().toString().equals(main)))
        .toList();
  }

  /** Returns the names of the files that a snapshot really has. */
  static List<String> files(Path snapshot) {
    return walk(snapshot, 16).stream()
        .filter(Files::isRegularFile)
        .map(path -> snapshot.relativize(path).toString().replace('\\', '/'))
        .toList();
  }

  Path snapshot(String commit) {
    return folder.resolve("snapshots").resolve(commit);
  }

  boolean isEmpty() {
    return snapshots().stream().allMatch(snapshot -> files(snapshot).isEmpty());
  }

  boolean has(Download download) {
    return snapshot(download.commit()).resolve(download.file().path()).toFile().length()
        == download.file().size();
  }

  /** Makes sure that a snapshot has a file, waiting for any other download of it. */
  void add(Download download) throws IOException {
    Path link = snapshot(download.commit()).resolve(download.file().path());
    Path blob = folder.resolve("blobs").resolve(download.file().hash());
    Path lock =
        folder
            .resolveSibling(".locks")
            .resolve(folder.getFileName())
            .resolve(download.file().hash() + ".lock");
    for (Path path : List.of(link, blob, lock)) Files.createDirectories(path.getParent());
    // A file lock keeps out other processes, but not this one's other threads.
    synchronized (CachedRepository.class) {
      try (FileChannel channel =
              FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
          FileLock _ = channel.lock()) {
        if (hasSize(link, download)) return;
        if (!hasSize(blob, download)) download.into(blob);
        Files.deleteIfExists(link);
        link(link, blob);
      }
    }
  }

  void setMain(String commit) throws IOException {
    AtomicFile.write(
        Files.createDirectories(folder.resolve("refs")).resolve("main"),
        out -> out.write(commit.getBytes(US_ASCII)));
  }

  /** Deletes files from the main branch's snapshots, with the blobs that nothing else links to. */
  void delete(Collection<String> names) throws IOException {
    var orphans = new HashSet<Path>();
    // Adder fetches only that branch, so another one or a tag is another program's.
    Set<String> pinned =
        walk(folder.resolve("refs"), 16).stream()
            .filter(reference -> Files.isRegularFile(reference) && !reference.endsWith("refs/main"))
            .map(reference -> TextFile.read(reference).strip())
            .collect(Collectors.toSet());
    for (Path snapshot : snapshots()) {
      if (pinned.contains(snapshot.getFileName().toString())
          && !snapshot.equals(snapshots().getFirst())) continue;
      for (String name : names) {
        if (Files.exists(snapshot.resolve(name))) orphans.add(snapshot.resolve(name).toRealPath());
        Files.deleteIfExists(snapshot.resolve(name));
      }
    }
    for (Path snapshot : snapshots()) {
      for (String name : files(snapshot)) orphans.remove(snapshot.resolve(name).toRealPath());
    }
    for (Path blob : orphans) {
      if (blob.startsWith(folder.toRealPath())) Files.deleteIfExists(blob);
    }
  }

  void deleteAll() throws IOException {
    for (Path path : walk(folder, Integer.MAX_VALUE).reversed()) Files.delete(path);
  }

  private static boolean hasSize(Path file, Download download) throws IOException {
    return Files.exists(file) && Files.size(file) == download.file().size();
  }

  private static void link(Path link, Path blob) throws IOException {
    try {
      Files.createSymbolicLink(link, requireNonNull(link.getParent()).relativize(blob));
    } catch (FileSystemException | UnsupportedOperationException noLinks) {
      Files.move(blob, link);
    }
  }

  // The root itself may be a link to another disk; links below it are not followed.
  private static List<Path> walk(Path root, int depth) {
    if (!Files.isDirectory(root)) return List.of();
    try (Stream<Path> paths = Files.walk(root.resolve("."), depth)) {
      return paths.map(path -> root.resolve(root.resolve(".").relativize(path))).sorted().toList();
    } catch (IOException e) {
      throw FileErrors.reading(root, e);
    } catch (UncheckedIOException e) {
      throw FileErrors.reading(root, requireNonNull(e.getCause()));
    }
  }
}
