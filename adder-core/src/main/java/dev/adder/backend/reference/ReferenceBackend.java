package dev.adder.backend.reference;

import dev.adder.Settings;
import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Deadline;
import dev.adder.backend.Device;
import dev.adder.backend.Footprint;
import dev.adder.backend.HostMemory;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Optional;

/** Runs programs slowly and plainly, on one thread, straight from the mapped files. */
public final class ReferenceBackend implements Backend {
  private static final int ROWS = 64;

  public ReferenceBackend() {}

  @Override
  public String name() {
    return "reference";
  }

  @Override
  public List<Device> devices() {
    return List.of(
        new Device(name(), "plain Java on one thread, for checking results", null, true));
  }

  @Override
  public Footprint footprint(Program program, Settings settings) {
    return new Footprint(
        program.matrices().stream().distinct().mapToLong(Tensor::bytes).sum()
            + MemoryBudget.leastStateBytes(program, settings),
        program.slots().stream().mapToLong(step -> 8L * Batch.PAGE * step.keys().width()).sum());
  }

  @Override
  public MemoryBudget budget(Device device, Settings settings) {
    return HostMemory.now().budget(settings);
  }

  @Override
  public Optional<String> whyNot(Step step, Program program, Device device, Settings settings) {
    return Optional.of("it takes no images").filter(_ -> program.hasGrids());
  }

  @Override
  public Runner load(Program program, Device device, Settings settings) {
    int outputs = Capacity.outputsFor(program, settings, ROWS);
    Capacity capacity =
        budget(device, settings)
            .fit(
                program,
                footprint(program, settings),
                Capacity.rowsFor(program, outputs, 1),
                outputs);
    return new ReferenceRunner(
        program,
        capacity,
        new Deadline(settings.timeout()),
        settings.exact() ? Arithmetic.EXACT : Arithmetic.TEXTBOOK);
  }
}
