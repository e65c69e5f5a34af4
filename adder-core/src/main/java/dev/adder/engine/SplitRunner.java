package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.backend.Device;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.program.Cut;
import dev.adder.program.Program;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.ToLongFunction;

/**
 * Runs a program's first steps on the CPU and the rest on a GPU, which so keeps the head and the
 * choice of token. A page or a state is the CPU's part of it, and then the GPU's.
 */
public final class SplitRunner implements Runner {
  private static final int ROWS = 512;
  private static final int USUAL_CONTEXT = 4096;

  private record Part(Program program, Runner runner, Batch batch, long stateBytes) {
    Part(Program program, Runner runner) {
      this(program, runner, new Batch(runner.capacity()), program.stateBytes());
    }

    int states() {
      return stateBytes == 0 ? Integer.MAX_VALUE : runner.capacity().states();
    }
  }

  /** The stream between the parts. */
  private record Handover(MemorySegment values, int width) implements RowSource {
    Handover(Cut cut) {
      this(
          Arena.ofAuto().allocate(JAVA_FLOAT, (long) ROWS * cut.stream().width()),
          cut.stream().width());
    }

    Tensor table() {
      return new Tensor("stream", WeightFormat.F32, ROWS, width, this);
    }

    @Override
    public MemorySegment read(int first, int count, MemorySegment scratch) {
      return values.asSlice(4L * width * first, 4L * width * count);
    }

    @Override
    public boolean isInMemory() {
      return true;
    }

    @Override
    public boolean changes() {
      return true;
    }
  }

  private final Part host;
  private final Part device;
  private final Handover handover;
  private final Capacity capacity;
  private final float[] row;

  private SplitRunner(Part host, Part device, Handover handover) {
    this.host = host;
    this.device = device;
    this.handover = handover;
    row = new float[handover.width];
    Capacity first = host.runner.capacity();
    Capacity second = device.runner.capacity();
    int rows = Math.min(ROWS, Math.min(first.rows(), second.rows()));
    int states = Math.min(host.states(), device.states());
    capacity =
        new Capacity(
            Math.min(first.context(), second.context()),
            Math.min(first.pages(), second.pages()),
            rows,
            Math.min(rows, second.outputs()),
            states == Integer.MAX_VALUE ? 0 : states);
  }

  /** Returns the cut that leaves the most to a device, unless none leaves little enough. */
  static Optional<Cut> cutFor(Program program, Backends.Target target, Settings settings) {
    List<Cut> cuts = Cut.all(program);
    long room = target.backend().budget(target.device(), settings).room();
    int context = settings.context().orElse(Math.min(program.maxPositions(), USUAL_CONTEXT));
    int low = 0;
    for (int high = cuts.size(); low < high; ) {
      int middle = (low + high) / 2;
      Program rest = cuts.get(middle).after(new Handover(cuts.get(middle)).table());
      if (target.backend().footprint(rest, settings).bytes(context) <= room) high = middle;
      else low = middle + 1;
    }
    return cuts.stream().skip(low).findFirst();
  }

  public static Runner load(Cut cut, Backends.Target target, Settings settings) {
    Device cpu = Backends.choose(settings.withDevice("cpu")).device();
    var handover = new Handover(cut);
    Program after = cut.after(handover.table());
    var device = new Part(after, target.backend().load(after, target.device(), settings));
    try {
      Program before = cut.before(device.runner.capacity().context());
      return new SplitRunner(
          new Part(before, new CpuBackend().loadFirstSteps(before, cpu, settings)),
          device,
          handover);
    } catch (RuntimeException | Error e) {
      device.runner.close();
      throw e;
    }
  }

  @Override
  public String description() {
    return host.runner.description() + ", then " + device.runner.description();
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public double slowestRate() {
    return host.runner.slowestRate()
        * (host.program.work() + device.program.work())
        / host.program.work();
  }

  @Override
  public void run(Batch batch) {
    host.batch.reset(batch::isCancelled);
    device.batch.reset(batch::isCancelled);
    for (int i = 0; i < batch.rows(); i++) {
      int output = batch.outputOf(i);
      add(host, batch, i, batch.token(i), true);
      add(device, batch, i, i, output >= 0);
      Choice choice = output < 0 ? null : batch.choice(output);
      if (choice != null) device.batch.choose(choice);
    }
    host.runner.run(host.batch);
    for (int i = 0; i < batch.rows(); i++) {
      host.runner.logits(i, row);
      MemorySegment.copy(row, 0, handover.values, JAVA_FLOAT, 4L * row.length * i, row.length);
    }
    device.runner.run(device.batch);
  }

  private static void add(Part part, Batch from, int row, int token, boolean isOutput) {
    part.batch.add(token, from.position(row), from.pages(row), isOutput);
    if (part.stateBytes == 0) return;
    part.batch.startFrom(from.stateBefore(row));
    part.batch.keep(from.stateAfter(row));
  }

  @Override
  public void logits(int output, float[] into) {
    device.runner.logits(output, into);
  }

  @Override
  public int token(int output) {
    return device.runner.token(output);
  }

  @Override
  public void warmUp() {
    device.runner.warmUp();
  }

  @Override
  public long pageBytes() {
    return device.runner.pageBytes() == 0 ? 0 : host.runner.pageBytes() + device.runner.pageBytes();
  }

  @Override
  public String pageLayout() {
    return host.runner.pageLayout()
        + " for "
        + host.program.steps().size()
        + " steps, "
        + device.runner.pageLayout();
  }

  @Override
  public void readPage(int page, MemorySegment into) {
    share(into, part -> part.runner.pageBytes(), (runner, own) -> runner.readPage(page, own));
  }

  @Override
  public void writePage(int page, MemorySegment from) {
    share(from, part -> part.runner.pageBytes(), (runner, own) -> runner.writePage(page, own));
  }

  @Override
  public void readState(int state, MemorySegment into) {
    share(into, Part::stateBytes, (runner, own) -> runner.readState(state, own));
  }

  @Override
  public void writeState(int state, MemorySegment from) {
    share(from, Part::stateBytes, (runner, own) -> runner.writeState(state, own));
  }

  private void share(
      MemorySegment both, ToLongFunction<Part> size, BiConsumer<Runner, MemorySegment> copy) {
    long at = 0;
    for (Part part : List.of(host, device)) {
      long bytes = size.applyAsLong(part);
      if (bytes > 0) copy.accept(part.runner, both.asSlice(at, bytes));
      at += bytes;
    }
  }

  @Override
  public int backedPages() {
    return Math.min(host.runner.backedPages(), device.runner.backedPages());
  }

  @Override
  public Map<String, Long> takeProfile() {
    var profile = new LinkedHashMap<String, Long>();
    host.runner.takeProfile().forEach((step, nanos) -> profile.put("cpu, " + step, nanos));
    profile.putAll(device.runner.takeProfile());
    return profile;
  }

  @Override
  public double takeHitRate() {
    return host.runner.takeHitRate();
  }

  @Override
  public void close() {
    host.runner.close();
    device.runner.close();
  }
}
