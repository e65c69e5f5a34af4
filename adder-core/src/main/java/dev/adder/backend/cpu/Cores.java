package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.math.BigInteger;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;

/** Counts cores. Two threads on one core share its SIMD units, and only add to each barrier. */
@SuppressWarnings("restricted")
final class Cores {
  private static final int RELATION_PROCESSOR_CORE = 0;
  private static final int WINDOWS_LIST_BYTES = 1 << 18;

  private Cores() {}

  /** Returns the physical cores, but no more than this process may use. */
  static int physical() {
    String system = System.getProperty("os.name", "");
    int cores =
        system.startsWith("Windows")
            ? onWindows(new NativeLibrary(SymbolLookup.libraryLookup("kernel32", Arena.global())))
            : system.startsWith("Mac")
                ? onMac(new NativeLibrary(Linker.nativeLinker().defaultLookup()))
                : onLinux(Path.of("/"));
    int allowed = Runtime.getRuntime().availableProcessors();
    return cores <= 0 ? allowed : Math.min(cores, allowed);
  }

  // Each of these gives zero where the system does not tell.
  static int onLinux(Path root) {
    var cores = new HashSet<String>();
    try {
      for (String line : Files.readAllLines(root.resolve("proc/self/status"), ISO_8859_1)) {
        if (!line.startsWith("Cpus_allowed:")) continue;
        var allowed = new BigInteger(line.replaceAll(".*\\s|,", ""), 16);
        for (int cpu = 0; cpu < allowed.bitLength(); cpu++) {
          Path siblings =
              root.resolve("sys/devices/system/cpu/cpu" + cpu + "/topology/thread_siblings_list");
          if (allowed.testBit(cpu) && Files.exists(siblings)) cores.add(Files.readString(siblings));
        }
      }
    } catch (IOException noTopology) {
      return 0;
    }
    return cores.size();
  }

  static int onMac(NativeCalls system) {
    long sysctl = system.find("sysctlbyname");
    if (sysctl == 0) return 0;
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment count = arena.allocate(JAVA_INT);
      long name = arena.allocateFrom("hw.physicalcpu").address();
      system.call(
          sysctl,
          name,
          count.address(),
          arena.allocateFrom(JAVA_LONG, 4).address(),
          0,
          0,
          0,
          0,
          0,
          0);
      return count.get(JAVA_INT, 0);
    }
  }

  // The answer is a record for each core, whose second word is its size.
  static int onWindows(NativeCalls system) {
    long list = system.find("GetLogicalProcessorInformationEx");
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment records = arena.allocate(WINDOWS_LIST_BYTES, 8);
      MemorySegment length = arena.allocateFrom(JAVA_INT, WINDOWS_LIST_BYTES);
      if (list == 0
          || (int)
                  system.call(
                      list,
                      RELATION_PROCESSOR_CORE,
                      records.address(),
                      length.address(),
                      0,
                      0,
                      0,
                      0,
                      0,
                      0)
              == 0) return 0;
      int cores = 0;
      for (long at = 0;
          at < length.get(JAVA_INT, 0);
          at += Math.max(8, records.get(JAVA_INT, at + 4))) cores++;
      return cores;
    }
  }
}
