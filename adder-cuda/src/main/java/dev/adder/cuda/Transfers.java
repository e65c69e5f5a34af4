package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.program.Buffer;
import dev.adder.program.Program;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Moves a program's input and output rows between the host, where they are dense, and the device,
 * where they are padded.
 */
final class Transfers {
  private final Gpu gpu;
  private final Map<Buffer, Long> offsets = new HashMap<>();
  private final long base;

  /**
   * Makes room of its own for a batch's rows, which the megakernel uses; a stepper has its buffers.
   */
  Transfers(Gpu gpu, Program program, int rows) {
    this.gpu = gpu;
    long bytes = 0;
    for (Buffer buffer : buffers(program)) {
      offsets.put(buffer, bytes);
      bytes += Layout.aligned(rows * rowBytes(buffer));
    }
    base = bytes == 0 ? 0 : gpu.allocate(bytes);
  }

  private static List<Buffer> buffers(Program program) {
    return Stream.concat(program.inputRows().stream(), program.outputRows().stream())
        .distinct()
        .toList();
  }

  private static long rowBytes(Buffer buffer) {
    return 4L * Layout.stride(buffer.width());
  }

  long base() {
    return base;
  }

  long offset(Buffer buffer) {
    return requireNonNull(offsets.get(buffer));
  }

  void upload(MemorySegment dense, Buffer buffer, int rows, long to) {
    long width = 4L * buffer.width();
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment padded =
          width == rowBytes(buffer)
              ? dense.asSlice(0, rows * width)
              : arena.allocate(rows * rowBytes(buffer));
      for (int row = 0; width != rowBytes(buffer) && row < rows; row++)
        MemorySegment.copy(dense, row * width, padded, row * rowBytes(buffer), width);
      gpu.upload(to, padded);
    }
  }

  void download(long from, Buffer buffer, int rows, MemorySegment dense) {
    long width = 4L * buffer.width();
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment padded =
          width == rowBytes(buffer)
              ? dense.asSlice(0, rows * width)
              : arena.allocate(rows * rowBytes(buffer));
      gpu.download(padded, from);
      for (int row = 0; width != rowBytes(buffer) && row < rows; row++)
        MemorySegment.copy(padded, row * rowBytes(buffer), dense, row * width, width);
    }
  }
}
