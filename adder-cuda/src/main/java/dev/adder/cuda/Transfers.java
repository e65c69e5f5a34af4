package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Reduction;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Moves a program's input and output rows between the device and the host, or a store of rows. */
final class Transfers {
  private final Gpu gpu;
  private final List<Buffer> inputs;
  private final List<Buffer> outputs;
  private final Map<Buffer, Long> offsets = new HashMap<>();
  private final long base;
  private final long loader;
  private final long reductions;
  private final long reduced;
  private Gpu.@Nullable Kernel reduce;
  private DeviceRowStore.@Nullable Connection store;

  /** Makes room of its own for some rows, which the megakernel uses; a stepper has its buffers. */
  Transfers(Gpu gpu, Program program, int rows, int sequences, long loader) {
    this.loader = loader;
    this.gpu = gpu;
    inputs = program.inputRows();
    outputs = program.outputRows();
    long bytes = 0;
    for (Buffer buffer : Stream.concat(inputs.stream(), outputs.stream()).distinct().toList()) {
      offsets.put(buffer, bytes);
      bytes += Layout.aligned(4 * buffer.size() * rows);
    }
    base = bytes == 0 ? 0 : gpu.allocate(bytes);
    boolean pooled = program.readout().isPresent();
    reductions = pooled ? gpu.allocate((long) Abi.REDUCTION.bytes() * sequences) : 0;
    reduced = pooled ? gpu.allocate(4 * outputs.getFirst().size() * sequences) : 0;
  }

  long base() {
    return base;
  }

  long offset(Buffer buffer) {
    return requireNonNull(offsets.get(buffer));
  }

  long address(Buffer buffer) {
    return base + offset(buffer);
  }

  /** Leaves the host out from now on. */
  void connect(DeviceRowStore.Connection connection) {
    store = connection;
  }

  void upload(Batch batch, int first, int count, ToLongFunction<Buffer> address) {
    if (store != null) {
      store.feed(batch, inputs, address);
      return;
    }
    for (int i = 0; i < inputs.size(); i++)
      gpu.upload(
          address.applyAsLong(inputs.get(i)),
          inputs.get(i).slice(batch.inputs().get(i), first, count));
  }

  /** Moves what stays on the device, which needs no wait for the run. */
  void queueResults(Batch batch, ToLongFunction<Buffer> address) {
    if (store != null) store.keep(batch, outputs, address);
  }

  void download(Batch batch, int first, int count, ToLongFunction<Buffer> address) {
    if (store != null) return;
    if (!batch.reductions().isEmpty()) {
      downloadReduced(batch, outputs.getFirst(), address.applyAsLong(outputs.getFirst()));
      return;
    }
    for (int i = 0; i < outputs.size() && batch.wantsResults(); i++)
      gpu.download(
          outputs.get(i).slice(batch.results().get(i), first, count),
          address.applyAsLong(outputs.get(i)));
  }

  private void downloadReduced(Batch batch, Buffer buffer, long rows) {
    int count = batch.reductions().size();
    long size = Abi.REDUCTION.bytes();
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment listed = arena.allocate(size * count);
      for (int i = 0; i < count; i++) {
        Reduction each = batch.reductions().get(i);
        listed
            .asSlice(size * i)
            .copyFrom(
                Abi.REDUCTION
                    .create()
                    .set("first", each.first())
                    .set("count", each.count())
                    .set("takes_largest", each.takesLargest() && each.count() > 0)
                    .setFloat("weight", each.weight())
                    .setFloat("slope", each.slope())
                    .bytes());
      }
      gpu.upload(reductions, listed);
    }
    if (reduce == null) reduce = gpu.kernel(loader, "reduce_rows", 0);
    gpu.launch(
        reduce,
        count,
        Math.ceilDiv(buffer.stride(), 128),
        128,
        rows,
        reductions,
        reduced,
        buffer.stride());
    gpu.download(buffer.slice(batch.results().getFirst(), 0, count), reduced);
  }
}
