package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.EmbeddingRows;
import dev.adder.program.Buffer;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Stages the rows that come from the host: a program's inputs, pictures, and its embeddings, whose
 * table so takes none of the device's memory.
 */
final class HostRows {
  private static final int FEWEST_SHARED_ROWS = 64;
  private static final int SHARES = Math.min(8, Runtime.getRuntime().availableProcessors());

  private record Table(Buffer output, List<EmbeddingRows> readers) {}

  private final List<Table> tables;
  private final List<Buffer> inputs;
  private final List<Step.Inject> injections;
  private final Map<Buffer, Long> places = new HashMap<>();
  private final MemorySegment to;

  /** Takes the staging buffer, and where the rows start in it. */
  HostRows(Program program, int rows, MemorySegment to, long start) {
    this.to = to;
    inputs = program.inputRows();
    injections = program.stepsOf(Step.Inject.class);
    tables =
        program.stepsOf(Step.Embed.class).stream()
            .map(
                step ->
                    new Table(
                        step.output(),
                        Stream.generate(() -> new EmbeddingRows(step, false))
                            .limit(SHARES)
                            .toList()))
            .toList();
    long at = start;
    for (Buffer buffer : buffers(program)) {
      places.put(buffer, at);
      at += rows * rowBytes(buffer);
    }
  }

  static long bytes(Program program, int rows) {
    return rows * buffers(program).stream().mapToLong(HostRows::rowBytes).sum();
  }

  private static List<Buffer> buffers(Program program) {
    return Stream.of(
            program.inputRows().stream(),
            program.stepsOf(Step.Embed.class).stream().map(Step.Embed::output),
            program.stepsOf(Step.Inject.class).stream().map(HostRows::staged))
        .flatMap(some -> some)
        .toList();
  }

  /** Returns room for a step's values, and for the mark after them. */
  static Buffer staged(Step.Inject step) {
    return new Buffer(-1 - step.from(), step.output().width() + 1);
  }

  private static long rowBytes(Buffer buffer) {
    return 4 * buffer.size();
  }

  long at(Buffer buffer) {
    return requireNonNull(places.get(buffer));
  }

  /** Stages a chunk's rows. */
  void write(Batch batch, MemoryPlan.Chunk chunk) {
    int rows = chunk.rowsOf(batch.rows());
    for (int i = 0; i < inputs.size(); i++)
      to.asSlice(at(inputs.get(i)))
          .copyFrom(inputs.get(i).slice(batch.inputs().get(i), chunk.first(), rows));
    // The device waits meanwhile. Starting threads can take longer than the work, so the pool's are
    // used.
    int shares = Math.clamp(rows / FEWEST_SHARED_ROWS, 1, SHARES);
    if (shares == 1) lookUp(batch, 0, 0, rows);
    else
      IntStream.range(0, shares)
          .parallel()
          .forEach(i -> lookUp(batch, i, i * rows / shares, (i + 1) * rows / shares));
  }

  private void stage(Step.Inject step, float @Nullable [] values, int row) {
    Buffer staged = staged(step);
    long at = at(staged) + rowBytes(staged) * row;
    int width = step.output().width();
    if (values != null) MemorySegment.copy(values, step.from(), to, JAVA_FLOAT, at, width);
    to.set(JAVA_FLOAT, at + 4L * width, values == null ? 0 : 1);
  }

  private void lookUp(Batch batch, int share, int from, int until) {
    for (int row = from; row < until; row++) {
      for (Table table : tables) {
        float[] values = table.readers.get(share).get(batch.token(row), batch.position(row));
        MemorySegment.copy(
            values,
            0,
            to,
            JAVA_FLOAT,
            at(table.output) + rowBytes(table.output) * row,
            values.length);
      }
      for (int i = 0; batch.hasPictures() && i < injections.size(); i++)
        stage(injections.get(i), batch.pictureValues(row), row);
    }
  }
}
