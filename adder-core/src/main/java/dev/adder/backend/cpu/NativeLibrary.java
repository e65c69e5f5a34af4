package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Optional;
import java.util.Random;
import org.jspecify.annotations.Nullable;

/** The C kernels that the build put among the classes. */
@SuppressWarnings("restricted")
final class NativeLibrary implements NativeCalls {
  // One handle serves every function, since each shape of call costs start-up time.
  private static final MethodHandle CALL =
      Linker.nativeLinker()
          .downcallHandle(
              FunctionDescriptor.of(
                  JAVA_LONG, Collections.nCopies(9, JAVA_LONG).toArray(MemoryLayout[]::new)));
  private static final int CLOSE_ON_EXEC = 1;
  private static final boolean ARM = System.getProperty("os.arch", "").equals("aarch64");
  // Why each place failed, if the build has kernels and they could not be loaded.
  private static final List<String> FAILURES = new ArrayList<>();
  private static final @Nullable NativeLibrary LOADED = load();

  private final SymbolLookup symbols;

  NativeLibrary(SymbolLookup symbols) {
    this.symbols = symbols;
  }

  static Optional<NativeLibrary> get() {
    return Optional.ofNullable(LOADED);
  }

  /** Says why the build's kernels could not be loaded, if it has any. */
  static Optional<String> failure() {
    return FAILURES.stream().filter(_ -> LOADED == null).findFirst();
  }

  /** Returns this kind of machine's instruction sets, oldest first. */
  static List<String> instructionSets() {
    return ARM ? List.of("neon", "i8mm") : List.of("avx2", "avx512", "avx512bf16", "amx");
  }

  private static @Nullable NativeLibrary load() {
    String system =
        System.getProperty("os.name", "")
            .toLowerCase(Locale.ROOT)
            .replace("mac os x", "macos")
            .replaceFirst(" .*", "");
    boolean windows = system.equals("windows");
    String name = "libadder-" + system + "-" + (ARM ? "arm64" : "x64") + (windows ? ".dll" : ".so");
    // A temporary folder may be read-only, or forbid running what is in it.
    for (String folder : List.of("java.io.tmpdir", "user.home", "user.dir")) {
      try (InputStream bytes = NativeLibrary.class.getResourceAsStream(name)) {
        if (bytes == null) return null;
        Path place = Path.of(System.getProperty(folder, "."));
        return windows ? loadLasting(bytes.readAllBytes(), place) : loadCopy(bytes, place);
      } catch (IOException | IllegalArgumentException e) {
        FAILURES.add(
            "they could not be loaded from a copy in "
                + System.getProperty(folder)
                + " ("
                + (e instanceof FileSystemException known
                    ? Objects.requireNonNullElse(known.getReason(), "it cannot be written")
                    : e.getMessage())
                + "); free some space there, or name a folder that may hold programs with"
                + " -Djava.io.tmpdir");
      }
    }
    return system.equals("linux") ? loadFromMemory(name) : null;
  }

  private static @Nullable NativeLibrary loadFromMemory(String name) {
    var system = new NativeLibrary(Linker.nativeLinker().defaultLookup());
    long create = system.find("memfd_create");
    try (InputStream bytes = NativeLibrary.class.getResourceAsStream(name);
        Arena arena = Arena.ofConfined()) {
      if (create == 0 || bytes == null) return null;
      long label = arena.allocateFrom(name).address();
      String file =
          "/proc/self/fd/" + (int) system.call(create, label, CLOSE_ON_EXEC, 0, 0, 0, 0, 0, 0, 0);
      Files.write(Path.of(file), bytes.readAllBytes(), StandardOpenOption.WRITE);
      return new NativeLibrary(SymbolLookup.libraryLookup(file, Arena.global()));
    } catch (IOException | IllegalArgumentException e) {
      System.getLogger("dev.adder")
          .log(System.Logger.Level.DEBUG, "Cannot load the kernels from memory", e);
      return null;
    }
  }

  // Windows cannot delete a loaded library, so each build of it has one file, for all processes.
  private static NativeLibrary loadLasting(byte[] bytes, Path folder) throws IOException {
    Path file = folder.resolve("adder-" + Integer.toHexString(Arrays.hashCode(bytes)) + ".dll");
    if (!holds(file, bytes)) {
      Path part =
          Files.write(folder.resolve(freshName() + ".part"), bytes, StandardOpenOption.CREATE_NEW);
      try {
        Files.move(part, file, StandardCopyOption.ATOMIC_MOVE);
      } catch (IOException e) {
        Files.delete(part);
        if (!holds(file, bytes)) throw e;
      }
    }
    return new NativeLibrary(SymbolLookup.libraryLookup(file, Arena.global()));
  }

  // createTempFile would first seed a SecureRandom, which is slow.
  private static String freshName() {
    return ".adder-" + Long.toHexString(new Random().nextLong());
  }

  private static boolean holds(Path file, byte[] bytes) throws IOException {
    return Files.exists(file) && Arrays.equals(Files.readAllBytes(file), bytes);
  }

  private static NativeLibrary loadCopy(InputStream bytes, Path folder) throws IOException {
    Path file = folder.resolve(freshName() + ".so");
    try {
      Files.copy(bytes, file);
      return new NativeLibrary(SymbolLookup.libraryLookup(file, Arena.global()));
    } finally {
      Files.deleteIfExists(file);
    }
  }

  @Override
  public long find(String name) {
    return symbols.find(name).map(MemorySegment::address).orElse(0L);
  }

  @Override
  public long call(
      long function, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
    try {
      return (long) CALL.invokeExact(MemorySegment.ofAddress(function), a, b, c, d, e, f, g, h, i);
    } catch (RuntimeException | Error failure) {
      throw failure;
    } catch (Throwable impossible) {
      throw new IllegalStateException(impossible);
    }
  }
}
