package dev.adder.backend.cpu;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Capacity;
import dev.adder.backend.Deadline;
import dev.adder.backend.Device;
import dev.adder.backend.Footprint;
import dev.adder.backend.HostMemory;
import dev.adder.backend.InputWatcher;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.io.Sizes;
import dev.adder.program.Program;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** The CPU, as one device for each set of kernels that it can run: "cpu:avx2", "cpu:vector". */
public final class CpuBackend implements Backend {
  private static final int ROWS = 512;

  private static final int OUTPUTS = 32;
  private static final int USUAL_CONTEXT = 4096;
  private static final long READING_BYTES = 256 << 20;

  private final Supplier<List<Kernels>> nativeKernels;

  public CpuBackend() {
    this(
        () ->
            NativeLibrary.get()
                .map(library -> NativeKernels.usable(library, NativeLibrary.instructionSets()))
                .orElse(List.of()));
  }

  CpuBackend(Supplier<List<Kernels>> nativeKernels) {
    this.nativeKernels = nativeKernels;
  }

  @Override
  public String name() {
    return "cpu";
  }

  @Override
  public List<Device> devices() {
    var devices = new ArrayList<Device>();
    for (Kernels kernels : nativeKernels.get())
      devices.add(new Device("cpu:" + kernels.name(), "native kernels", null, true));
    if (devices.isEmpty()) {
      String problem =
          NativeLibrary.get().isPresent()
              ? "this processor lacks AVX2 or NEON dot products"
              : NativeLibrary.failure()
                  .orElse(
                      "this build has none for this system; install gcc or clang, and delete"
                          + " adder-cli/target to build again");
      devices.add(new Device("cpu:native", "native kernels", problem, true));
    }
    boolean hasModule = ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent();
    devices.add(
        new Device(
            "cpu:vector",
            "the Java Vector API",
            hasModule
                ? null
                : "start Java with --add-modules jdk.incubator.vector, as the adder script does"
                    + " when this device is named",
            true));
    return devices;
  }

  @Override
  public Footprint footprint(Program program, Settings settings) {
    return footprint(
        program,
        kernels(devices().getFirst(), settings),
        PackedWeights.bytes(program.matrices())
            + ExpertCache.wholeBytes(program)
            + MemoryBudget.leastStateBytes(program, settings),
        Capacity.rowsFor(program, outputs(program, settings), 1),
        outputs(program, settings),
        threads(settings));
  }

  @Override
  public MemoryBudget budget(Device device, Settings settings) {
    return HostMemory.now().budget(settings);
  }

  @Override
  public double bandwidth(Device device, Settings settings) {
    return Bandwidth.measure(kernels(device, settings), threads(settings));
  }

  @Override
  public Runner load(Program program, Device device, Settings settings) {

    Kernels kernels = kernels(device, settings);
    long weights =
        PackedWeights.bytes(program.matrices())
            + ExpertCache.leastBytes(program)
            + MemoryBudget.leastStateBytes(program, settings);
    long spare = budget(device, settings).room() - weights;
    // Where memory is tight, shorter chunks of a prompt leave more of it to the context.
    int outputs = outputs(program, settings);
    int fewest = Capacity.rowsFor(program, outputs, 1);
    int rows = Capacity.rowsFor(program, outputs, ROWS);
    while (rows / 2 >= fewest
        && !isAffordable(
            program,
            settings,
            footprint(program, kernels, 0, rows, outputs, threads(settings)),
            spare)) rows /= 2;
    return load(program, device, settings, rows, outputs, null);
  }

  /**
   * Makes a runner for measuring a model of any size. It reads each weight from its source at every
   * run, and so holds none; and it shows a watcher what each matrix is multiplied by.
   */
  public Runner stream(
      Program program, Settings settings, int rows, int outputs, InputWatcher watcher) {
    Device device =
        devices().stream()
            .filter(Device::usable)
            .findFirst()
            .orElseThrow(
                () ->
                    Status.UNSUPPORTED.error(
                        "Measuring quality needs the CPU kernels: %s.",
                        devices().getLast().problem()));
    return load(
        program,
        device,
        settings.withContext(Math.min(rows, program.maxPositions())),
        rows,
        outputs,
        watcher);
  }

  // Experts get what a usual context leaves, less room for the process and for reading them in.
  private static long expertBytes(Program program, Footprint others, MemoryBudget budget) {
    int context =
        budget.settings().context().orElse(Math.min(program.maxPositions(), USUAL_CONTEXT));
    long left = budget.room() - others.bytes(context);
    long whole = ExpertCache.wholeBytes(program);
    return left >= whole
        ? whole
        : Math.max(ExpertCache.leastBytes(program), left - Math.min(left / 8, READING_BYTES));
  }

  private static int outputs(Program program, Settings settings) {
    return Capacity.outputsFor(program, settings, OUTPUTS);
  }

  private static boolean isAffordable(
      Program program, Settings settings, Footprint buffers, long spare) {
    int context =
        Math.min(
            program.maxPositions(),
            settings.context().orElse(MemoryBudget.SHORTEST_DEFAULT_CONTEXT));
    return buffers.fixedBytes() <= spare / 4 && buffers.bytes(context) <= spare;
  }

  private static Footprint footprint(
      Program program, Kernels kernels, long weights, int rows, int outputs, int threads) {
    return Pages.layoutOf(program)
        .footprint(
            weights
                + ExpertSpace.bytes(program, rows)
                + Workspace.bytes(program, kernels, rows, outputs, threads)
                + (program.hasGrids()
                    ? GridPhases.bytes(program, Workspace.plan(program, rows, threads), threads)
                    : 0),
            rows);
  }

  private Runner load(
      Program program,
      Device device,
      Settings settings,
      int rows,
      int outputs,
      @Nullable InputWatcher watcher) {
    Kernels kernels = kernels(device, settings);
    int threads = threads(settings);
    MemoryBudget budget = budget(device, settings);
    long weights =
        (watcher == null ? PackedWeights.bytes(program.matrices()) : 0)
            + MemoryBudget.leastStateBytes(program, settings);
    long experts =
        expertBytes(program, footprint(program, kernels, weights, rows, outputs, threads), budget);
    Capacity capacity =
        budget.fit(
            program,
            footprint(program, kernels, weights + experts, rows, outputs, threads),
            rows,
            outputs);
    if (experts < ExpertCache.wholeBytes(program))
      settings
          .listener()
          .notice(
              "Of the experts' "
                  + Sizes.megabytes(ExpertCache.wholeBytes(program))
                  + ", "
                  + Sizes.megabytes(experts)
                  + " fit in memory. The others are read when they are picked.");
    var memory = new Allocations(kernels);
    var team = Team.of(threads);
    try {
      return new CpuRunner(
          program,
          capacity,
          new CpuRunner.Parts(
              kernels,
              team,
              memory,
              watcher == null
                  ? new PackedWeights(program.matrices(), kernels, memory, team)
                  : new StreamedWeights(program, kernels, memory, threads),
              watcher,
              new Workspace(program, kernels, capacity, threads, memory),
              new Positions(program, capacity, budget, memory),
              experts == 0
                  ? null
                  : ExpertSpace.of(
                      program,
                      rows,
                      new ExpertCache(program, experts, kernels, memory, team),
                      memory),
              new Deadline(settings.timeout())));
    } catch (RuntimeException | Error e) {
      team.close();
      memory.close();
      throw e;
    }
  }

  /** Throws if the build has kernels that could not be loaded, which the user can mend. */
  public static void checkKernelsLoaded() {
    Optional<String> failure = NativeLibrary.failure();
    if (failure.isPresent())
      throw Status.DEVICE_ERROR.error("The CPU kernels cannot be used: %s.", failure.get());
  }

  /** Returns the threads that the settings ask for, or else one for each physical core. */
  public static int threads(Settings settings) {
    return settings.threads().orElseGet(Cores::physical);
  }

  private Kernels kernels(Device device, Settings settings) {
    // BF16 dot products sum two terms at a time, which is not the exact order.
    return settings.exact()
        ? new ExactKernels(kernelsOf(device.name().replaceFirst("avx512bf16|amx.*", "avx512")))
        : kernelsOf(device.name());
  }

  private Kernels kernelsOf(String device) {
    return nativeKernels.get().stream()
        .filter(each -> device.equals("cpu:" + each.name()))
        .findFirst()
        .orElseGet(CpuBackend::vectorKernels);
  }

  private static Kernels vectorKernels() {
    // The module is optional, so a named module does not read it until told to.
    ModuleLayer.boot()
        .findModule("jdk.incubator.vector")
        .ifPresent(CpuBackend.class.getModule()::addReads);
    return new VectorKernels();
  }
}
