package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Footprint;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.program.Buffer;
import dev.adder.program.DraftHead;
import dev.adder.program.Program;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiFunction;

/**
 * Runs a model as its trunk and then its logits, so that every row's stream is at hand for a draft
 * head. The head is loaded beside them. It has its share of each page, so whatever caches a prompt
 * caches the head's keys and values too.
 */
final class TappedRunner extends PipelineRunner {
  private final DraftHead head;
  private final Stage trunk;
  private final Stage logits;
  private final Capacity capacity;
  private final MemorySegment askingRows;

  private TappedRunner(DraftHead head, List<Program> programs, List<Runner> runners) {
    super(programs, runners);
    this.head = head;
    trunk = stages.getFirst();
    logits = stages.getLast();
    Capacity least = super.capacity();
    // Only the trunk takes a whole batch, such as all of a picture's rows, at once.
    capacity =
        new Capacity(
            least.context(),
            least.pages(),
            trunk.runner().capacity().rows(),
            least.outputs(),
            least.states(),
            least.windowParts());
    askingRows = Batch.room(logits.program().inputRows().getFirst(), least.outputs());
  }

  /**
   * Loads the head and the logits on one device.
   *
   * @param placement loads the trunk
   */
  static TappedRunner load(
      Program model,
      DraftHead head,
      Backends.Target target,
      BiFunction<Program, Settings, Runner> placement,
      Settings settings) {
    Program trunk = head.trunkOf(model);
    // The last matrix has a say in the type of keys and values, and answers must not change.
    if (target.backend() instanceof CpuBackend && trunk.cacheType() != model.cacheType())
      trunk = trunk.withRoundedCache(model.cacheType());
    var programs = new ArrayList<>(head.programs());
    programs.add(
        model.segment(model.cuts().getLast(), model.steps().size()).withRoundedCache(null));
    Settings left = leftBy(programs, trunk, target.backend(), settings);
    Settings silent =
        settings.withListener(
            new Listener() {
              @Override
              public void notice(String message) {}
            });
    var runners = new ArrayList<Runner>();
    try {
      for (Program program : programs) runners.add(target.load(program, silent));
      runners.addFirst(placement.apply(trunk, left));
      programs.addFirst(trunk);
      return new TappedRunner(head, programs, runners);
    } catch (RuntimeException | Error e) {
      runners.forEach(Runner::close);
      throw e;
    }
  }

  // The others take their weights from a limit on memory, and their share of the pages.
  private static Settings leftBy(
      List<Program> others, Program trunk, Backend backend, Settings settings) {
    if (settings.maxMemoryMb().isEmpty()) return settings;
    List<Footprint> taken = others.stream().map(each -> backend.footprint(each, settings)).toList();
    Footprint own = backend.footprint(trunk, settings);
    long fixed = taken.stream().mapToLong(Footprint::fixedBytes).sum();
    double page = taken.stream().mapToLong(Footprint::pageBytes).sum();
    long left = (settings.maxMemoryMb().getAsLong() << 20) - fixed;
    long forPages = Math.max(0, left - own.fixedBytes());
    left -= (long) (forPages * page / (page + own.pageBytes() - own.windowBytes()));
    if (left < own.fixedBytes() || left < 1 << 20)
      throw Status.OUT_OF_MEMORY.error(
          "The model and its draft head need more than --max-memory allows. Raise it, or use"
              + " --draft ngram.");
    return settings.withMaxMemoryMb(left >> 20);
  }

  DraftHead head() {
    return head;
  }

  /** Returns the stages of {@link DraftHead#programs}. */
  List<Stage> headStages() {
    return stages.subList(1, stages.size() - 1);
  }

  /** Returns the streams of one of the last batch's rows that the head needs, side by side. */
  float[] tapped(int row) {
    List<Buffer> streams = trunk.program().outputRows();
    int first = streams.size() == 1 ? 0 : 1;
    int width = streams.get(first).width();
    float[] values = new float[(streams.size() - first) * width];
    for (int i = first; i < streams.size(); i++) {
      MemorySegment stream = streams.get(i).slice(trunk.results().get(i), row, 1);
      MemorySegment.copy(stream, JAVA_FLOAT, 0, values, (i - first) * width, width);
    }
    return values;
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public void run(Batch batch) {
    trunk.batch().exchange(List.of(), trunk.results());
    copyRows(batch, _ -> true, trunk);
    trunk.runner().run(trunk.batch());
    if (batch.outputs() == 0) return;
    Buffer stream = trunk.program().outputRows().getFirst();
    for (int output = 0; output < batch.outputs(); output++)
      stream
          .slice(askingRows, output, 1)
          .copyFrom(stream.slice(trunk.results().getFirst(), batch.outputRow(output), 1));
    logits.batch().exchange(List.of(askingRows), List.of());
    copyRows(batch, row -> batch.outputOf(row) >= 0, logits);
    logits.runner().run(logits.batch());
  }

  @Override
  public String description() {
    return trunk.runner().description() + ", with a draft head";
  }

  @Override
  public double measureBandwidth() {
    return trunk.runner().measureBandwidth();
  }

  @Override
  public String pageLayout() {
    return trunk.runner().pageLayout() + " with a head, in " + pageBytes();
  }
}
