package dev.adder.tensor;

import java.lang.foreign.MemorySegment;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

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
    return new RowSource() {
      private volatile @Nullable RowSource made;

      // Two threads may each make them, which is harmless.
      @Override
      public MemorySegment read(int first, int count, MemorySegment scratch) {
        RowSource rows = made;
        if (rows == null) {
          rows = maker.get();
          made = rows;
        }
        return rows.read(first, count, scratch);
      }

      @Override
      public boolean isInMemory() {
        return true;
      }
    };
  }
}
