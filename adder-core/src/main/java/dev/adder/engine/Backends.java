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
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.List;
import java.util.Optional;
import java.util.ServiceLoader;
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

    /** Says whether a load that failed here should be tried on the CPU. */
    public boolean yieldsAfter(AdderException refusal, Settings settings) {
      return backend.yieldsToCpu()
          && settings.device().equals("auto")
          && EnumSet.of(Status.OUT_OF_MEMORY, Status.UNSUPPORTED, Status.DEVICE_ERROR)
              .contains(refusal.status());
    }
  }

  private Backends() {}

  /** Returns every device, in the order that "auto" tries them. */
  public static List<Target> all() {
    return backends().flatMap(Backends::targets).toList();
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
