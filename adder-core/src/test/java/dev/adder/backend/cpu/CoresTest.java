package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.ToLongFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each system's answer is played here as its documentation describes it. */
class CoresTest {
  private record Playing(String name, ToLongFunction<long[]> function) implements NativeCalls {
    @Override
    public long find(String wanted) {
      return wanted.equals(name) ? 1 : 0;
    }

    @Override
    public long call(
        long address, long a, long b, long c, long d, long e, long f, long g, long h, long i) {
      return function.applyAsLong(new long[] {a, b, c});
    }
  }

  private static MemorySegment at(long address) {
    return MemorySegment.ofAddress(address).reinterpret(1024);
  }

  @Test
  void linuxCountsTheCoresOfTheProcessorsThatAreAllowed(@TempDir Path root) throws IOException {
    for (int cpu = 0; cpu < 8; cpu++)
      Files.writeString(
          Files.createDirectories(root.resolve("sys/devices/system/cpu/cpu" + cpu + "/topology"))
              .resolve("thread_siblings_list"),
          cpu % 4 + "," + (cpu % 4 + 4));
    Files.writeString(
        Files.createDirectories(root.resolve("proc/self")).resolve("status"),
        "Name:\tjava\nCpus_allowed:\t00000000,00000037\n");
    assertThat(Cores.onLinux(root)).isEqualTo(3);
  }

  @Test
  void macOsIsAskedForItsPhysicalCores() {
    ToLongFunction<long[]> sysctl =
        given -> {
          at(given[1])
              .set(JAVA_INT, 0, at(given[0]).getString(0).equals("hw.physicalcpu") ? 6 : 12);
          return 0;
        };
    assertThat(Cores.onMac(new Playing("sysctlbyname", sysctl))).isEqualTo(6);
  }

  @Test
  void windowsListsARecordForEachCore() {
    ToLongFunction<long[]> list =
        given -> {
          for (int core = 0; core < 6; core++) at(given[1]).set(JAVA_INT, 48L * core + 4, 48);
          at(given[2]).set(JAVA_INT, 0, 6 * 48);
          return 1;
        };
    assertThat(Cores.onWindows(new Playing("GetLogicalProcessorInformationEx", list))).isEqualTo(6);
    assertThat(Cores.onWindows(new Playing("GetLogicalProcessorInformationEx", _ -> 0))).isZero();
  }
}
