package dev.adder.backend.cpu;

import static java.util.Objects.requireNonNull;

import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A program's matrices, packed into one block of memory in the order of their first use. */
final class PackedWeights implements PanelStore {
  private static final long PIECE_BYTES = 2 << 20;

  private record Piece(Tensor matrix, int firstPanel, int endPanel) {}

  private final Map<Tensor, Long> addresses = new LinkedHashMap<>();

  PackedWeights(List<Tensor> matrices, Kernels kernels, Allocations memory, Team team) {
    long next = memory.large(bytes(matrices));
    var pieces = new ArrayList<Piece>();
    for (Tensor matrix : matrices) {
      if (addresses.putIfAbsent(matrix, next) != null) continue;
      next += Panels.bytes(matrix);
      int step = (int) Math.max(1, PIECE_BYTES / Panels.panelBytes(matrix));
      for (int panel = 0; panel < Panels.count(matrix); panel += step)
        pieces.add(new Piece(matrix, panel, Math.min(panel + step, Panels.count(matrix))));
    }
    long widest = addresses.keySet().stream().mapToLong(Panels::panelBytes).max().orElse(0);
    team.run(
        thread -> {
          try (Arena arena = Arena.ofConfined()) {
            MemorySegment scratch = arena.allocate(widest, 64);
            for (int i = team.take(thread, pieces.size());
                i >= 0;
                i = team.take(thread, pieces.size())) pack(pieces.get(i), kernels, scratch);
          }
        });
    addresses.keySet().forEach(matrix -> matrix.source().release(0, matrix.rows()));
  }

  static long bytes(List<Tensor> matrices) {
    return matrices.stream().distinct().mapToLong(Panels::bytes).sum();
  }

  @Override
  public Panel panels(Tensor matrix) {
    long first = address(matrix);
    long bytes = Panels.panelBytes(matrix);
    return (_, panel) -> first + panel * bytes;
  }

  private long address(Tensor matrix) {
    return requireNonNull(addresses.get(matrix));
  }

  // Source pages are released as it goes, so that the file and its copy are never both resident.
  private void pack(Piece piece, Kernels kernels, MemorySegment scratch) {
    Tensor matrix = piece.matrix;
    long address = address(matrix);
    for (int panel = piece.firstPanel; panel < piece.endPanel; panel++)
      Panels.pack(matrix, panel, address + panel * Panels.panelBytes(matrix), kernels, scratch);
    int end = Math.min(matrix.rows(), piece.endPanel * Panels.ROWS);
    int first = piece.endPanel == Panels.count(matrix) ? 0 : piece.firstPanel * Panels.ROWS;
    matrix.source().release(first, end - first);
  }
}
