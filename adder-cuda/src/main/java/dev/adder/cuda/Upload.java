package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Fills the arena of weights. Rows go up in bulk as they are stored, and a kernel tiles them. */
final class Upload {
  static final int PIECE_BYTES = 32 << 20;
  private static final int THREADS = 256;

  private final Gpu gpu;
  private final long module;
  private final Layout layout;
  private final long arena;
  private final MemorySegment host;
  private final long staging;
  private final long uneven;

  Upload(Gpu gpu, long module, Layout layout, long arena) {
    this.gpu = gpu;
    this.module = module;
    this.layout = layout;
    this.arena = arena;
    host =
        gpu.allocateHost(
            Math.min(PIECE_BYTES, layout.tiledMatrices().isEmpty() ? 1 : layout.bytes()));
    staging = gpu.allocate(Layout.aligned(host.byteSize()) + 4);
    uneven = staging + Layout.aligned(host.byteSize());
  }

  static String source(Layout layout) {
    Sources source = new Sources().define("HALF_IS_BF16", false).include("load.cu");
    layout.tiledMatrices().stream()
        .map(Tensor::format)
        .distinct()
        .sorted()
        .forEach(format -> source.line("PACK(" + format + ")"));
    return source.toString();
  }

  /** Uploads everything, and says whether each row of FP8 has just one scale. */
  boolean all() {
    for (Rotary rotary : layout.program().rotaries()) {
      float[] frequencies = Arrays.copyOf(rotary.frequencies(), 2 * rotary.pairs() + 1);
      frequencies[rotary.pairs()] = rotary.magnitude();
      for (int pair = 0; pair < rotary.axes().length; pair++)
        frequencies[rotary.pairs() + 1 + pair] = rotary.axes()[pair];
      gpu.upload(arena + layout.frequencies(rotary), MemorySegment.ofArray(frequencies));
    }
    for (Tensor vector : layout.vectors())
      gpu.upload(arena + layout.vector(vector), MemorySegment.ofArray(vector.values()));
    layout.tiledMatrices().forEach(this::upload);
    boolean even;
    try (Arena temporary = Arena.ofConfined()) {
      MemorySegment flag = temporary.allocate(JAVA_INT);
      gpu.download(flag, uneven);
      even = flag.get(JAVA_INT, 0) == 0;
    }
    gpu.free(staging);
    gpu.free(host.address());
    return even;
  }

  private void upload(Tensor matrix) {
    int rows = matrix.rows();
    Gpu.Kernel pack = gpu.kernel(module, "pack_" + matrix.format(), 0);
    int pieceRows = (int) (host.byteSize() / matrix.rowBytes());
    for (int first = 0; first < rows; first += pieceRows) {
      int count = Math.min(pieceRows, rows - first);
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
          bytes,
          uneven);
    }
    matrix.source().release(0, matrix.rows());
  }
}
