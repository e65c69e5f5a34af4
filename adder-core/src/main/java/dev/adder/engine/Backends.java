package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Device;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.backend.reference.ReferenceBackend;
import dev.adder.program.Program;
import dev.adder.program.Step;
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
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Finds the device that the settings name. */
public final class Backends {
  /** A device and the back end that drives it. */
  public record Target(Backend backend, Device device) {
    /** Returns the memory that a model may take there now. */
    public Budget budget(Settings settings) {
      return new Budget(backend, room(settings), settings);
    }

    public long room(Settings settings) {
      return backend.budget(device, settings).room();
    }

    public Runner load(Program program, Settings settings) {
      check(program, settings);
      return backend.load(program, device, settings);
    }

    /** Throws if the back end names a step that it cannot run there. */
    public void check(Program program, Settings settings) {
      for (Step step : program.steps()) {
        Optional<String> reason = backend.whyNot(step, program, device, settings);
        if (reason.isPresent())
          throw Status.UNSUPPORTED.error(
              "%s cannot run the model's %s: %s. Use --device cpu.",
              device.name(), step.label(), reason.get());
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
    return usableBesides(
        first, backends().filter(Backend::mayHaveHardware).flatMap(Backends::targets));
  }

  private static List<Target> usableBesides(Target first, Stream<Target> targets) {
    return targets
        .filter(
            each ->
                each.device.present()
                    && each.device.usable()
                    && !each.device.name().equals(first.device.name()))
        .toList();
  }

  /**
   * Returns the other cards that "auto" may add to one. Another back end's would be the same cards
   * again.
   */
  static List<Target> spares(Target first, Settings settings) {
    return !settings.device().equals("auto") || first.backend.isHost()
        ? List.of()
        : usableBesides(first, targets(first.backend));
  }

  /** Returns the memory that a model may take on some devices together. */
  public static Budget budget(List<Target> targets, Settings settings) {
    return targets.size() == 1
        ? targets.getFirst().budget(settings)
        : new Budget(
            targets.getLast().backend,
            LongStream.of(Placement.rooms(targets, settings)).sum(),
            settings);
  }

  /** Picks a device for each name in the settings. It never passes over hardware in silence. */
  public static List<Target> choose(Settings settings) {
    List<String> names = List.of(settings.device().split("\\s*,\\s*", -1));
    if (names.size() > 1 && names.contains("auto"))
      throw Status.INVALID_ARGUMENT.error(
          "A list of devices cannot hold auto. Name each, as in cuda:0,cuda:1.");
    return names.stream().map(name -> choose(name, settings)).toList();
  }

  private static Target choose(String name, Settings settings) {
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
