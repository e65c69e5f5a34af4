package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.format.Checkpoint;
import dev.adder.io.MappedFile;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/** Notices that a model's files have been written to, after which nothing made from them counts. */
final class FileWatch {
  // A look at many files, or at a network's, may take as long as a step.
  private static final int TIME_FOR_EACH_LOOK = 100;

  private final List<MappedFile> files = new CopyOnWriteArrayList<>();
  private volatile @Nullable MappedFile changed;
  private volatile long nextLook = System.nanoTime();

  void watch(Checkpoint checkpoint) {
    files.clear();
    files.addAll(checkpoint.files());
  }

  void alsoWatch(List<MappedFile> more) {
    files.addAll(more);
  }

  /** Returns the failure, which lasts even if the file is put back. */
  Optional<AdderException> failure() {
    long began = System.nanoTime();
    for (MappedFile file : files) {
      if (changed == null && file.hasChanged()) changed = file;
    }
    nextLook = began + TIME_FOR_EACH_LOOK * Math.min(System.nanoTime() - began, 1_000_000);
    return Optional.ofNullable(changed).map(MappedFile::changed);
  }

  void check() {
    Optional<AdderException> failure = failure();
    if (failure.isPresent()) throw failure.get();
  }

  /** Checks, unless that would take over a hundredth of the time. */
  void glance() {
    if (changed != null || System.nanoTime() - nextLook >= 0) check();
  }

  /**
   * Returns what a failure really came from. Reading past a shortened file's end is an
   * InternalError.
   */
  Throwable causeOf(Throwable failure) {
    return failure().<Throwable>map(known -> known).orElse(failure);
  }
}
