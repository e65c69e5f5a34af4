package dev.adder.testing;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.backend.Batch;
import dev.adder.backend.Runner;
import dev.adder.backend.reference.ReferenceBackend;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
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
    for (int done = 0, round = 0; done < length; done += batch.rows(), round++) {
      batch.reset(() -> false);
      int end =
          Math.min(length, done + Math.min(runner.capacity().rows(), sizes[round % sizes.length]));
      for (int at = done; at < end; at++) {
        batch.add(Fixtures.IDS[at % Fixtures.IDS.length], at, PAGES, program.givesLogits());
        if (at == done && at > 0) batch.startFrom(round % 2);
      }
      batch.keep(1 - round % 2);
      batch.give(program.inputRows().stream().map(buffer -> inputs(buffer, batch)).toList());
      runner.run(batch);
      all.addAll(outputs(runner, batch, program));
    }
    return all;
  }

  private static MemorySegment inputs(Buffer buffer, Batch batch) {
    MemorySegment rows = Arena.ofAuto().allocate(JAVA_FLOAT, (long) batch.rows() * buffer.width());
    for (int row = 0; row < batch.rows(); row++)
      MemorySegment.copy(
          input(buffer, batch.position(row)),
          0,
          rows,
          JAVA_FLOAT,
          4L * row * buffer.width(),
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
      int own = buffers.get(i).width();
      MemorySegment values = Arena.ofAuto().allocate(JAVA_FLOAT, (long) batch.rows() * own);
      runner.readRows(i, values);
      for (int row = 0; row < rows.size(); row++)
        MemorySegment.copy(values, JAVA_FLOAT, 4L * row * own, rows.get(row), at, own);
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
