package dev.adder.cuda;

import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.OptionalInt;

/** One device, as far as the back end uses it. All work goes to one stream. Tests fake this. */
interface Gpu extends AutoCloseable {
  /** What a device is, with its compute capability written as 90 for 9.0. */
  record Card(String name, int architecture, int multiprocessors, int sharedBytes, long memory) {}

  /**
   * A kernel, and the dynamic shared memory that it is launched with; an eager one may start before
   * the last has ended.
   */
  record Kernel(long handle, int sharedBytes, boolean eager) {
    Kernel eagerOn(Card card) {
      return new Kernel(handle, sharedBytes, card.architecture() >= 90);
    }
  }

  /** Where a matrix product goes. */
  enum Output {
    TO_HALVES,
    TO_FLOATS,
    ADD_TO_FLOATS;

    @SuppressWarnings("EnumOrdinal")
    int code() {
      return ordinal();
    }
  }

  /** The product c[m x n] = alpha * a[m x k] * w[n x k]', on halves of one type. */
  record Product(int m, int n, int k, int inputStride, int stride, boolean bf16, Output output) {}

  Card card();

  /** Says whether kernels can multiply 8-bit floats. */
  default boolean multipliesFp8() {
    return card().architecture() >= 89;
  }

  /** Lets the calling thread use the device. */
  void bind();

  long freeMemory();

  /** Returns zeroed device memory, which lasts until it is freed or the device is closed. */
  long allocate(long bytes);

  void free(long address);

  void zero(long address, long bytes);

  /** Returns pinned host memory that kernels can reach at the same address. */
  MemorySegment allocateHost(long bytes);

  /** Pins host memory, if the system allows that, until the device is closed. */
  default void pin(MemorySegment memory) {}

  /** Queues a copy within the device. */
  void copy(long to, long from, long bytes);

  void upload(long to, MemorySegment from);

  void download(MemorySegment to, long from);

  /**
   * Starts to compile source, or to find it compiled. Asking for one of its kernels waits for that.
   */
  long module(String source);

  /** Waits for every module. */
  default void awaitModules() {}

  Kernel kernel(long module, String name, int sharedBytes);

  /** Launches a kernel whose parameters are addresses, ints and floats' bits. */
  default void launch(Kernel kernel, int blocksX, int blocksY, int threads, long... parameters) {
    launchWith(kernel, blocksX, blocksY, threads, List.of(), parameters);
  }

  /** Does the same where some structures come first. */
  void launchWith(
      Kernel kernel,
      int blocksX,
      int blocksY,
      int threads,
      List<long[]> structures,
      long... parameters);

  /** Launches a kernel whose blocks all run at once, and whose one parameter is a structure. */
  void launchCooperative(Kernel kernel, int blocks, int threads, MemorySegment parameter);

  /** Queues a product with cuBLASLt, or returns false if that is not installed. */
  boolean multiply(Product product, long a, long w, long c, float alpha);

  /** Says, without waiting, whether all launches have ended. */
  boolean isIdle();

  /** Returns degrees Celsius, where the driver tells. */
  OptionalInt temperature();

  @Override
  void close();
}
