package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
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
  private static final int MOST_PARAMETERS = 64;

  private final Driver driver;
  private final int device;
  private final Card card;
  private final Nvrtc compiler;
  private final long context;
  private final Optional<Thermometer> thermometer;
  private final Map<Long, String> releases = new HashMap<>();
  private final List<CompletableFuture<byte[]>> compilations = new ArrayList<>();
  private final Map<Long, Long> modules = new HashMap<>();
  // The addresses of a launch's parameters, then their values.
  private final MemorySegment parameters = Arena.ofAuto().allocate(JAVA_LONG, 2 * MOST_PARAMETERS);
  private final MemorySegment launch = launchConfiguration();
  private boolean soughtBlas;
  private @Nullable CublasLt blas;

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
    return compilations.size() - 1;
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
    long at = MOST_PARAMETERS;
    for (int i = 0; i < structures.size() + values.length; i++) {
      parameters.setAtIndex(JAVA_LONG, i, parameters.address() + 8 * at);
      if (i >= structures.size())
        parameters.setAtIndex(JAVA_LONG, at++, values[i - structures.size()]);
      else {
        for (long field : structures.get(i)) parameters.setAtIndex(JAVA_LONG, at++, field);
      }
    }
    launch.set(JAVA_INT, 0, blocksX);
    launch.set(JAVA_INT, 4, blocksY);
    launch.set(JAVA_INT, 12, threads);
    launch.set(JAVA_INT, 24, kernel.sharedBytes());
    launch.set(JAVA_INT, 48, kernel.eager() ? 1 : 0);
    driver.call("cuLaunchKernelEx", launch.address(), kernel.handle(), parameters.address(), 0);
  }

  // CUlaunchConfig: the grid's and a block's sizes, shared bytes, the stream, the attributes and
  // their count. The one attribute follows it.
  private static MemorySegment launchConfiguration() {
    MemorySegment launch = Arena.ofAuto().allocate(64 + 72, 8);
    for (int at : new int[] {8, 16, 20, 72}) launch.set(JAVA_INT, at, 1);
    launch.set(JAVA_LONG, 40, launch.address() + 64);
    launch.set(JAVA_INT, 64, PROGRAMMATIC_STREAM_SERIALIZATION);
    return launch;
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
    driver.status("cuDevicePrimaryCtxRelease_v2", device);
  }
}
