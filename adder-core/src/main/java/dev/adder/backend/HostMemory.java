package dev.adder.backend;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import dev.adder.Settings;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The machine's RAM, as far as this process's control groups let it go. */
public record HostMemory(long total, long available) {
  private static final long FULL_RESERVE = 4L << 30;

  public static HostMemory now() {
    return read(Path.of("/"));
  }

  static HostMemory read(Path root) {
    Map<String, Long> info = table(root.resolve("proc/meminfo"));
    if (!info.containsKey("MemAvailable")) return withoutProc();
    var memory =
        new HostMemory(
            info.getOrDefault("MemTotal", 0L) << 10, info.getOrDefault("MemAvailable", 0L) << 10);
    for (String line : lines(root.resolve("proc/self/cgroup"))) {
      String[] fields = line.split(":", 3);
      if (fields.length < 3 || !(fields[1].isEmpty() || fields[1].contains("memory"))) continue;
      boolean unified = fields[1].isEmpty();
      Path top = root.resolve(unified ? "sys/fs/cgroup" : "sys/fs/cgroup/memory");
      for (Path group = top.resolve("." + fields[2]).normalize();
          group != null && group.startsWith(top);
          group = group.getParent()) {
        memory = memory.limitedBy(group, unified);
      }
    }
    return memory;
  }

  /** Returns the guard for a load. Machines under 16 GiB keep less than the full reserve free. */
  public MemoryBudget budget(Settings settings) {
    long reserve = total >= 15L << 30 ? FULL_RESERVE : total / 8;
    return new MemoryBudget("RAM", available, reserve, settings);
  }

  /** Returns the most that this process has had resident, or zero where the system does not say. */
  public static long peakResident() {
    return table(Path.of("/proc/self/status")).getOrDefault("VmHWM", 0L) << 10;
  }

  private HostMemory limitedBy(Path group, boolean unified) {
    long limit =
        number(group.resolve(unified ? "memory.max" : "memory.limit_in_bytes"), Long.MAX_VALUE);
    if (limit >= total) return this;
    Map<String, Long> stat = table(group.resolve("memory.stat"));
    String prefix = unified ? "" : "total_";
    long reclaimable =
        stat.getOrDefault(prefix + "inactive_file", 0L)
            + stat.getOrDefault(prefix + "active_file", 0L);
    long used =
        number(group.resolve(unified ? "memory.current" : "memory.usage_in_bytes"), 0)
            - reclaimable;
    return new HostMemory(limit, Math.min(available, Math.max(0, limit - Math.max(0, used))));
  }

  // macOS counts its file cache as used, so free memory alone would refuse nearly everything.
  private static HostMemory withoutProc() {
    var system =
        (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    long total = system.getTotalMemorySize();
    boolean mac = System.getProperty("os.name", "").startsWith("Mac");
    return new HostMemory(
        total,
        mac ? Math.max(system.getFreeMemorySize(), total / 4 * 3) : system.getFreeMemorySize());
  }

  private static Map<String, Long> table(Path file) {
    var table = new HashMap<String, Long>();
    Pattern entry = Pattern.compile("(\\w+):?\\s+(\\d{1,18})\\b.*");
    for (String line : lines(file)) {
      Matcher match = entry.matcher(line);
      if (match.matches()) table.put(match.group(1), Long.parseLong(match.group(2)));
    }
    return table;
  }

  private static long number(Path file, long fallback) {
    List<String> lines = lines(file);
    return !lines.isEmpty() && lines.getFirst().matches("\\d{1,18}")
        ? Long.parseLong(lines.getFirst())
        : fallback;
  }

  private static List<String> lines(Path file) {
    try {
      return Files.readAllLines(file, ISO_8859_1);
    } catch (IOException absent) {
      return List.of();
    }
  }
}
