package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.backend.Batch;
import dev.adder.backend.RowStore;
import dev.adder.backend.Runner;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.ToLongFunction;
import java.util.stream.LongStream;

/** Keeps rows on the card, and looks their tokens up in the model's own table. */
final class DeviceRowStore implements RowStore {
  private static final int THREADS = 256;

  // A few rows are shared among more blocks, since the next kernel waits for them.
  private static final int BLOCKS = 128;

  private final Gpu gpu;
  private final int width;
  private final long stored;
  private final long table;
  private final int embedded;
  private final Gpu.Kernel feed;
  private final Gpu.Kernel keep;

  DeviceRowStore(CudaRunner.Parts model, int count, int width, Tensor embedding) {
    this.width = width;
    gpu = model.gpu();
    gpu.bind();
    stored = gpu.allocate(4L * count * width);
    table = model.arena() + model.layout().matrix(embedding);
    embedded = embedding.columns();
    long module =
        gpu.module(
            new Sources()
                .define("HALF_IS_BF16", false)
                .define("TOKEN_FORMAT", embedding.format())
                .include("row_store.cu")
                .toString());
    feed = gpu.kernel(module, "feed_rows", 0);
    keep = gpu.kernel(module, "keep_rows", 0);
  }

  @Override
  public Port connect(Program program, Runner runner, boolean embeds) {
    var connection = new Connection(runner, embeds);
    ((CudaRunner) runner).transfers().connect(connection);
    return connection;
  }

  /**
   * Tells the kernels of row_store.cu each row's places, in memory that they read from the host.
   */
  final class Connection implements Port {
    private static final int ROW_BYTES = 16;

    private final Runner runner;
    private final boolean embeds;

    // A run's last kernel may still be reading its list when the next is written.
    private MemorySegment list;
    private MemorySegment lastList;
    private boolean keepsAny;

    private Connection(Runner runner, boolean embeds) {
      this.runner = runner;
      this.embeds = embeds;
      gpu.bind();
      list = gpu.allocateHost((long) ROW_BYTES * runner.capacity().rows());
      lastList = gpu.allocateHost(list.byteSize());
    }

    @Override
    public void run(Batch batch, int[] from, int[] to) {
      MemorySegment free = lastList;
      lastList = list;
      list = free;
      keepsAny = false;
      for (int row = 0; row < batch.rows(); row++) {
        long at = (long) ROW_BYTES * row;
        list.set(JAVA_INT, at, batch.token(row));
        list.set(JAVA_INT, at + 4, from.length == 0 ? NOWHERE : from[row]);
        list.set(JAVA_INT, at + 8, to[row]);
        keepsAny |= to[row] != NOWHERE;
      }
      runner.run(batch);
    }

    void feed(Batch batch, List<Buffer> inputs, ToLongFunction<Buffer> address) {
      for (int i = 0; i < inputs.size(); i++)
        launch(feed, batch, inputs.get(i), address, stored, table, embeds && i == 0 ? embedded : 0);
    }

    void keep(Batch batch, List<Buffer> outputs, ToLongFunction<Buffer> address) {
      long column = 0;
      for (int i = 0; keepsAny && i < outputs.size(); column += outputs.get(i++).width())
        launch(keep, batch, outputs.get(i), address, stored + 4 * column);
    }

    private void launch(
        Gpu.Kernel kernel,
        Batch batch,
        Buffer buffer,
        ToLongFunction<Buffer> address,
        long... more) {
      gpu.launch(
          kernel,
          batch.rows(),
          Math.clamp(BLOCKS / batch.rows(), 1, Math.ceilDiv(buffer.width(), THREADS)),
          THREADS,
          LongStream.concat(
                  LongStream.of(list.address(), address.applyAsLong(buffer), buffer.width(), width),
                  LongStream.of(more))
              .toArray());
    }
  }
}
