package dev.adder.cli;

import dev.adder.Settings;
import java.time.Duration;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** Where a model runs, and the guards. */
sealed class DeviceOptions permits ModelOptions {
  @Option(
      names = "--device",
      paramLabel = "NAME",
      description =
          "auto (the default), a device that `adder devices` lists, or several, as in"
              + " cuda:0,cuda:1.")
  String device = "auto";

  @Option(
      names = {"-t", "--threads"},
      paramLabel = "N",
      description = "CPU threads. Default: one for each physical core.")
  @Nullable Integer threads;

  @Option(
      names = "--max-memory",
      paramLabel = "MB",
      description = "The most memory for weights, context and buffers.")
  @Nullable Long maxMemory;

  @Option(
      names = "--reserve-memory",
      paramLabel = "MB",
      description =
          "Memory to leave free. Default: 4096, or an eighth of a machine under 16 GB; 1024 on a"
              + " GPU.")
  @Nullable Long reserve;

  @Option(
      names = "--timeout",
      paramLabel = "SECONDS",
      description = "How long one step may take. Default: 60.")
  @Nullable Double timeout;

  @Option(
      names = "--warn-celsius",
      paramLabel = "DEGREES",
      description = "Warn when the GPU is this hot. Default: 80.")
  int warnCelsius = Settings.defaults().warnCelsius();

  @Option(
      names = "--abort-celsius",
      paramLabel = "DEGREES",
      description = "Stop when the GPU is this hot. Default: 87.")
  int abortCelsius = Settings.defaults().abortCelsius();

  Settings settings() {
    return deviceSettings();
  }

  final Settings deviceSettings() {
    Settings settings = Settings.defaults().withListener(new Reporter()).withDevice(device);
    if (threads != null) settings = settings.withThreads(threads);
    if (maxMemory != null) settings = settings.withMaxMemoryMb(maxMemory);
    if (reserve != null) settings = settings.withReserveMb(reserve);
    if (timeout != null) settings = settings.withTimeout(Duration.ofNanos((long) (timeout * 1e9)));
    return settings.withCelsiusLimits(warnCelsius, abortCelsius);
  }
}
