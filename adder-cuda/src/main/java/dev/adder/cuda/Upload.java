package dev.adder.cuda;

import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Fills the arena of weights. Rows go up in bulk as they are stored, and a kernel tiles them. */
final class Upload {
  static final int PIECE_BYTES = 32 << 20;
  private static final int THREADS = 256;

  private Upload() {}

  static String source(Layout layout) {
    Sources source = new Sources().define("HALF_IS_BF16", false).include("load.cu");
    layout.matrices().stream()
        .map(Tensor::format)
        .distinct()
        .sorted()
        .forEach(format -> source.line("PACK(" + format + ")"));
    return source.toString();
  }

  static void run(Gpu gpu, long module, Layout layout, long arena) {
    Rotary rotary = layout.rotary();
    if (rotary != null) {
      float[] frequencies = Arrays.copyOf(rotary.frequencies(), rotary.pairs() + 1);
      frequencies[rotary.pairs()] = rotary.magnitude();
      gpu.upload(arena, MemorySegment.ofArray(frequencies));
    }
    for (Tensor vector : layout.vectors())
      gpu.upload(arena + layout.vector(vector), MemorySegment.ofArray(vector.values()));
    long room = Math.min(PIECE_BYTES, layout.bytes());
    MemorySegment host = gpu.allocateHost(room);
    long staging = gpu.allocate(room);
    for (Tensor matrix : layout.matrices()) {
      Gpu.Kernel pack = gpu.kernel(module, "pack_" + matrix.format(), 0);
      int pieceRows = (int) (room / matrix.rowBytes());
      for (int first = 0; first < matrix.rows(); first += pieceRows) {
        int count = Math.min(pieceRows, matrix.rows() - first);
        int bytes = count * matrix.rowBytes();
        matrix.moveRows(first, count, host);
        gpu.bind();
        gpu.upload(staging, host.asSlice(0, bytes));
        gpu.launch(
            pack,
            Math.ceilDiv(bytes, THREADS),
            1,
            THREADS,
            arena + layout.matrix(matrix),
            staging,
            matrix.columns(),
            first,
            matrix.rowBytes(),
            bytes);
      }
      matrix.source().release(0, matrix.rows());
    }
    gpu.free(staging);
    gpu.free(host.address());
  }
}
