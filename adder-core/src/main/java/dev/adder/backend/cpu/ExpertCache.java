package dev.adder.backend.cpu;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;

/**
 * The packed experts. Where not all fit, a fixed number of slots keeps those that are used most,
 * and the others are read from the file when a token picks them. Recency would not do: layers come
 * round in a cycle, so the least recently used expert is the one that is needed next.
 */
final class ExpertCache {
  // After this many uses for each slot, all counts are halved, so that old favourites give way.
  private static final int USES_PER_AGE = 64;

  /** One expert's place. Only the thread that plans a wave changes it. */
  static final class Entry {
    final Mixture.Expert expert;
    private long address;
    private boolean filled;
    private int uses;
    private long wave;

    private Entry(Mixture.Expert expert) {
      this.expert = expert;
    }

    boolean isFilled() {
      return filled;
    }

    void markFilled() {
      filled = true;
    }

    /** Returns where the gate (0), up (1) or down (2) is. */
    long matrix(int which) {
      return address
          + (which > 0 ? Panels.bytes(expert.gate().weight()) : 0)
          + (which > 1 ? Panels.bytes(expert.up().weight()) : 0);
    }
  }

  private final Kernels kernels;
  private final IdentityHashMap<Mixture.Expert, Entry> entries = new IdentityHashMap<>();
  private final List<Entry> resident = new ArrayList<>();
  private final int slots;
  private final long slotBytes;
  private final long memory;
  private final long panelRoom;
  private final long scratch;
  private long wave;
  private long hits;
  private long misses;

  ExpertCache(Program program, long bytes, Kernels kernels, Allocations allocations, Team team) {
    this.kernels = kernels;
    List<Mixture.Expert> all = program.experts();
    all.forEach(expert -> entries.put(expert, new Entry(expert)));
    boolean whole = bytes >= wholeBytes(program);
    slotBytes = slotBytes(program);
    slots = whole ? all.size() : (int) (bytes / slotBytes);
    memory = allocations.large(whole ? wholeBytes(program) : slots * slotBytes);
    panelRoom =
        64
            * Math.ceilDiv(
                all.stream()
                    .flatMap(expert -> expert.matrices().stream())
                    .mapToLong(Panels::panelBytes)
                    .max()
                    .orElseThrow(),
                64);
    scratch = allocations.large(panelRoom * team.size());
    if (!whole) return;
    long next = memory;
    for (Mixture.Expert expert : all) {
      entry(expert).address = next;
      next += bytes(expert);
    }
    team.forEach(
        3 * all.size(), (thread, item) -> fill(thread, entry(all.get(item / 3)), item % 3));
    entries.values().forEach(Entry::markFilled);
  }

  static long wholeBytes(Program program) {
    return program.experts().stream().mapToLong(ExpertCache::bytes).sum();
  }

  /** Returns the least that it works with: the experts of one token in one layer. */
  static long leastBytes(Program program) {
    return Math.min(
        wholeBytes(program),
        slotBytes(program) * program.mixtures().stream().mapToInt(Mixture::used).max().orElse(0));
  }

  Entry entry(Mixture.Expert expert) {
    return requireNonNull(entries.get(expert));
  }

  /** Starts a set of experts that are all in memory together, and returns how many it may have. */
  int startWave() {
    wave++;
    // A long prompt touches every expert, which must not sweep out those that are used most.
    return resident.size() < slots ? slots : Math.max(Math.min(slots, 16), slots / 16);
  }

  /** Gives an expert of this wave a place, which is to be filled unless it already is. */
  void claim(Entry entry, int tokens) {
    entry.uses += Math.min(tokens, USES_PER_AGE);
    entry.wave = wave;
    if (entry.filled) hits++;
    else misses++;
    if ((hits + misses) % ((long) USES_PER_AGE * slots) == 0)
      entries.values().forEach(each -> each.uses /= 2);
    if (entry.address != 0) return;
    if (resident.size() < slots) {
      entry.address = memory + slotBytes * resident.size();
      resident.add(entry);
      return;
    }
    int coldest = -1;
    for (int i = 0; i < slots; i++) {
      if (resident.get(i).wave != wave
          && (coldest < 0 || resident.get(i).uses < resident.get(coldest).uses)) coldest = i;
    }
    Entry evicted = resident.set(coldest, entry);
    entry.address = evicted.address;
    evicted.address = 0;
    evicted.filled = false;
  }

  // Asks for the whole range at once, rather than by a fault for each page.
  private static void announce(Tensor matrix) {
    if (matrix.source().isInMemory()) {
      MemorySegment bytes = matrix.source().read(0, matrix.rows(), MemorySegment.NULL);
      if (bytes.isMapped()) bytes.load();
    }
  }

  /** Reads and packs one of an expert's matrices, and lets its file's pages go. */
  void fill(int thread, Entry entry, int which) {
    Tensor matrix = entry.expert.matrices().get(which);
    announce(matrix);
    long to = entry.matrix(which);
    if (matrix.columns() % Panels.GROUP != 0 || matrix.rows() % Panels.ROWS != 0)
      Allocations.ALL.asSlice(to, Panels.bytes(matrix)).fill((byte) 0);
    for (int panel = 0; panel < Panels.count(matrix); panel++)
      Panels.pack(
          matrix,
          panel,
          to + panel * Panels.panelBytes(matrix),
          kernels,
          Allocations.ALL.asSlice(scratch + thread * panelRoom, panelRoom));
    matrix.source().release(0, matrix.rows());
  }

  /** Returns the share of uses since the last call that found their expert in memory. */
  double takeHitRate() {
    double rate = hits + misses == 0 ? 1 : (double) hits / (hits + misses);
    hits = 0;
    misses = 0;
    return rate;
  }

  private static long slotBytes(Program program) {
    return program.experts().stream().mapToLong(ExpertCache::bytes).max().orElse(0);
  }

  private static long bytes(Mixture.Expert expert) {
    return expert.matrices().stream().mapToLong(Panels::bytes).sum();
  }
}
