package dev.adder.backend.cpu;

import dev.adder.Settings;
import dev.adder.backend.Backend;
import dev.adder.backend.Capacity;
import dev.adder.backend.Deadline;
import dev.adder.backend.Device;
import dev.adder.backend.HostMemory;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.program.Program;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;

/** The CPU, as one device for each set of kernels that it can run: "cpu:avx2", "cpu:vector". */
public final class CpuBackend implements Backend {
  private static final int ROWS = 512;
  private static final int FEWEST_ROWS = 32;
  private static final int OUTPUTS = 32;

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
              : "this build has none that load here; install gcc or clang, and delete"
                  + " adder-cli/target to build again";
      devices.add(new Device("cpu:native", "native kernels", problem, true));
    }
    boolean hasModule = ModuleLayer.boot().findModule("jdk.incubator.vector").isPresent();
    devices.add(
        new Device(
            "cpu:vector",
            "the Java Vector API",
            hasModule ? null : "start Java with --add-modules jdk.incubator.vector",
            true));
    return devices;
  }

  @Override
  public Runner load(Program program, Device device, Settings settings) {
    // BF16 dot products sum two terms at a time, which is not the exact order.
    Kernels kernels =
        settings.exact()
            ? new ExactKernels(kernelsOf(device.name().replace("bf16", "")))
            : kernelsOf(device.name());
    int threads = settings.threads().orElseGet(Cores::physical);
    MemoryBudget budget = HostMemory.now().budget(settings);
    long weights = PackedWeights.bytes(program);
    // Where memory is tight, shorter chunks of a prompt leave more of it to the context.
    int rows = ROWS;
    while (rows > FEWEST_ROWS
        && Workspace.bytes(program, kernels, rows, OUTPUTS, threads)
            > (budget.room() - weights) / 4) rows /= 2;
    Capacity capacity =
        budget.fit(
            program,
            weights + Workspace.bytes(program, kernels, rows, OUTPUTS, threads),
            Positions.slotOffset(program, Integer.MAX_VALUE),
            rows,
            OUTPUTS);
    var memory = new Allocations(kernels);
    var team = new Team(threads);
    try {
      return new CpuRunner(
          program,
          capacity,
          new CpuRunner.Parts(
              kernels,
              team,
              memory,
              new PackedWeights(program, kernels, memory, team),
              new Workspace(program, kernels, capacity, threads, memory),
              new Positions(program, capacity, budget, memory),
              new Deadline(settings.timeout())));
    } catch (RuntimeException | Error e) {
      team.close();
      memory.close();
      throw e;
    }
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
