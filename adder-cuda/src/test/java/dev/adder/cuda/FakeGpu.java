package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.OptionalInt;

/** A device that computes nothing, but keeps count of memory and can stall or run hot. */
final class FakeGpu implements Gpu {
  /** How the launched kernels behave. */
  enum Kernels {
    FINISH,
    WAIT_FOR_ABORT,
    HANG
  }

  final List<String> sources = new ArrayList<>();
  Kernels kernels = Kernels.FINISH;
  long free;
  int celsius = 40;
  int cooperativeLaunches;
  int otherLaunches;
  boolean closed;
  private final Card card;
  private final Map<Long, Long> sizes = new HashMap<>();
  private final List<MemorySegment> host = new ArrayList<>();
  private long next = 1 << 20;

  FakeGpu(int architecture, long memory) {
    boolean large = architecture == 80 || architecture == 90;
    card =
        new Card(
            "fake",
            architecture,
            large ? 132 : 46,
            architecture == 90 ? 227 << 10 : large ? 163 << 10 : 99 << 10,
            memory);
    free = memory;
  }

  @Override
  public Card card() {
    return card;
  }

  @Override
  public void bind() {}

  @Override
  public long freeMemory() {
    return free;
  }

  @Override
  public long allocate(long bytes) {
    free -= bytes;
    sizes.put(next, bytes);
    next += bytes;
    return next - bytes;
  }

  @Override
  public void free(long address) {
    free += sizes.getOrDefault(address, 0L);
  }

  @Override
  public void zero(long address, long bytes) {}

  @Override
  public MemorySegment allocateHost(long bytes) {
    host.add(Arena.ofAuto().allocate(bytes, 8));
    return host.getLast();
  }

  @Override
  public void upload(long to, MemorySegment from) {}

  @Override
  public void download(MemorySegment to, long from) {}

  @Override
  public void copy(long to, long from, long bytes) {}

  @Override
  public long module(String source) {
    sources.add(source);
    return sources.size();
  }

  @Override
  public Kernel kernel(long module, String name, int sharedBytes) {
    assertThat(sharedBytes).isLessThanOrEqualTo(card.sharedBytes());
    return new Kernel(module, sharedBytes, false);
  }

  @Override
  public void launchWith(
      Kernel kernel,
      int blocksX,
      int blocksY,
      int threads,
      List<long[]> structures,
      long... parameters) {
    otherLaunches++;
  }

  @Override
  public void launchCooperative(Kernel kernel, int blocks, int threads, MemorySegment parameter) {
    cooperativeLaunches++;
  }

  @Override
  public boolean multiply(Product product, long a, long w, long c, float alpha) {
    return false;
  }

  // The first host memory to be allocated starts with the abort flag.
  @Override
  public boolean isIdle() {
    return kernels == Kernels.FINISH
        || kernels == Kernels.WAIT_FOR_ABORT && host.getFirst().get(JAVA_INT, 0) != 0;
  }

  @Override
  public OptionalInt temperature() {
    return OptionalInt.of(celsius);
  }

  @Override
  public void close() {
    closed = true;
  }
}
