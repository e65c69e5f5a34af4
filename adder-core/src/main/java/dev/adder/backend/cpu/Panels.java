package dev.adder.backend.cpu;

import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.IndexedLayout;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;

/**
 * How a format is packed. A panel is 32 rows, interleaved so that a SIMD lane is an output and no
 * sum runs across lanes. Each row is cut into units, and a unit is stored for all 32 rows before
 * the next. Units have 4 bytes, but for the block's bytes from {@code narrowStart} to {@code
 * narrowEnd}, which hold scales. So a packed matrix is no larger than its source.
 */
record Panels(int blockBytes, int narrowStart, int narrowEnd, int narrowSize) {
  static final int ROWS = 32;

  /** Rows are padded with zeros to a multiple of this many columns. */
  static final int GROUP = 32;

  static Panels of(WeightFormat format) {
    if (!format.isQuantised())
      return format == WeightFormat.F16 ? new Panels(2, 0, 2, 2) : new Panels(4, 0, 0, 4);
    // The scales, and with them whatever leaves the rest of a block in whole words.
    int narrow = (format.blockBytes() - 1) % 4 + 1;
    int start =
        format.hasCodebook()
            ? IndexedLayout.of(format).scaleAt()
            : BlockLayout.of(format).scaleAt();
    return new Panels(format.blockBytes(), start, start + narrow, Math.min(narrow, 2));
  }

  static int count(Tensor matrix) {
    return Math.ceilDiv(matrix.rows(), ROWS);
  }

  static long panelBytes(Tensor matrix) {
    return ROWS * matrix.format().bytes((long) Math.ceilDiv(matrix.columns(), GROUP) * GROUP);
  }

  static long bytes(Tensor matrix) {
    return Math.ceilDiv(count(matrix) * panelBytes(matrix), 64) * 64;
  }

  /** Reads one panel's rows, through native scratch memory if need be, and packs them. */
  static void pack(Tensor matrix, int panel, long to, Kernels kernels, MemorySegment scratch) {
    int rows = Math.min(ROWS, matrix.rows() - panel * ROWS);
    MemorySegment source = matrix.source().read(panel * ROWS, rows, scratch);
    kernels.pack(
        to,
        source.isNative() ? source : scratch.copyFrom(source),
        rows,
        matrix.rowBytes(),
        of(matrix.format()));
  }

  /** Returns the size of the unit that holds a byte of the block. */
  int unitSize(int at) {
    return at >= narrowStart && at < narrowEnd ? narrowSize : 4;
  }

  /** Returns where the unit that holds a byte of the block starts. */
  int unitStart(int at) {
    return at - (at - (at >= narrowEnd ? narrowEnd : 0)) % unitSize(at);
  }
}
