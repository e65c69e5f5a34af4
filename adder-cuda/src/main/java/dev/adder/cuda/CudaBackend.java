package dev.adder.cuda;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Device;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.io.Sizes;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** NVIDIA GPUs of compute capability 8.0 and later, as "cuda:0" and so on. */
public final class CudaBackend implements Backend {
  private static final int OLDEST_ARCHITECTURE = 80;
  private static final int NO_DEVICE = 100;

  private final Tuning tuning;

  public CudaBackend() {
    this(Tuning.fromProperties());
  }

  CudaBackend(Tuning tuning) {
    this.tuning = tuning;
  }

  @Override
  public String name() {
    return "cuda";
  }

  @Override
  public boolean isHost() {
    return false;
  }

  @Override
  public Optional<String> whyNot(Step step, Program program, Device device, Settings settings) {
    return Support.whyNot(step, program, settings);
  }

  @Override
  public List<Device> devices() {
    try {
      Optional<Driver> driver = Libraries.here().driver().map(Driver::new);
      if (driver.isEmpty()) return unusable("no NVIDIA driver is installed", false);
      int status = driver.get().status("cuInit", 0);
      if (status != 0)
        return unusable(
            "the driver reports: " + driver.get().describe(status), status != NO_DEVICE);
      int count = driver.get().deviceCount();
      return count == 0
          ? unusable("the driver sees no GPU", false)
          : IntStream.range(0, count).mapToObj(index -> describe(driver.get(), index)).toList();
    } catch (AdderException e) {
      return unusable(String.valueOf(e.getMessage()), true);
    }
  }

  @Override
  public Footprint footprint(Program program, Settings settings) {
    return CudaRunner.leastFootprint(program, settings);
  }

  @Override
  public MemoryBudget budget(Device device, Settings settings) {
    try (Gpu gpu = open(device)) {
      gpu.bind();
      return CudaRunner.budget(gpu, settings);
    }
  }

  @Override
  public double bandwidth(Device device, Settings settings) {
    return driver().ratedBandwidth(index(device));
  }

  @Override
  public Runner load(Program program, Device device, Settings settings) {
    return load(open(device), program, settings);
  }

  static Gpu open(Device device) {
    Driver driver = driver();
    return new DriverGpu(
        driver,
        index(device),
        new Nvrtc(Libraries.here().toolkit("nvrtc", driver.majorVersion()).orElseThrow()));
  }

  private static Driver driver() {
    return new Driver(Libraries.here().driver().orElseThrow());
  }

  private static int index(Device device) {
    return Integer.parseInt(device.name().substring("cuda:".length()));
  }

  Runner load(Gpu gpu, Program program, Settings settings) {
    try {
      return new CudaRunner(gpu, program, settings, tuning);
    } catch (RuntimeException | Error e) {
      gpu.close();
      if (e instanceof AdderException refusal && refusal.status() == Status.OUT_OF_MEMORY)
        throw Status.OUT_OF_MEMORY
            .error("%s Or use --device cpu.", refusal.getMessage())
            .because(e);
      throw e;
    }
  }

  static Device describe(Driver driver, int index) {
    Gpu.Card card = driver.card(index);
    int major = driver.majorVersion();
    String problem = null;
    if (card.architecture() < OLDEST_ARCHITECTURE) problem = "the kernels need sm_80 or later";
    else if (major < Libraries.OLDEST_MAJOR)
      problem = "the driver is older than CUDA 12; update it";
    else if (driver.isProhibited(index))
      problem = "its compute mode is Prohibited; change that with `nvidia-smi -c DEFAULT`";
    else if (!driver.launchesCooperatively(index))
      problem = "its driver has no cooperative launches; use Vulkan";
    else if (Libraries.here().toolkit("nvrtc", major).isEmpty())
      problem = "NVRTC is missing; install it with `" + Libraries.INSTALL + "`";
    String advice =
        problem == null
                && Libraries.here()
                    .locate("cublasLt", major)
                    .or(() -> Libraries.here().locate("cublasLt", Libraries.OLDEST_MAJOR))
                    .isEmpty()
            ? "; prompts are faster with cuBLASLt: `" + Libraries.INSTALL + "`"
            : "";
    return new Device(
        "cuda:" + index,
        card.name()
            + ", sm_"
            + card.architecture()
            + ", "
            + Sizes.megabytes(card.memory())
            + advice,
        problem,
        true);
  }

  private List<Device> unusable(String problem, boolean present) {
    return List.of(new Device("cuda:0", "NVIDIA GPUs", problem, present));
  }
}
