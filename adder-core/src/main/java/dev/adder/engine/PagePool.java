package dev.adder.engine;

import dev.adder.backend.Batch;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Hands out pages of keys and values. A full page can be sealed under a key; it is then shared by
 * every sequence that starts alike, and kept for a while after the last lets it go.
 */
final class PagePool {
  // Unused sealed pages are kept for this many of the longest sequence, if that is more than usual.
  private static final int SEQUENCES_KEPT = 4;

  private final int[] holders;
  private final @Nullable PageKey[] keys;
  private final Map<PageKey, Integer> sealed = new HashMap<>();
  private final BitSet free = new BitSet();
  private final LinkedHashSet<Integer> unused = new LinkedHashSet<>();
  private final LinkedHashSet<Sequence> owners = new LinkedHashSet<>();
  private final WindowPool windows;
  private int size;
  private int mostUnused;
  private int held;

  PagePool(int pages, int usuallyKept, WindowPool windows) {
    this.windows = windows;
    holders = new int[pages];
    keys = new PageKey[pages];
    free.set(0, pages);
    size = pages;
    mostUnused = usuallyKept;
  }

  int size() {
    return size;
  }

  WindowPool windows() {
    return windows;
  }

  int held() {
    return held;
  }

  int unused() {
    return unused.size();
  }

  /**
   * Gives a sequence pages for a number of positions, or says that it cannot. If need be, other
   * sequences that are not busy lose theirs, the longest idle first, and compute them again later.
   */
  boolean reserve(Sequence sequence, int positions, Set<Sequence> busy) {
    owners.addLast(sequence);
    int wanted = Math.ceilDiv(positions, Batch.PAGE);
    mostUnused = Math.max(mostUnused, SEQUENCES_KEPT * wanted);
    while (size - held < wanted - sequence.pageCount()) {
      Sequence idle =
          owners.stream()
              .filter(other -> !other.equals(sequence) && !busy.contains(other))
              .findFirst()
              .orElse(null);
      if (idle == null) return false;
      if (idle.pageCount() == 0) owners.remove(idle);
      else letGo(idle.removePage());
    }
    while (sequence.pageCount() < wanted) {
      if (free.isEmpty()) forget(unused.getFirst());
      // The lowest page is the likeliest to have memory behind it already.
      int page = free.nextSetBit(0);
      free.clear(page);
      hold(page);
      sequence.addPage(page);
    }
    return true;
  }

  /**
   * Keeps what a sequence has in common with the first tokens of another, ready to be written on.
   */
  void rewind(Sequence sequence, int[] wanted, int limit) {
    sequence.keepCommon(wanted, limit);
    int partial = sequence.length() / Batch.PAGE;
    while (sequence.pageCount() > Math.ceilDiv(sequence.length(), Batch.PAGE))
      letGo(sequence.removePage());
    if (sequence.pageCount() == partial) return;
    int page = sequence.pages()[partial];
    if (holders[page] > 1) letGo(sequence.removePage());
    else unseal(page);
  }

  /** Cuts a sequence back to where it has the window parts to go on from. */
  void settle(Sequence sequence) {
    int latest = windows.latest(sequence);
    if (latest < sequence.length()) rewind(sequence, sequence.tokens(), latest);
  }

  /**
   * Makes the sealed page with a key, if there is one, the page that a sequence is to fill next.
   */
  boolean share(Sequence sequence, PageKey key) {
    Integer page = sealed.get(key);
    if (page == null) return false;
    owners.addLast(sequence);
    hold(page);
    int index = sequence.length() / Batch.PAGE;
    if (index == sequence.pageCount()) {
      sequence.addPage(page);
    } else {
      letGo(sequence.pages()[index]);
      sequence.pages()[index] = page;
    }
    return true;
  }

  /** Seals a page, unless one with as much in it has the key already. */
  void seal(int page, PageKey key) {
    Integer older = sealed.get(key);
    if (older != null && windows.has(page) && !windows.has(older)) {
      if (holders[older] == 0) forget(older);
      else unseal(older);
    }
    if (keys[page] == null && sealed.putIfAbsent(key, page) == null) keys[page] = key;
  }

  Optional<Integer> find(PageKey key) {
    return Optional.ofNullable(sealed.get(key));
  }

  /** Takes a sequence's pages back, its last first, so that those are the first to be forgotten. */
  void release(Sequence sequence) {
    owners.remove(sequence);
    while (sequence.pageCount() > 0) letGo(sequence.removePage());
  }

  /** Gives up the pages from some number on, which there was no memory for. */
  void shrink(int pages) {
    for (Sequence owner : owners) {
      while (Arrays.stream(owner.pages(), 0, owner.pageCount()).anyMatch(page -> page >= pages))
        letGo(owner.removePage());
    }
    List.copyOf(unused).stream().filter(page -> page >= pages).forEach(this::forget);
    free.clear(pages, size);
    size = pages;
  }

  private void hold(int page) {
    if (holders[page]++ == 0) held++;
    unused.remove(page);
  }

  private void letGo(int page) {
    if (--holders[page] > 0) return;
    held--;
    if (keys[page] == null) forget(page);
    else unused.add(page);
    if (unused.size() > mostUnused) forget(unused.getFirst());
  }

  private void forget(int page) {
    unused.remove(page);
    unseal(page);
    windows.drop(page);
    free.set(page);
  }

  private void unseal(int page) {
    sealed.remove(keys[page]);
    keys[page] = null;
  }
}
