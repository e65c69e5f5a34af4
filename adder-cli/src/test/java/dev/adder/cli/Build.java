package dev.adder.cli;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.backend.cpu.CpuBackend;

/** What the jars under test were built with. */
final class Build {
  private Build() {}

  /** Skips a test that starts a JVM without the Vector API, and so needs the C kernels. */
  static void assumeNativeKernels() {
    assumeTrue(
        new CpuBackend()
            .devices().stream().anyMatch(each -> each.usable() && !each.name().contains("vector")),
        "skipped: built without a C compiler");
  }
}
