package dev.adder.cuda;

import dev.adder.Status;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.List;

/** NVIDIA's driver API. It binds nothing of CUDA Graphs or of stream capture. */
final class Driver {
  static final List<String> SYMBOLS =
      List.of(
          "cuInit",
          "cuDriverGetVersion",
          "cuGetErrorString",
          "cuDeviceGetCount",
          "cuDeviceGetName",
          "cuDeviceGetAttribute",
          "cuDeviceGetPCIBusId",
          "cuDeviceTotalMem_v2",
          "cuDevicePrimaryCtxRetain",
          "cuDevicePrimaryCtxRelease_v2",
          "cuCtxSetCurrent",
          "cuMemGetInfo_v2",
          "cuMemAlloc_v2",
          "cuMemFree_v2",
          "cuMemsetD8_v2",
          "cuMemHostAlloc",
          "cuMemFreeHost",
          "cuMemHostRegister_v2",
          "cuMemHostUnregister",
          "cuMemcpyDtoD_v2",
          "cuMemcpyHtoD_v2",
          "cuMemcpyDtoH_v2",
          "cuModuleLoadData",
          "cuModuleUnload",
          "cuModuleGetFunction",
          "cuFuncSetAttribute",
          "cuLaunchKernelEx",
          "cuLaunchCooperativeKernel",
          "cuStreamQuery");

  private static final int OUT_OF_MEMORY = 2;
  private static final int MULTIPROCESSORS = 16;
  private static final int COMPUTE_MODE = 20;
  private static final int MEMORY_KILOHERTZ = 36;
  private static final int MEMORY_BUS_BITS = 37;
  private static final int CAPABILITY_MAJOR = 75;
  private static final int CAPABILITY_MINOR = 76;
  private static final int COOPERATIVE_LAUNCH = 95;
  private static final int SHARED_BYTES_PER_BLOCK = 97;
  private static final int PROHIBITED = 2;

  private final NativeApi api;

  Driver(SymbolLookup library) {
    api = new NativeApi(library, SYMBOLS);
  }

  int status(String name, long... arguments) {
    return api.call(name, arguments);
  }

  void call(String name, long... arguments) {
    check(name, api.call(name, arguments));
  }

  void check(String name, int status) {
    if (status == OUT_OF_MEMORY)
      throw Status.OUT_OF_MEMORY.error(
          "The GPU is out of memory. Close other programs that use it, or lower --context.");
    if (status != 0)
      throw Status.DEVICE_ERROR.error(
          "The GPU failed in %s: %s. Start again, or use --device cpu.", name, describe(status));
  }

  String describe(int status) {
    long text = NativeApi.result(to -> api.call("cuGetErrorString", status, to));
    return text == 0 ? "error " + status : NativeApi.view(text, 1024).getString(0);
  }

  int majorVersion() {
    return (int) NativeApi.result(to -> call("cuDriverGetVersion", to)) / 1000;
  }

  int deviceCount() {
    return (int) NativeApi.result(to -> call("cuDeviceGetCount", to));
  }

  Gpu.Card card(int device) {
    return new Gpu.Card(
        text("cuDeviceGetName", device),
        10 * attribute(CAPABILITY_MAJOR, device) + attribute(CAPABILITY_MINOR, device),
        attribute(MULTIPROCESSORS, device),
        attribute(SHARED_BYTES_PER_BLOCK, device),
        NativeApi.result(to -> call("cuDeviceTotalMem_v2", to, device)));
  }

  boolean isProhibited(int device) {
    return attribute(COMPUTE_MODE, device) == PROHIBITED;
  }

  boolean launchesCooperatively(int device) {
    return attribute(COOPERATIVE_LAUNCH, device) != 0;
  }

  /** Returns bytes a second, from the memory's clock, which transfers on both edges. */
  double ratedBandwidth(int device) {
    return 2e3 * attribute(MEMORY_KILOHERTZ, device) * attribute(MEMORY_BUS_BITS, device) / 8;
  }

  String busId(int device) {
    return text("cuDeviceGetPCIBusId", device);
  }

  private int attribute(int which, int device) {
    return (int) NativeApi.result(to -> call("cuDeviceGetAttribute", to, which, device));
  }

  private String text(String getter, int device) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment text = arena.allocate(256);
      call(getter, text.address(), text.byteSize() - 1, device);
      return text.getString(0);
    }
  }
}
