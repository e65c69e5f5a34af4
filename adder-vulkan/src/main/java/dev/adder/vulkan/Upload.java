package dev.adder.vulkan;

import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Fills the slabs. Rows go up in bulk as they are stored, and pack.slang lays them out. */
record Upload(Parts parts, Submitter submitter) {
  private static final long BULK_BYTES = 32 << 20;
  private static final int THREADS = 128;

  /** Returns the room that the staging buffer and the arena need for it. */
  static long bytes(WeightPlan weights, long range) {
    long largest =
        weights.stacks().stream()
            .flatMap(stack -> stack.matrices().stream())
            .mapToLong(matrix -> (long) Buffer.padded(matrix.rows()) * matrix.rowBytes())
            .max()
            .orElse(0);
    return ArenaLayout.aligned(
        Math.min(Math.min(BULK_BYTES, range / 2), largest) + Packing.TABLE_BYTES);
  }

  void run(Gpu.Storage vectors) {
    parts.vectors().write(parts.staging().bytes());
    submitter.runOnce(
        List.of(
            new Command.Barrier("upload"),
            new Command.Copy(parts.staging().storage(), 0, vectors, 0, vectors.bytes())));
    long room = bytes(parts.weights(), parts.traits().range()) - Packing.TABLE_BYTES;
    for (Fused.Stack stack : parts.weights().stacks()) {
      int start = 0;
      for (int i = 0; i < stack.matrices().size(); i++) {
        Tensor matrix = stack.matrices().get(i);
        upload(stack, matrix, stack.gated() ? i : start, room);
        matrix.source().release(0, matrix.rows());
        start += Buffer.padded(matrix.rows()) / Packing.PANEL;
      }
    }
  }

  private void upload(Fused.Stack stack, Tensor matrix, int start, long room) {
    int step = stack.gated() ? 2 : 1;
    int panels = Buffer.padded(matrix.rows()) / Packing.PANEL;
    long most =
        Math.min(
            room / matrix.rowBytes() / Packing.PANEL,
            (long) Traits.MOST_GROUPS * THREADS / 4 / stack.units());
    for (WeightPlan.Piece piece : parts.weights().pieces(stack)) {
      int until = Math.min(panels, Math.ceilDiv(piece.firstPanel() + piece.panels() - start, step));
      for (int panel = Math.max(0, Math.ceilDiv(piece.firstPanel() - start, step)), count;
          panel < until;
          panel += count) {
        count = (int) Math.min(most, until - panel);
        Struct.Value job =
            Abi.PACK
                .create()
                .set("matrix", piece.value(stack))
                .set("firstPanel", start + (long) panel * step - piece.firstPanel())
                .set("panelStep", step)
                .set("pairs", 4L * count);
        pack(matrix, panel * Packing.PANEL, count, job, parts.slabs().get(piece.slab()));
      }
    }
  }

  private void pack(Tensor matrix, int firstRow, int panels, Struct.Value job, Gpu.Storage slab) {
    int rows = Math.clamp(matrix.rows() - firstRow, 0, panels * Packing.PANEL);
    MemorySegment host = parts.staging().bytes();
    if (rows > 0) matrix.moveRows(firstRow, rows, host.asSlice(Packing.TABLE_BYTES));
    Packing packing = Packing.of(matrix.format());
    packing.describe(
        host,
        job.set("source", Packing.TABLE_BYTES)
            .set("rows", rows)
            .set("rowBytes", matrix.rowBytes())
            .set("blockBytes", matrix.format().blockBytes()));
    int groups = Math.ceilDiv(4 * panels * Math.ceilDiv(matrix.columns(), Packing.UNIT), THREADS);
    submitter.runOnce(
        List.of(
            new Command.Barrier("upload"),
            new Command.Copy(
                parts.staging().storage(),
                0,
                parts.arena(),
                0,
                Packing.TABLE_BYTES + (long) rows * matrix.rowBytes()),
            new Command.Barrier("upload"),
            new Command.Dispatch(packing.kernel("pack"), slab, job, groups, 1, 1, 0)));
  }
}
