package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.adder.Status;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** NVIDIA's run-time compiler. Threads may share it. */
final class Nvrtc {
  private static final List<String> SYMBOLS =
      List.of(
          "nvrtcVersion",
          "nvrtcCreateProgram",
          "nvrtcCompileProgram",
          "nvrtcGetProgramLogSize",
          "nvrtcGetProgramLog",
          "nvrtcGetCUBINSize",
          "nvrtcGetCUBIN",
          "nvrtcDestroyProgram");

  private final NativeApi api;

  Nvrtc(SymbolLookup library) {
    api = new NativeApi(library, SYMBOLS);
  }

  long version() {
    return NativeApi.result(both -> api.require("nvrtcVersion", both, both + 4));
  }

  boolean isAtLeast(int major, int minor) {
    return Long.rotateLeft(version(), 32) >= ((long) major << 32 | minor);
  }

  /** Returns machine code for one architecture; for Hopper, with its own instructions. */
  byte[] compile(String source, int architecture) {
    try (Arena arena = Arena.ofConfined()) {
      long program =
          NativeApi.result(
              to ->
                  api.require(
                      "nvrtcCreateProgram",
                      to,
                      arena.allocateFrom(source).address(),
                      arena.allocateFrom("adder.cu").address()));
      try {
        long[] options =
            Stream.of(
                    "--gpu-architecture=sm_" + architecture + (architecture == 90 ? "a" : ""),
                    "--std=c++17",
                    "--device-as-default-execution-space")
                .mapToLong(option -> arena.allocateFrom(option).address())
                .toArray();
        if (api.call(
                "nvrtcCompileProgram",
                program,
                options.length,
                arena.allocateFrom(JAVA_LONG, options).address())
            != 0) {
          String log =
              fetch("nvrtcGetProgramLog", program, arena)
                  .getString(0)
                  .lines()
                  .filter(line -> line.contains("error"))
                  .limit(5)
                  .collect(Collectors.joining(" "));
          throw Status.DEVICE_ERROR.error(
              "NVRTC cannot compile the kernels for sm_%d (%s). Install a newer one, or use"
                  + " --device cpu.",
              architecture, log);
        }
        return fetch("nvrtcGetCUBIN", program, arena).toArray(JAVA_BYTE);
      } finally {
        api.call("nvrtcDestroyProgram", arena.allocateFrom(JAVA_LONG, program).address());
      }
    }
  }

  private MemorySegment fetch(String getter, long program, Arena arena) {
    MemorySegment bytes =
        arena.allocate(NativeApi.result(size -> api.require(getter + "Size", program, size)));
    api.require(getter, program, bytes.address());
    return bytes;
  }
}
