package dev.adder.testing;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Batch;
import dev.adder.backend.Runner;
import dev.adder.backend.reference.ReferenceBackend;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** Runs a program on one sequence, of {@link Fixtures#IDS} or of seeded input rows. */
public final class Runs {
  private static final int[] PAGES = {2, 0, 3, 1};

  private Runs() {}

  /** Returns the values that a row of an input gets. */
  public static float[] input(Buffer buffer, int position) {
    var random = new SplittableRandom(31L * position + buffer.id());
    float[] values = new float[buffer.width()];
    for (int i = 0; i < values.length; i++) values[i] = (float) random.nextGaussian();
    return values;
  }

  /**
   * Feeds batches of some sizes in turn, and returns each position's logits, or all its output rows
   * end to end.
   */
  public static List<float[]> outputs(Runner runner, Program program, int length, int... sizes) {
    var all = new ArrayList<float[]>();
    var batch = new Batch(runner.capacity());
    // The rows take the adapters in turn.
    int adapters =
        program.stepsOf(Step.Shrink.class).stream()
            .mapToInt(step -> step.down().columns() / step.output().width() / step.input().stride())
            .max()
            .orElse(0);
    for (int done = 0, round = 0; done < length; done += batch.rows(), round++) {
      batch.reset(() -> false);
      int end =
          Math.min(length, done + Math.min(runner.capacity().rows(), sizes[round % sizes.length]));
      for (int at = done; at < end; at++) {
        batch.add(Fixtures.IDS[at % Fixtures.IDS.length], at, PAGES, program.givesLogits());
        batch.adapt(at % (1 + adapters));
        if (at == done && at > 0) batch.startFrom(round % 2);
      }
      batch.keep(1 - round % 2);
      makeRoom(batch, program);
      runner.run(batch);
      all.addAll(outputs(runner, batch, program));
    }
    return all;
  }

  /** Gives a batch that has its rows their inputs, and memory for their results. */
  public static void makeRoom(Batch batch, Program program) {
    batch.exchange(
        program.inputRows().stream().map(buffer -> inputs(buffer, batch)).toList(),
        program.outputRows().stream().map(buffer -> room(buffer, batch)).toList());
  }

  private static MemorySegment room(Buffer buffer, Batch batch) {
    return Arena.ofAuto().allocate(JAVA_FLOAT, batch.rows() * buffer.size());
  }

  private static MemorySegment inputs(Buffer buffer, Batch batch) {
    MemorySegment rows = room(buffer, batch);
    for (int row = 0; row < batch.rows(); row++)
      MemorySegment.copy(
          input(buffer, batch.position(row)),
          0,
          rows,
          JAVA_FLOAT,
          4L * row * buffer.size(),
          buffer.width());
    return rows;
  }

  /** Does the same for a batch that has run. */
  public static List<float[]> outputs(Runner runner, Batch batch, Program program) {
    List<Buffer> buffers = program.outputRows();
    int width = program.vocabulary() + buffers.stream().mapToInt(Buffer::width).sum();
    List<float[]> rows =
        Stream.generate(() -> new float[width])
            .limit(program.givesLogits() ? batch.outputs() : batch.rows())
            .toList();
    for (int i = 0; i < batch.outputs(); i++) runner.logits(i, rows.get(i));
    for (int i = 0, at = 0; i < buffers.size(); at += buffers.get(i++).width()) {
      Buffer own = buffers.get(i);
      for (int row = 0; row < rows.size(); row++)
        MemorySegment.copy(
            batch.results().get(i),
            JAVA_FLOAT,
            4L * row * own.size(),
            rows.get(row),
            at,
            own.width());
    }
    return rows;
  }

  public static List<float[]> onReference(Program program, int length) {
    var reference = new ReferenceBackend();
    try (Runner runner =
        reference.load(program, reference.devices().getFirst(), Fixtures.quiet())) {
      return outputs(runner, program, length, program.isCausal() ? 29 : length);
    }
  }
}
