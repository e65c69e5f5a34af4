package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import dev.adder.io.Parallel;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A real device. */
final class DriverGpu implements Gpu {
  private static final int NOT_READY = 600;
  private static final int PORTABLE_AND_MAPPED = 3;
  private static final int MAX_DYNAMIC_SHARED_BYTES = 8;
  private static final int PROGRAMMATIC_STREAM_SERIALIZATION = 6;
  // A launch in words: its configuration, its one attribute, its parameters' addresses, and their
  // values.
  private static final int ATTRIBUTE = 8;
  private static final int ADDRESSES = 17;
  private static final int VALUES = 50;
  private static final int LAUNCH_WORDS = 114;

  private final Driver driver;
  private final int device;
  private final Card card;
  private final Nvrtc compiler;
  private final long context;
  private final Optional<Thermometer> thermometer;
  private final Map<Long, String> releases = new HashMap<>();
  private final List<CompletableFuture<byte[]>> compilations = new ArrayList<>();
  private final Map<Long, Long> modules = new HashMap<>();
  private final long[] words = new long[LAUNCH_WORDS];
  private final MemorySegment parameters = Arena.ofAuto().allocate(JAVA_LONG, LAUNCH_WORDS);
  private boolean soughtBlas;
  private @Nullable CublasLt blas;

  // The collector must not free it first.
  private final List<MemorySegment> pinned = new ArrayList<>();

  DriverGpu(Driver driver, int device, Nvrtc compiler) {
    this.driver = driver;
    this.device = device;
    this.compiler = compiler;
    card = driver.card(device);
    thermometer =
        Libraries.here()
            .management()
            .flatMap(library -> Thermometer.of(library, driver.busId(device)));
    context = NativeApi.result(to -> driver.call("cuDevicePrimaryCtxRetain", to, device));
  }

  @Override
  public Card card() {
    return card;
  }

  @Override
  public boolean multipliesFp8() {
    return Gpu.super.multipliesFp8() && compiler.isAtLeast(12, 4);
  }

  @Override
  public void bind() {
    driver.call("cuCtxSetCurrent", context);
  }

  @Override
  public long freeMemory() {
    return NativeApi.result(free -> driver.call("cuMemGetInfo_v2", free, parameters.address()));
  }

  @Override
  public long allocate(long bytes) {
    long address = NativeApi.result(to -> driver.call("cuMemAlloc_v2", to, bytes));
    releases.put(address, "cuMemFree_v2");
    zero(address, bytes);
    return address;
  }

  @Override
  public void free(long address) {
    driver.call(requireNonNull(releases.remove(address)), address);
  }

  @Override
  public void zero(long address, long bytes) {
    driver.call("cuMemsetD8_v2", address, 0, bytes);
  }

  @Override
  public MemorySegment allocateHost(long bytes) {
    long address =
        NativeApi.result(to -> driver.call("cuMemHostAlloc", to, bytes, PORTABLE_AND_MAPPED));
    releases.put(address, "cuMemFreeHost");
    return NativeApi.view(address, bytes).fill((byte) 0);
  }

  @Override
  public void pin(MemorySegment memory) {
    if (driver.status("cuMemHostRegister_v2", memory.address(), memory.byteSize(), 0) != 0) return;
    releases.put(memory.address(), "cuMemHostUnregister");
    pinned.add(memory);
  }

  @Override
  public void copy(long to, long from, long bytes) {
    driver.call("cuMemcpyDtoD_v2", to, from, bytes);
  }

  @Override
  public void upload(long to, MemorySegment from) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment outsideHeap =
          from.isNative() ? from : arena.allocate(from.byteSize()).copyFrom(from);
      driver.call("cuMemcpyHtoD_v2", to, outsideHeap.address(), from.byteSize());
    }
  }

  @Override
  public void download(MemorySegment to, long from) {
    driver.call("cuMemcpyDtoH_v2", to.address(), from, to.byteSize());
  }

  @Override
  public long module(String source) {
    compilations.add(
        Parallel.meanwhile(
            () ->
                KernelCache.here()
                    .get(
                        compiler.version() + " " + card.architecture() + " " + source,
                        () -> compiler.compile(source, card.architecture()))));
    return compilations.size() - 1L;
  }

  @Override
  public void awaitModules() {
    for (long module = 0; module < compilations.size(); module++)
      modules.computeIfAbsent(module, this::load);
  }

  private long load(long number) {
    byte[] code = Parallel.await(compilations.get((int) number));
    bind();
    try (Arena arena = Arena.ofConfined()) {
      long module =
          NativeApi.result(
              to ->
                  driver.call(
                      "cuModuleLoadData", to, arena.allocateFrom(JAVA_BYTE, code).address()));
      releases.put(module, "cuModuleUnload");
      return module;
    }
  }

  @Override
  public Kernel kernel(long number, String name, int sharedBytes) {
    long module = modules.computeIfAbsent(number, this::load);
    try (Arena arena = Arena.ofConfined()) {
      long handle =
          NativeApi.result(
              to ->
                  driver.call(
                      "cuModuleGetFunction", to, module, arena.allocateFrom(name).address()));
      if (sharedBytes > 0)
        driver.call("cuFuncSetAttribute", handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
      return new Kernel(handle, sharedBytes, false);
    }
  }

  @Override
  public void launchWith(
      Kernel kernel,
      int blocksX,
      int blocksY,
      int threads,
      List<long[]> structures,
      long... values) {
    long base = parameters.address();
    int at = VALUES;
    for (int i = 0; i < structures.size(); i++) {
      words[ADDRESSES + i] = base + 8L * at;
      System.arraycopy(structures.get(i), 0, words, at, structures.get(i).length);
      at += structures.get(i).length;
    }
    for (int i = 0; i < values.length; i++, at++) {
      words[ADDRESSES + structures.size() + i] = base + 8L * at;
      words[at] = values[i];
    }
    // CUlaunchConfig, in pairs of ints: the grid's and a block's sizes, shared bytes, the stream,
    // the attributes and their count.
    words[0] = blocksX | (long) blocksY << 32;
    words[1] = 1 | (long) threads << 32;
    words[2] = 1 | 1L << 32;
    words[3] = kernel.sharedBytes();
    words[5] = base + 8L * ATTRIBUTE;
    words[6] = kernel.eager() ? 1 : 0;
    words[ATTRIBUTE] = PROGRAMMATIC_STREAM_SERIALIZATION;
    words[ATTRIBUTE + 1] = 1;
    MemorySegment.copy(words, 0, parameters, JAVA_LONG, 0, at);
    driver.call("cuLaunchKernelEx", base, kernel.handle(), base + 8L * ADDRESSES, 0);
  }

  @Override
  public void launchCooperative(Kernel kernel, int blocks, int threads, MemorySegment parameter) {
    parameters.set(JAVA_LONG, 0, parameter.address());
    driver.call(
        "cuLaunchCooperativeKernel",
        kernel.handle(),
        blocks,
        1,
        1,
        threads,
        1,
        1,
        kernel.sharedBytes(),
        0,
        parameters.address());
  }

  @Override
  public boolean multiply(Product product, long a, long w, long c, float alpha) {
    if (!soughtBlas) {
      soughtBlas = true;
      blas =
          Libraries.here()
              .toolkit("cublasLt", driver.majorVersion())
              .map(library -> new CublasLt(library, allocate(CublasLt.WORKSPACE_BYTES)))
              .orElse(null);
    }
    if (blas != null) blas.multiply(product, a, w, c, alpha);
    return blas != null;
  }

  @Override
  public boolean isIdle() {
    int status = driver.status("cuStreamQuery", 0);
    if (status != NOT_READY) driver.check("a kernel", status);
    return status == 0;
  }

  @Override
  public OptionalInt temperature() {
    return thermometer.isPresent() ? thermometer.get().read() : OptionalInt.empty();
  }

  // After a fault every call fails, and releasing the context is what frees the memory.
  @Override
  public void close() {
    // The compiler crashes if the process ends under it.
    compilations.forEach(compilation -> compilation.handle((_, _) -> true).join());
    driver.status("cuCtxSetCurrent", context);
    if (blas != null) blas.close();
    releases.forEach((handle, release) -> driver.status(release, handle));
    releases.clear();
    pinned.clear();
    driver.status("cuDevicePrimaryCtxRelease_v2", device);
  }
}
