package dev.adder.backend;

import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.Optional;

/** A program loaded on a device. One thread calls it at a time. */
public interface Runner extends AutoCloseable {
  /** Names the back end and its kernels, as in "cpu avx2". */
  String description();

  Capacity capacity();

  /**
   * Returns the weights times rows a nanosecond that even a slow device of this kind multiplies.
   */
  default double slowestRate() {
    return 1;
  }

  /** Says whether a step's time jumps just past round numbers of rows. */
  default boolean worksInTiles() {
    return false;
  }

  /**
   * Says whether it takes a {@link Reduction} for each sequence, and so spares copying every row.
   */
  default boolean reduces() {
    return false;
  }

  /** Says whether a batch may have the rows of pictures. */
  default boolean takesPictures() {
    return true;
  }

  /** Makes copies to and from some of {@link Batch#room}'s memory quicker, until it is closed. */
  default void pin(MemorySegment room) {}

  /**
   * Makes room for rows that pass between this program and others on its device.
   *
   * @param embedding the table of the tokens that go with them
   */
  default RowStore storeRows(int count, int width, Tensor embedding) {
    return new HostRowStore(count, width, embedding);
  }

  /** Runs the whole program for each row, adding keys and values to the rows' pages. */
  void run(Batch batch);

  /** Copies the logits of the last batch's n-th row among those that asked for them. */
  void logits(int output, float[] into);

  /**
   * Tries to bring all logits of the last batch to the host, where many threads may then copy them.
   */
  default boolean shareLogits(int outputs) {
    return false;
  }

  /**
   * Returns the token that the back end chose for an output, or -1 if it left that to the caller.
   */
  default int token(int output) {
    return -1;
  }

  /** Returns the rest of what an output's draw asked for, if the back end found that. */
  default Optional<Drawn> drawn(int output) {
    return Optional.empty();
  }

  /** Does now whatever a first large batch would otherwise wait for. */
  default void warmUp() {}

  /** Returns the size of a page that can be copied out and in, or zero if none can. */
  default long pageBytes() {
    return 0;
  }

  /** Names the way in which pages are laid out and computed; it must change whenever that does. */
  default String pageLayout() {
    return "";
  }

  /** Returns the size of a page's window part, if {@link Capacity#windowParts} is not zero. */
  default long windowBytes() {
    return 0;
  }

  /** Lets another page have the memory of this one's window part, until it is next written. */
  default void dropWindowPart(int page) {}

  /**
   * Copies a page to memory outside the heap; without its window part, if the memory is that much
   * smaller.
   */
  default void readPage(int page, MemorySegment into) {}

  default void writePage(int page, MemorySegment from) {}

  /** Copies a page from a runner that is on the same device, and has the same layout. */
  default void copyPage(Runner source, int from, int to) {
    try (Arena arena = Arena.ofShared()) {
      MemorySegment page = arena.allocate(pageBytes(), 64);
      source.readPage(from, page);
      writePage(to, page);
    }
  }

  /** Copies a recurrent state, of {@code Program.stateBytes}, to memory outside the heap. */
  void readState(int state, MemorySegment into);

  void writeState(int state, MemorySegment from);

  /** Returns how many window parts have memory behind them. */
  default int backedWindowParts() {
    return 0;
  }

  /** Returns how many of the first pages have memory behind their other part. */
  default int backedPages() {
    return 0;
  }

  /** Returns the memory that keys and values have taken. */
  default long cacheBytes() {
    return backedPages() * (pageBytes() - windowBytes()) + backedWindowParts() * windowBytes();
  }

  /** Measures how many bytes a second the device can read, or returns zero if it has no way to. */
  default double measureBandwidth() {
    return 0;
  }

  /** Returns the time that each kind of step has taken since the last call, in nanoseconds. */
  default Map<String, Long> takeProfile() {
    return Map.of();
  }

  /** Returns the share of experts since the last call that were in memory when they were picked. */
  default double takeHitRate() {
    return 1;
  }

  @Override
  void close();
}
