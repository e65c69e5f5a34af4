package dev.adder.backend;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;

/** Keeps rows in the host's memory, which serves any back end. */
final class HostRowStore implements RowStore {
  private final long rowBytes;
  private final MemorySegment stored;
  private final EmbeddingRows embedding;

  HostRowStore(int count, int width, Tensor table) {
    rowBytes = 4L * width;
    stored = Arena.ofAuto().allocate(rowBytes * count, 64);
    embedding =
        new EmbeddingRows(
            new Step.Embed(table, null, null, 1, new Buffer(0, table.columns())), false);
  }

  @Override
  public Port connect(Program program, Runner runner, boolean embeds) {
    var inputs = new Staged(program.inputRows(), runner);
    var outputs = new Staged(program.outputRows(), runner);
    return (batch, from, to) -> {
      for (int row = 0; !inputs.buffers.isEmpty() && row < batch.rows(); row++)
        feed(inputs, row, from[row], embeds ? embedding.get(batch.token(row), 0) : new float[0]);
      batch.exchange(inputs.rooms, outputs.rooms);
      if (Arrays.stream(to, 0, batch.rows()).allMatch(place -> place == NOWHERE))
        batch.spareResults();
      runner.run(batch);
      for (int row = 0; row < batch.rows(); row++) {
        if (to[row] != NOWHERE) keep(outputs, row, to[row]);
      }
    };
  }

  private void feed(Staged inputs, int row, int place, float[] embedded) {
    MemorySegment.copy(embedded, 0, inputs.row(0, row), JAVA_FLOAT, 0, embedded.length);
    for (int i = 0; i < inputs.buffers.size(); i++) {
      MemorySegment rest = inputs.row(i, row).asSlice(i == 0 ? 4L * embedded.length : 0);
      rest.copyFrom(stored.asSlice(place * rowBytes, rest.byteSize()));
    }
  }

  private void keep(Staged outputs, int row, int place) {
    long at = place * rowBytes;
    for (int i = 0; i < outputs.buffers.size(); i++) {
      MemorySegment values = outputs.row(i, row);
      stored.asSlice(at).copyFrom(values);
      at += values.byteSize();
    }
  }

  /** A batch's rows of some buffers, as a runner takes or gives them. */
  private record Staged(List<Buffer> buffers, List<MemorySegment> rooms) {
    Staged(List<Buffer> buffers, Runner runner) {
      this(
          buffers,
          buffers.stream().map(buffer -> Batch.room(buffer, runner.capacity().rows())).toList());
    }

    MemorySegment row(int index, int row) {
      Buffer buffer = buffers.get(index);
      return buffer.slice(rooms.get(index), row, 1).asSlice(0, 4L * buffer.width());
    }
  }
}
