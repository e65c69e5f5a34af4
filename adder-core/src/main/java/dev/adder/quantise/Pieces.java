package dev.adder.quantise;

import dev.adder.io.Parallel;
import dev.adder.tensor.Tensor;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiConsumer;

/** Works through tensors on many threads, a few rows at a time, without keeping them resident. */
final class Pieces {
  /** Takes rows of a tensor. */
  interface Visitor {
    void visit(Tensor tensor, int first, Tensor rows);
  }

  private static final long HEAP_PER_THREAD = 24 << 20;

  private record Piece(Tensor tensor, int first, AtomicInteger left) {}

  private Pieces() {}

  static void forEach(
      List<Tensor> tensors, int threads, BiConsumer<Long, Long> progress, Visitor visitor) {
    var pieces = new ArrayList<Piece>();
    for (Tensor tensor : tensors) {
      var left = new AtomicInteger(Math.ceilDiv(tensor.rows(), Rounding.ROWS));
      for (int first = 0; first < tensor.rows(); first += Rounding.ROWS)
        pieces.add(new Piece(tensor, first, left));
    }
    long total = tensors.stream().mapToLong(Tensor::weights).sum();
    var done = new AtomicLong();
    Parallel.forEach(
        Math.clamp(Runtime.getRuntime().maxMemory() / HEAP_PER_THREAD, 1, threads),
        pieces.size(),
        i -> {
          Piece piece = pieces.get(i);
          Tensor tensor = piece.tensor;
          int count = Math.min(Rounding.ROWS, tensor.rows() - piece.first);
          try (Arena arena = Arena.ofConfined()) {
            visitor.visit(tensor, piece.first, tensor.piece(piece.first, count, arena));
          }
          tensor.source().release(piece.first, count);
          if (piece.left.decrementAndGet() == 0) tensor.source().release(0, tensor.rows());
          synchronized (done) {
            progress.accept(done.addAndGet((long) count * tensor.columns()), total);
          }
        });
  }

  /** Computes all of a tensor's rows once. */
  static Tensor materialise(Tensor whole, Arena arena, int threads) {
    MemorySegment bytes = arena.allocate(whole.bytes(), 64);
    forEach(
        List.of(whole),
        threads,
        (_, _) -> {},
        (_, first, rows) ->
            rows.copyRows(0, rows.rows(), bytes.asSlice((long) first * whole.rowBytes())));
    return Tensor.of(whole.name(), whole.format(), whole.rows(), whole.columns(), bytes);
  }
}
