package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Status;
import dev.adder.io.Sizes;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** The native memory of one loaded program, freed all together. */
final class Allocations implements AutoCloseable {
  /** All of memory, for addresses that came from here. */
  @SuppressWarnings("restricted")
  static final MemorySegment ALL = MemorySegment.NULL.reinterpret(Long.MAX_VALUE);

  // Zero gives each small array bounds of its own, for AddressSanitizer.
  private static final long SMALL_SLAB = Long.getLong("adder.slabBytes", 1 << 20);

  private final Kernels kernels;
  private final Map<Long, Long> sizes = new HashMap<>();
  private final Map<Tensor, Long> vectors = new ConcurrentHashMap<>();
  private long next;
  private long end;

  Allocations(Kernels kernels) {
    this.kernels = kernels;
  }

  static void read(long address, float[] into) {
    MemorySegment.copy(ALL, JAVA_FLOAT, address, into, 0, into.length);
  }

  static void write(float[] values, long address) {
    MemorySegment.copy(values, 0, ALL, JAVA_FLOAT, address, values.length);
  }

  long large(long bytes) {
    long address = kernels.allocate(bytes);
    if (address == 0)
      throw Status.OUT_OF_MEMORY.error(
          "The system refused %s of memory. Close other programs, or use a smaller model.",
          Sizes.megabytes(bytes));
    sizes.put(address, bytes);
    return address;
  }

  long small(long bytes) {
    long rounded = Math.ceilDiv(bytes, 64) * 64;
    if (rounded > end - next) {
      next = large(Math.max(rounded, SMALL_SLAB));
      end = next + Math.max(rounded, SMALL_SLAB);
    }
    next += rounded;
    return next - rounded;
  }

  /** Returns a vector as FP32, padded to whole panels, or zero for none. */
  long vector(@Nullable Tensor vector) {
    if (vector == null) return 0;
    return vectors.computeIfAbsent(
        vector,
        _ -> {
          long address = small(4L * (vector.columns() + Panels.ROWS));
          write(vector.values(), address);
          vector.source().release(0, 1);
          return address;
        });
  }

  @Override
  public void close() {
    sizes.forEach(kernels::free);
    sizes.clear();
  }
}
