package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Draw;
import dev.adder.backend.Runner;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/** Runs a program's segments one after another, each on its own device. */
final class PipelineRunner extends JointRunner {
  private final Capacity capacity;
  private final List<Batch> batches;

  /** What each segment but the last passes on. */
  private final List<List<MemorySegment>> passed;

  PipelineRunner(List<Program> segments, List<Runner> runners) {
    super(segments, runners, runners.getLast());
    capacity = shared(least(Capacity::rows));
    batches = runners.stream().map(runner -> new Batch(runner.capacity())).toList();
    passed =
        segments.subList(0, segments.size() - 1).stream()
            .map(
                segment ->
                    segment.outputRows().stream()
                        .map(buffer -> Batch.room(buffer, capacity.rows()))
                        .toList())
            .toList();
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
  String label(Stage stage) {
    return stage.runner().description().replaceFirst(" .*", ", ");
  }

  @Override
  public String description() {
    return stages.stream()
        .map(stage -> stage.runner().description())
        .collect(Collectors.joining(", then "));
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public double slowestRate() {
    return stages.stream().mapToLong(stage -> stage.program().work()).sum()
        / stages.stream()
            .mapToDouble(stage -> stage.program().work() / stage.runner().slowestRate())
            .sum();
  }

  @Override
  public boolean takesPictures() {
    return stages.stream().allMatch(stage -> stage.runner().takesPictures());
  }

  @Override
  public void run(Batch batch) {
    for (int index = 0; index < stages.size(); index++) {
      Batch own = batches.get(index);
      own.exchange(
          index == 0 ? batch.inputs() : passed.get(index - 1),
          index == passed.size() ? batch.results() : passed.get(index));
      copyRows(batch, own, stages.get(index));
      stages.get(index).runner().run(own);
    }
  }

  private static void copyRows(Batch from, Batch to, Stage stage) {
    to.reset(from::isCancelled);
    for (int row = 0; row < from.rows(); row++) {
      int output = stage.program().givesLogits() ? from.outputOf(row) : -1;
      to.add(from.token(row), from.position(row), from.pages(row), output >= 0);
      to.adapt(from.adapter(row));
      to.locate(
          from.coordinate(row, Rotary.TIME),
          from.coordinate(row, Rotary.LINE),
          from.coordinate(row, Rotary.COLUMN));
      float[] picture = from.pictureValues(row);
      if (picture != null) to.show(picture, from.pictureEnd(row));
      Draw draw = output < 0 ? null : from.draw(output);
      if (draw != null) to.choose(draw);
      if (stage.stateBytes() == 0) continue;
      to.startFrom(from.stateBefore(row));
      to.keep(from.stateAfter(row));
    }
  }

  @Override
  public String pageLayout() {
    return stages.subList(0, stages.size() - 1).stream()
        .map(
            stage ->
                stage.runner().pageLayout() + " for " + stage.program().steps().size() + " steps, ")
        .collect(Collectors.joining("", "", stages.getLast().runner().pageLayout()));
  }
}
