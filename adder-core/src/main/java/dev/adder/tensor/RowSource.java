package dev.adder.tensor;

import dev.adder.io.Lazy;
import java.lang.foreign.MemorySegment;
import java.util.function.Supplier;

/** Where a matrix's rows come from. Many threads may read at once. */
public interface RowSource {
  /**
   * Returns consecutive rows in the matrix's format: either a view of the source, or the start of
   * {@code scratch}, which has room for them.
   */
  MemorySegment read(int first, int count, MemorySegment scratch);

  /** Says whether reading gives views, and so needs no scratch memory. */
  default boolean isInMemory() {
    return false;
  }

  /** Returns which of its stored tensor's outputs a row is. */
  default int storedRow(int row) {
    return row;
  }

  /** Lets the system drop these rows from resident memory. They can still be read. */
  default void release(int first, int count) {}

  /** Returns rows that lie one after another in memory or in a mapped file. */
  static RowSource contiguous(MemorySegment bytes, long rowBytes) {
    return new RowSource() {
      @Override
      public MemorySegment read(int first, int count, MemorySegment scratch) {
        return bytes.asSlice(first * rowBytes, count * rowBytes);
      }

      @Override
      public boolean isInMemory() {
        return true;
      }

      @Override
      public void release(int first, int count) {
        if (bytes.isMapped()) bytes.asSlice(first * rowBytes, count * rowBytes).unload();
      }
    };
  }

  /** Returns rows in memory that are made when they are first read. */
  static RowSource lazy(Supplier<RowSource> maker) {
    var rows = new Lazy<>(maker);
    return new RowSource() {
      @Override
      public MemorySegment read(int first, int count, MemorySegment scratch) {
        return rows.get().read(first, count, scratch);
      }

      @Override
      public boolean isInMemory() {
        return true;
      }
    };
  }
}
