package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;

/** Moves a program's input and output rows between the host and the device. */
final class Transfers {
  private final Gpu gpu;
  private final List<Buffer> inputs;
  private final List<Buffer> outputs;
  private final Map<Buffer, Long> offsets = new HashMap<>();
  private final long base;

  /** Makes room of its own for some rows, which the megakernel uses; a stepper has its buffers. */
  Transfers(Gpu gpu, Program program, int rows) {
    this.gpu = gpu;
    inputs = program.inputRows();
    outputs = program.outputRows();
    long bytes = 0;
    for (Buffer buffer : Stream.concat(inputs.stream(), outputs.stream()).distinct().toList()) {
      offsets.put(buffer, bytes);
      bytes += Layout.aligned(4 * buffer.size() * rows);
    }
    base = bytes == 0 ? 0 : gpu.allocate(bytes);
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

  void upload(Batch batch, int first, int count, ToLongFunction<Buffer> address) {
    for (int i = 0; i < inputs.size(); i++)
      gpu.upload(
          address.applyAsLong(inputs.get(i)),
          inputs.get(i).slice(batch.inputs().get(i), first, count));
  }

  void download(Batch batch, int first, int count, ToLongFunction<Buffer> address) {
    for (int i = 0; i < outputs.size(); i++)
      gpu.download(
          outputs.get(i).slice(batch.results().get(i), first, count),
          address.applyAsLong(outputs.get(i)));
  }
}
