package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Device;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.backend.reference.ReferenceBackend;
import dev.adder.io.Sizes;
import dev.adder.program.Cut;
import dev.adder.program.Program;
import dev.adder.quantise.Budget;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Stream;

/** Finds the device that the settings name. */
public final class Backends {
  /** A device and the back end that drives it. */
  public record Target(Backend backend, Device device) {
    /** Returns the memory that a model may take there now. */
    public Budget budget(Settings settings) {
      return new Budget(backend, backend.budget(device, settings).room(), settings);
    }

    /** Loads a program, and gives the CPU its first layers if the device cannot hold them all. */
    Runner load(Program program, Settings settings) {
      if (!program.isCausal() && !backend.runsEncoders())
        throw Status.UNSUPPORTED.error("Encoders do not run there.");
      try {
        return backend.load(program, device, settings);
      } catch (AdderException refusal) {
        if (backend.isHost() || refusal.status() != Status.OUT_OF_MEMORY) throw refusal;
        Cut cut = SplitRunner.cutFor(program, this, settings).orElseThrow(() -> refusal);
        settings
            .listener()
            .notice(
                "The model does not fit on "
                    + device.name()
                    + ", so the CPU runs its first layers: "
                    + Sizes.megabytes(cut.before(1).weightBytes())
                    + " of "
                    + Sizes.megabytes(program.weightBytes())
                    + ".");
        return SplitRunner.load(cut, this, settings);
      }
    }
  }

  private static final Set<Status> DEVICES_OWN =
      Set.of(Status.OUT_OF_MEMORY, Status.UNSUPPORTED, Status.DEVICE_ERROR);

  private Backends() {}

  /** Returns every device, in the order that "auto" tries them. */
  public static List<Target> all() {
    return backends().flatMap(Backends::targets).toList();
  }

  /**
   * Does some work on the first device that takes it. Only "auto" goes on after a refusal, to the
   * other GPUs and then the CPU, whose refusal stands.
   *
   * @param passedOver hears of each device that refused
   */
  public static <T> T onFirstThatTakes(
      Target first, Settings settings, Function<Target, T> work, Consumer<String> passedOver) {
    var left = new ArrayDeque<>(List.of(first));
    for (boolean listed = false; ; listed = true) {
      Target target = left.removeFirst();
      try {
        return work.apply(target);
      } catch (AdderException refusal) {
        if (target.backend.isHost()
            || !settings.device().equals("auto")
            || !DEVICES_OWN.contains(refusal.status())) throw refusal;
        if (!listed) left.addAll(alternativesTo(first));
        passedOver.accept(
            "Using "
                + left.getFirst().device.name()
                + " rather than "
                + target.device.name()
                + ". "
                + refusal.getMessage());
      }
    }
  }

  private static List<Target> alternativesTo(Target first) {
    return backends()
        .filter(Backend::mayHaveHardware)
        .flatMap(Backends::targets)
        .filter(
            each ->
                each.device.present()
                    && each.device.usable()
                    && !each.device.name().equals(first.device.name()))
        .toList();
  }

  /** Picks a device for a program. It takes the CPU where the device has no kernels for it. */
  public static Target choose(Settings settings, Program program) {
    return chooseOrCpu(
        settings, backend -> program.isCausal() || backend.runsEncoders(), "Encoders");
  }

  /** Does the same for a program over views. */
  public static Target chooseForImages(Settings settings) {
    return chooseOrCpu(settings, Backend::takesImages, "Image models");
  }

  private static Target chooseOrCpu(Settings settings, Predicate<Backend> suits, String kind) {
    Target target = choose(settings);
    if (suits.test(target.backend)) return target;
    settings
        .listener()
        .notice(kind + " do not run on " + target.device.name() + ", so this one uses the CPU.");
    return choose(settings.withDevice("cpu"));
  }

  /** Picks a device. It never passes over hardware in silence. */
  public static Target choose(Settings settings) {
    String name = settings.device();
    var passed = new ArrayList<Device>();
    for (Backend backend :
        backends()
            .filter(
                each ->
                    name.equals("auto")
                        ? each.mayHaveHardware()
                        : (name + ":").startsWith(each.name() + ":"))
            .toList()) {
      for (Target target :
          targets(backend)
              .filter(each -> !name.equals("auto") || each.device.present())
              .filter(each -> !name.contains(":") || each.device.name().equals(name))
              .toList()) {
        if (target.device.usable()) {
          // The reference is so slow that it would look like a hang.
          if (name.equals("auto") && backend instanceof ReferenceBackend)
            CpuBackend.checkKernelsLoaded();
          passed.stream()
              .filter(Device::present)
              .forEach(
                  device ->
                      settings
                          .listener()
                          .notice("Not using " + device.name() + ": " + device.problem() + "."));
          return target;
        }
        passed.add(target.device);
      }
    }
    if (passed.isEmpty())
      throw Status.NOT_FOUND.error(
          "There is no device '%s'. `adder devices` lists those there are.", name);
    throw Status.UNSUPPORTED.error(
        "The device '%s' cannot be used: %s.", name, passed.getLast().problem());
  }

  /** Finds a back end by name, whether or not it has a device here. */
  public static Optional<Backend> named(String name) {
    return backends().filter(backend -> backend.name().equals(name)).findFirst();
  }

  private static Stream<Target> targets(Backend backend) {
    return backend.devices().stream().map(device -> new Target(backend, device));
  }

  private static Stream<Backend> backends() {
    // By name, CUDA comes before Vulkan.
    Stream<Backend> plugged =
        ServiceLoader.load(Backend.class, Backend.class.getClassLoader()).stream()
            .map(ServiceLoader.Provider::get)
            .sorted(Comparator.comparing(Backend::name));
    return Stream.concat(plugged, Stream.of(new CpuBackend(), new ReferenceBackend()));
  }
}
