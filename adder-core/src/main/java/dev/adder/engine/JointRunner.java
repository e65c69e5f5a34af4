package dev.adder.engine;

import dev.adder.backend.Capacity;
import dev.adder.backend.Drawn;
import dev.adder.backend.Runner;
import dev.adder.program.Program;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Several programs that share their sequences. A page or a state is each one's part in turn. */
abstract sealed class JointRunner implements Runner permits PipelineRunner, TappedRunner {
  /** A program on its device. */
  record Stage(Program program, Runner runner, long stateBytes) {}

  final List<Stage> stages;

  /** The runner that gives the logits. */
  private final Runner chooser;

  JointRunner(List<Program> programs, List<Runner> runners, Runner chooser) {
    this.chooser = chooser;
    stages =
        IntStream.range(0, programs.size())
            .mapToObj(i -> new Stage(programs.get(i), runners.get(i), programs.get(i).stateBytes()))
            .toList();
  }

  /** Returns what a profile calls a stage. */
  abstract String label(Stage stage);

  /** Returns what all stages have room for, in batches of some rows. */
  final Capacity shared(int rows) {
    return new Capacity(
        least(Capacity::context),
        least(Capacity::pages),
        rows,
        least(Capacity::outputs),
        least(Capacity::states),
        least(Capacity::windowParts));
  }

  final int least(ToIntFunction<Capacity> size) {
    return runners()
        .map(Runner::capacity)
        .mapToInt(size)
        .filter(count -> count > 0)
        .min()
        .orElse(0);
  }

  private Stream<Runner> runners() {
    return stages.stream().map(Stage::runner);
  }

  @Override
  public void logits(int output, float[] into) {
    chooser.logits(output, into);
  }

  @Override
  public boolean shareLogits(int outputs) {
    return chooser.shareLogits(outputs);
  }

  @Override
  public int token(int output) {
    return chooser.token(output);
  }

  @Override
  public Optional<Drawn> drawn(int output) {
    return chooser.drawn(output);
  }

  @Override
  public void warmUp() {
    runners().forEach(Runner::warmUp);
  }

  @Override
  public long pageBytes() {
    LongSummaryStatistics sizes =
        stages.stream()
            .filter(stage -> !stage.program.slots().isEmpty())
            .mapToLong(stage -> stage.runner.pageBytes())
            .summaryStatistics();
    return sizes.getMin() == 0 ? 0 : sizes.getSum();
  }

  @Override
  public void readPage(int page, MemorySegment into) {
    share(into, pageSizesIn(into), (runner, own) -> runner.readPage(page, own));
  }

  @Override
  public void writePage(int page, MemorySegment from) {
    share(from, pageSizesIn(from), (runner, own) -> runner.writePage(page, own));
  }

  private ToLongFunction<Stage> pageSizesIn(MemorySegment copy) {
    boolean whole = copy.byteSize() == pageBytes();
    return stage -> stage.runner.pageBytes() - (whole ? 0 : stage.runner.windowBytes());
  }

  @Override
  public long windowBytes() {
    return runners().mapToLong(Runner::windowBytes).sum();
  }

  @Override
  public void dropWindowPart(int page) {
    stages.forEach(stage -> stage.runner.dropWindowPart(page));
  }

  @Override
  public long cacheBytes() {
    return runners().mapToLong(Runner::cacheBytes).sum();
  }

  @Override
  public void readState(int state, MemorySegment into) {
    share(into, Stage::stateBytes, (runner, own) -> runner.readState(state, own));
  }

  @Override
  public void writeState(int state, MemorySegment from) {
    share(from, Stage::stateBytes, (runner, own) -> runner.writeState(state, own));
  }

  private void share(
      MemorySegment whole, ToLongFunction<Stage> size, BiConsumer<Runner, MemorySegment> copy) {
    long at = 0;
    for (Stage stage : stages) {
      long bytes = size.applyAsLong(stage);
      if (bytes > 0) copy.accept(stage.runner, whole.asSlice(at, bytes));
      at += bytes;
    }
  }

  @Override
  public int backedPages() {
    return runners()
        .filter(runner -> runner.pageBytes() > runner.windowBytes())
        .mapToInt(Runner::backedPages)
        .min()
        .orElse(0);
  }

  @Override
  public int backedWindowParts() {
    return runners()
        .filter(runner -> runner.windowBytes() > 0)
        .mapToInt(Runner::backedWindowParts)
        .min()
        .orElse(0);
  }

  @Override
  public Map<String, Long> takeProfile() {
    var profile = new LinkedHashMap<String, Long>();
    for (Stage stage : stages)
      stage
          .runner
          .takeProfile()
          .forEach((step, nanos) -> profile.merge(label(stage) + step, nanos, Long::sum));
    return profile;
  }

  @Override
  public double takeHitRate() {
    return stages.getFirst().runner.takeHitRate();
  }

  @Override
  public void close() {
    runners().forEach(Runner::close);
  }
}
