package dev.adder.backend.cpu;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;

/** Counts cores. Two threads on one core share its SIMD units, and only add to each barrier. */
final class Cores {
  private Cores() {}

  /** Returns the physical cores, but no more than this process may use. */
  static int physical() {
    int allowed = Runtime.getRuntime().availableProcessors();
    var cores = new HashSet<String>();
    try (var processors =
        Files.newDirectoryStream(Path.of("/sys/devices/system/cpu"), "cpu[0-9]*")) {
      for (Path processor : processors)
        cores.add(Files.readString(processor.resolve("topology/thread_siblings_list")));
    } catch (IOException noTopology) {
      return allowed;
    }
    return Math.clamp(cores.size(), 1, allowed);
  }
}
