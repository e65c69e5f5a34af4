package dev.adder.engine;

import dev.adder.backend.Runner;
import java.nio.file.Path;
import java.util.Optional;

/**
 * A model's pages on disk, and its recurrent states if it has any.
 *
 * @param globalParts the pages that had lost their window parts
 */
record Stores(PrefixStore pages, Optional<PrefixStore> globalParts, Optional<PrefixStore> states)
    implements Scheduler.Restorer {
  static Stores of(Path folder, long limit, String owner, Loaded device) {
    Runner runner = device.runner();
    long stateBytes = device.program().stateBytes();
    return new Stores(
        new PrefixStore(
            folder, limit, owner, runner.pageBytes(), runner::readPage, runner::writePage),
        runner.windowBytes() == 0
            ? Optional.empty()
            : Optional.of(
                new PrefixStore(
                    folder,
                    limit,
                    owner + " global",
                    runner.pageBytes() - runner.windowBytes(),
                    runner::readPage,
                    runner::writePage)),
        stateBytes == 0 || stateBytes > Math.min(limit / 4, 1 << 30)
            ? Optional.empty()
            : Optional.of(
                new PrefixStore(
                    folder,
                    limit,
                    owner + " state",
                    stateBytes,
                    runner::readState,
                    runner::writeState)));
  }

  void save(PageKey key, Loaded device) {
    device
        .pages()
        .find(key)
        .ifPresent(
            page ->
                (device.pages().windows().has(page) ? pages : globalParts.orElseThrow())
                    .write(key, page));
    device
        .states()
        .find(key)
        .ifPresent(state -> states.ifPresent(store -> store.write(key, state)));
  }

  @Override
  public boolean restore(PageKey key, int page) {
    return pages.read(key, page);
  }

  @Override
  public boolean has(PageKey key) {
    return pages.has(key);
  }

  @Override
  public boolean restoreGlobalPart(PageKey key, int page) {
    return globalParts.filter(store -> store.read(key, page)).isPresent();
  }

  @Override
  public boolean hasGlobalPart(PageKey key) {
    return globalParts.filter(store -> store.has(key)).isPresent();
  }

  @Override
  public boolean restoreState(PageKey key, int state) {
    return states.filter(store -> store.read(key, state)).isPresent();
  }

  @Override
  public boolean hasState(PageKey key) {
    return states.filter(store -> store.has(key)).isPresent();
  }
}
