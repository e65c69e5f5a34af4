package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import org.jspecify.annotations.Nullable;

/** A real device. */
final class DriverGpu implements Gpu {
  private static final int NOT_READY = 600;
  private static final int PORTABLE_AND_MAPPED = 3;
  private static final int MAX_DYNAMIC_SHARED_BYTES = 8;
  private static final int MOST_PARAMETERS = 16;

  private final Driver driver;
  private final int device;
  private final Card card;
  private final Nvrtc compiler;
  private final long context;
  private final Optional<Thermometer> thermometer;
  private final Map<Long, String> releases = new HashMap<>();
  // The addresses of a launch's parameters, then their values.
  private final MemorySegment parameters = Arena.ofAuto().allocate(JAVA_LONG, 2 * MOST_PARAMETERS);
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
    byte[] code =
        KernelCache.here()
            .get(
                compiler.version() + " " + card.architecture() + " " + source,
                () -> compiler.compile(source, card.architecture()));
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
  public Kernel kernel(long module, String name, int sharedBytes) {
    try (Arena arena = Arena.ofConfined()) {
      long handle =
          NativeApi.result(
              to ->
                  driver.call(
                      "cuModuleGetFunction", to, module, arena.allocateFrom(name).address()));
      if (sharedBytes > 0)
        driver.call("cuFuncSetAttribute", handle, MAX_DYNAMIC_SHARED_BYTES, sharedBytes);
      return new Kernel(handle, sharedBytes);
    }
  }

  @Override
  public void launch(Kernel kernel, int blocksX, int blocksY, int threads, long... values) {
    for (int i = 0; i < values.length; i++) {
      parameters.setAtIndex(JAVA_LONG, MOST_PARAMETERS + i, values[i]);
      parameters.setAtIndex(JAVA_LONG, i, parameters.address() + 8L * (MOST_PARAMETERS + i));
    }
    driver.call(
        "cuLaunchKernel",
        kernel.handle(),
        blocksX,
        blocksY,
        1,
        threads,
        1,
        1,
        kernel.sharedBytes(),
        0,
        parameters.address());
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
    driver.status("cuCtxSetCurrent", context);
    if (blas != null) blas.close();
    releases.forEach((handle, release) -> driver.status(release, handle));
    releases.clear();
    driver.status("cuDevicePrimaryCtxRelease_v2", device);
  }
}
