package dev.adder.backend.cpu;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.testing.Fixtures;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/** The kernels, cross-compiled for Arm and called in qemu through remote.c. */
final class EmulatedLibrary implements NativeCalls, AutoCloseable {
  private static final String COMPILER = "aarch64-linux-gnu-gcc";
  private static final long SIZE = 256 << 20;
  private static final long STAGING = 1 << 20;

  private final Arena arena = Arena.ofShared();
  private final List<String> names = new ArrayList<>(List.of(""));
  private final MemorySegment shared;
  private final Process emulator;
  private long used = STAGING;
  private int allocations;

  private EmulatedLibrary(Path folder) throws IOException {
    Path memory = folder.resolve("memory");
    try (var file =
        FileChannel.open(
            memory, StandardOpenOption.CREATE, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
      shared = file.map(FileChannel.MapMode.READ_WRITE, 0, SIZE, arena);
    }
    emulator =
        new ProcessBuilder(
                "qemu-aarch64",
                "-cpu",
                "max",
                "-L",
                "/usr/aarch64-linux-gnu",
                folder + "/remote",
                folder + "/libadder-linux-arm64.so",
                memory.toString(),
                Long.toString(shared.address()),
                Long.toString(SIZE))
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
  }

  static EmulatedLibrary start(Path folder) throws Exception {
    assumeTrue(
        shell("command -v qemu-aarch64 && command -v " + COMPILER, folder),
        "skipped: needs qemu-user and " + COMPILER);
    assertThat(
            shell(
                "CC="
                    + COMPILER
                    + " sh src/main/c/build.sh \"$0\" && "
                    + COMPILER
                    + " -O2 src/test/c/remote.c -o \"$0/remote\"",
                folder))
        .isTrue();
    return new EmulatedLibrary(folder);
  }

  private static boolean shell(String script, Path folder) throws Exception {
    return new ProcessBuilder("sh", "-c", script, folder.toString())
            .directory(Fixtures.ROOT.resolve("adder-core").toFile())
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start()
            .waitFor()
        == 0;
  }

  @Override
  public synchronized long find(String name) {
    if (!names.contains(name)) names.add(name);
    return names.indexOf(name);
  }

  @Override
  public synchronized long call(
      long function, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    String name = names.get((int) function);
    if (name.equals("adder_allocate")) {
      allocations++;
      long start = used;
      used += Math.ceilDiv(a, 64) * 64;
      return shared.asSlice(start, a).fill((byte) 0).address();
    }
    if (name.equals("adder_free")) {
      if (--allocations == 0) used = STAGING;
      return 0;
    }
    // The emulator sees only the shared memory, so the rows to be packed are copied there.
    long second =
        name.equals("adder_pack")
            ? shared.asSlice(0, STAGING).copyFrom(Allocations.ALL.asSlice(b, c * d)).address()
            : b;
    ByteBuffer request =
        ByteBuffer.allocate(64 + 72)
            .order(ByteOrder.LITTLE_ENDIAN)
            .put(name.getBytes(UTF_8))
            .position(64);
    LongStream.of(a, second, c, d, e, f, g, h, i).forEach(request::putLong);
    try {
      emulator.getOutputStream().write(request.array());
      emulator.getOutputStream().flush();
      return Long.reverseBytes(new DataInputStream(emulator.getInputStream()).readLong());
    } catch (IOException failure) {
      throw new UncheckedIOException(failure);
    }
  }

  @Override
  public void close() {
    emulator.destroy();
    arena.close();
  }
}
