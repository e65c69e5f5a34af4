package dev.adder.vulkan;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.backend.Backend;
import dev.adder.backend.Capacity;
import dev.adder.backend.Device;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.io.Sizes;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Any GPU with a driver for Vulkan 1.1 or later, as "vulkan:0" and so on. */
public final class VulkanBackend implements Backend {
  private final UnaryOperator<Traits> adjustment;

  public VulkanBackend() {
    this(Traits::switched);
  }

  VulkanBackend(UnaryOperator<Traits> adjustment) {
    this.adjustment = adjustment;
  }

  @Override
  public String name() {
    return "vulkan";
  }

  @Override
  public boolean isHost() {
    return false;
  }

  // Starting the drivers would slow every start on a machine that has only a software one.
  @Override
  public boolean mayHaveHardware() {
    return !System.getProperty("os.name", "").equals("Linux")
        || Stream.of("dri", "nvidiactl", "dxg", "mali0", "kgsl-3d0")
            .anyMatch(node -> Files.exists(Path.of("/dev", node)));
  }

  @Override
  public List<Device> devices() {
    try {
      List<Device> found =
          Shutdown.waitsFor(
              () -> IntStream.range(0, Instance.cards().size()).mapToObj(this::describe).toList());
      return found.isEmpty()
          ? unusable("no Vulkan driver has a device; install your GPU's driver")
          : found;
    } catch (AdderException e) {
      return unusable(String.valueOf(e.getMessage()).replaceFirst("\\.$", ""));
    } catch (LinkageError | IllegalStateException e) {
      return unusable("the Vulkan loader could not be opened; install your GPU's driver");
    }
  }

  @Override
  public Footprint footprint(Program program, Settings settings) {
    return new Sizing(program, Traits.USUAL, settings).leastFootprint();
  }

  @Override
  public MemoryBudget budget(Device device, Settings settings) {
    return Shutdown.waitsFor(() -> new Heaps(card(device)).budget(settings));
  }

  @Override
  public double bandwidth(Device device, Settings settings) {
    return Shutdown.waitsFor(() -> Bandwidth.of(card(device), settings));
  }

  @Override
  public Optional<String> whyNot(Step step, Program program, Device device, Settings settings) {
    if (settings.exact())
      return Optional.of("Vulkan does not promise the rounding that --exact needs");

    if (step instanceof Step.CrossAttention it && it.length() < Attentions.LARGEST_BUNDLE)
      return Optional.of("it must see at least " + Attentions.LARGEST_BUNDLE + " positions");
    long range = card(device).traits().range();
    return step.tensors().stream()
        .filter(
            tensor ->
                tensor.rows() > 1
                    && !(step instanceof Step.Embed)
                    && !WeightPlan.hasRoomForRows(tensor, range))
        .findFirst()
        .map(matrix -> "the rows of " + matrix.name() + " are too long for this GPU's buffers");
  }

  @Override
  public Runner load(Program program, Device device, Settings settings) {
    Card card = card(device);
    MemoryBudget budget = budget(device, settings);
    var sizing = new Sizing(program, card.traits(), settings);
    Capacity capacity = sizing.fit(budget);
    return Shutdown.waitsFor(
        () -> {
          Gpu gpu = Shutdown.open(card);
          try {
            return new VulkanRunner(gpu, program, sizing, capacity, budget);
          } catch (RuntimeException | Error e) {
            Shutdown.close(gpu);
            throw e;
          }
        });
  }

  Card card(Device device) {
    return card(Integer.parseInt(device.name().substring("vulkan:".length())));
  }

  private Card card(int index) {
    Card card = Instance.cards().get(index);
    return card.with(adjustment.apply(card.traits()));
  }

  private Device describe(int index) {
    Card card = card(index);
    boolean hardware = card.kind() != Card.Kind.SOFTWARE;
    return new Device(
        "vulkan:" + index,
        String.join(
                ", ", card.name(), Sizes.megabytes(new Heaps(card).size()), card.traits().summary())
            + (hardware ? "" : "; software, which auto never takes"),
        card.problem(),
        hardware);
  }

  private static List<Device> unusable(String problem) {
    return List.of(new Device("vulkan:0", "AMD, Intel and other GPUs", problem, false));
  }
}
