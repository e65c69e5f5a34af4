package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Draw;
import dev.adder.backend.Drawn;
import dev.adder.backend.Runner;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.IntPredicate;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Runs a program's segments one after another, each on its own device. A page or a state is each
 * one's part of it in turn.
 */
sealed class PipelineRunner implements Runner permits TappedRunner {
  /** A segment on its device. */
  record Stage(
      Program program, Runner runner, Batch batch, long stateBytes, List<MemorySegment> results) {}

  final List<Stage> stages = new ArrayList<>();
  private final Runner last;
  private final Capacity capacity;

  PipelineRunner(List<Program> segments, List<Runner> runners) {
    last = runners.getLast();
    List<Capacity> all = runners.stream().map(Runner::capacity).toList();
    ToIntFunction<ToIntFunction<Capacity>> least =
        size -> all.stream().mapToInt(size).filter(count -> count > 0).min().orElse(0);
    capacity =
        new Capacity(
            least.applyAsInt(Capacity::context),
            least.applyAsInt(Capacity::pages),
            least.applyAsInt(Capacity::rows),
            least.applyAsInt(Capacity::outputs),
            least.applyAsInt(Capacity::states),
            least.applyAsInt(Capacity::windowParts));
    for (int i = 0; i < segments.size(); i++) {
      Program segment = segments.get(i);
      int rows = all.get(i).rows();
      List<MemorySegment> results =
          i == segments.size() - 1
              ? List.of()
              : segment.outputRows().stream()
                  .map(buffer -> Arena.ofAuto().allocate(JAVA_FLOAT, rows * buffer.size()))
                  .toList();
      stages.add(
          new Stage(segment, runners.get(i), new Batch(all.get(i)), segment.stateBytes(), results));
    }
  }

  /**
   * Loads the last segment first, so that the CPU plans for no longer a context than the cards
   * hold.
   */
  static Runner load(List<Placement.Segment> segments, Settings settings) {
    var runners = new ArrayList<Runner>();
    try {
      for (Placement.Segment segment : segments.reversed()) {
        Program program = segment.program();
        runners.addFirst(
            segment
                .target()
                .load(
                    runners.isEmpty()
                        ? program
                        : program.withMaxPositions(runners.getFirst().capacity().context()),
                    settings));
      }
      return runners.size() == 1
          ? runners.getFirst()
          : new PipelineRunner(segments.stream().map(Placement.Segment::program).toList(), runners);
    } catch (RuntimeException | Error e) {
      runners.forEach(Runner::close);
      throw e;
    }
  }

  @Override
  public String description() {
    return stages.stream()
        .map(stage -> stage.runner.description())
        .collect(Collectors.joining(", then "));
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public double slowestRate() {
    return stages.stream().mapToLong(stage -> stage.program.work()).sum()
        / stages.stream()
            .mapToDouble(stage -> stage.program.work() / stage.runner.slowestRate())
            .sum();
  }

  @Override
  public boolean takesPictures() {
    return stages.stream().allMatch(stage -> stage.runner.takesPictures());
  }

  @Override
  public void run(Batch batch) {
    for (int index = 0; index < stages.size(); index++) {
      Stage stage = stages.get(index);
      stage.batch.exchange(
          index == 0 ? batch.inputs() : stages.get(index - 1).results,
          index == stages.size() - 1 ? batch.results() : stage.results);
      copyRows(batch, _ -> true, stage);
      stage.runner.run(stage.batch);
    }
  }

  static void copyRows(Batch from, IntPredicate wanted, Stage to) {
    to.batch.reset(from::isCancelled);
    for (int row = 0; row < from.rows(); row++) {
      if (!wanted.test(row)) continue;
      int output = to.program.givesLogits() ? from.outputOf(row) : -1;
      to.batch.add(from.token(row), from.position(row), from.pages(row), output >= 0);
      to.batch.adapt(from.adapter(row));
      to.batch.locate(
          from.coordinate(row, Rotary.TIME),
          from.coordinate(row, Rotary.LINE),
          from.coordinate(row, Rotary.COLUMN));
      float[] picture = from.pictureValues(row);
      if (picture != null) to.batch.show(picture, from.pictureEnd(row));
      Draw draw = output < 0 ? null : from.draw(output);
      if (draw != null) to.batch.choose(draw);
      if (to.stateBytes == 0) continue;
      to.batch.startFrom(from.stateBefore(row));
      to.batch.keep(from.stateAfter(row));
    }
  }

  @Override
  public void logits(int output, float[] into) {
    last.logits(output, into);
  }

  @Override
  public int token(int output) {
    return last.token(output);
  }

  @Override
  public Optional<Drawn> drawn(int output) {
    return last.drawn(output);
  }

  @Override
  public void warmUp() {
    stages.forEach(stage -> stage.runner.warmUp());
  }

  @Override
  public long pageBytes() {
    LongSummaryStatistics sizes = paged().mapToLong(Runner::pageBytes).summaryStatistics();
    return sizes.getMin() == 0 ? 0 : sizes.getSum();
  }

  @Override
  public String pageLayout() {
    return stages.subList(0, stages.size() - 1).stream()
        .map(
            stage ->
                stage.runner.pageLayout() + " for " + stage.program.steps().size() + " steps, ")
        .collect(Collectors.joining("", "", last.pageLayout()));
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
    return stages.stream().mapToLong(stage -> stage.runner.windowBytes()).sum();
  }

  @Override
  public void dropWindowPart(int page) {
    stages.forEach(stage -> stage.runner.dropWindowPart(page));
  }

  @Override
  public long cacheBytes() {
    return stages.stream().mapToLong(stage -> stage.runner.cacheBytes()).sum();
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
    return paged().mapToInt(Runner::backedPages).min().orElseThrow();
  }

  private Stream<Runner> paged() {
    return stages.stream().filter(stage -> !stage.program.slots().isEmpty()).map(Stage::runner);
  }

  @Override
  public Map<String, Long> takeProfile() {
    var profile = new LinkedHashMap<String, Long>();
    for (Stage stage : stages)
      stage
          .runner
          .takeProfile()
          .forEach(
              (step, nanos) ->
                  profile.merge(
                      stage.runner.description().replaceFirst(" .*", ", ") + step,
                      nanos,
                      Long::sum));
    return profile;
  }

  @Override
  public double takeHitRate() {
    return stages.getFirst().runner.takeHitRate();
  }

  @Override
  public void close() {
    stages.forEach(stage -> stage.runner.close());
  }
}
