package dev.adder.tensor;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntUnaryOperator;
import java.util.function.ObjIntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;

/** A matrix of weights: one row for each output. A vector is a matrix of one row. */
public record Tensor(String name, WeightFormat format, int rows, int columns, RowSource source) {
  public static Tensor of(
      String name, WeightFormat format, int rows, int columns, MemorySegment bytes) {
    return new Tensor(
        name, format, rows, columns, RowSource.contiguous(bytes, format.bytes(columns)));
  }

  public static Tensor ofFloats(String name, int rows, float[] values) {
    return of(name, WeightFormat.F32, rows, values.length / rows, MemorySegment.ofArray(values));
  }

  /** Makes a vector that is computed whenever it is read, so that describing a model reads none. */
  public static Tensor computed(String name, int length, Supplier<float[]> values) {
    return new Tensor(
        name, WeightFormat.F32, 1, length, (_, _, _) -> MemorySegment.ofArray(values.get()));
  }

  /** Returns a view of matrices of one shape and format, each below the last. */
  public static Tensor stacked(String name, List<Tensor> parts) {
    Tensor one = parts.getFirst();
    RowSource source =
        (first, count, scratch) -> {
          for (int row = first, some; row < first + count; row += some) {
            some = Math.min(first + count - row, one.rows - row % one.rows);
            parts
                .get(row / one.rows)
                .copyRows(
                    row % one.rows, some, scratch.asSlice((long) (row - first) * one.rowBytes()));
          }
          return scratch.asSlice(0, (long) count * one.rowBytes());
        };
    return new Tensor(
        name, one.format, Math.multiplyExact(parts.size(), one.rows), one.columns, source);
  }

  public static Tensor filled(int length, float value) {
    float[] values = new float[length];
    Arrays.fill(values, value);
    return ofFloats("constant", 1, values);
  }

  /** Makes a square matrix of an unquantised format, with a vector on its diagonal. */
  public static Tensor diagonal(Tensor vector, WeightFormat format) {
    int side = vector.columns;
    return new Tensor(
        "diagonal of " + vector.name,
        format,
        side,
        side,
        RowSource.lazy(
            () -> {
              float[] values = vector.values();
              MemorySegment all =
                  MemorySegment.ofArray(new byte[Math.toIntExact(side * format.bytes(side))]);
              for (int i = 0; i < side; i++) put(all, i * (side + 1L), format, values[i]);
              return RowSource.contiguous(all, format.bytes(side));
            }));
  }

  /**
   * Makes a matrix of an unquantised format, whose rows of zeros are filled in as they are read.
   */
  public static Tensor computed(
      String name, WeightFormat format, int rows, int columns, ObjIntConsumer<float[]> fillRow) {
    RowSource source =
        (first, count, _) -> {
          MemorySegment all =
              MemorySegment.ofArray(new byte[Math.toIntExact(count * format.bytes(columns))]);
          for (int i = 0; i < count; i++) {
            float[] row = new float[columns];
            fillRow.accept(row, first + i);
            for (int column = 0; column < columns; column++)
              put(all, (long) i * columns + column, format, row[column]);
          }
          return all;
        };
    return new Tensor(name, format, rows, columns, source);
  }

  private static void put(MemorySegment to, long index, WeightFormat format, float value) {
    if (format == WeightFormat.F32) to.setAtIndex(JAVA_FLOAT_UNALIGNED, index, value);
    else
      to.setAtIndex(
          JAVA_SHORT_UNALIGNED,
          index,
          format == WeightFormat.BF16 ? Halves.toBf16(value) : Halves.toF16(value));
  }

  /** Returns a view of a stored matrix's weights in another number of rows. */
  public Tensor reshaped(int count) {
    return of(
        name, format, count, (int) (weights() / count), source.read(0, rows, MemorySegment.NULL));
  }

  /** Returns a vector with a function applied to each value. */
  public Tensor mapped(DoubleUnaryOperator function) {
    return computed(
        name,
        columns,
        () -> {
          float[] values = values();
          for (int i = 0; i < columns; i++) values[i] = (float) function.applyAsDouble(values[i]);
          return values;
        });
  }

  /**
   * Returns the matrix in FP32, with another's first row added to each. It is computed when first
   * read.
   */
  public Tensor plusRow(Tensor other) {
    return new Tensor(
        name,
        WeightFormat.F32,
        rows,
        columns,
        RowSource.lazy(
            () -> {
              float[] added = other.values();
              float[] row = new float[columns];
              float[] all = new float[Math.multiplyExact(rows, columns)];
              var decoder = new RowDecoder(this);
              for (int at = 0; at < rows; at++) {
                decoder.decode(at, row);
                for (int i = 0; i < columns; i++) all[at * columns + i] = row[i] + added[i];
              }
              return ofFloats(name, rows, all).source;
            }));
  }

  public int rowBytes() {
    return (int) format.bytes(columns);
  }

  public long bytes() {
    return (long) rows * rowBytes();
  }

  public long weights() {
    return (long) rows * columns;
  }

  /** Returns the name of the stored tensor that this one is, or is a part of. */
  public String storedName() {
    return name.endsWith("]") ? name.substring(0, name.indexOf('[')) : name;
  }

  public Tensor named(String other) {
    return new Tensor(other, format, rows, columns, source);
  }

  /** Returns a view whose rows are this matrix's in another order, or a choice of them. */
  public Tensor picked(int length, IntUnaryOperator sourceRow) {
    return new Tensor(
        name,
        format,
        length,
        columns,
        new RowSource() {
          @Override
          public MemorySegment read(int first, int count, MemorySegment scratch) {
            for (int i = 0; i < count; i++)
              copyRows(sourceRow.applyAsInt(first + i), 1, scratch.asSlice((long) i * rowBytes()));
            return scratch.asSlice(0, (long) count * rowBytes());
          }

          @Override
          public int storedRow(int row) {
            return source.storedRow(sourceRow.applyAsInt(row));
          }

          @Override
          public void release(int first, int count) {
            if (count == length) source.release(0, rows);
          }
        });
  }

  /** Returns a view with more rows, which are zero. In every format, bytes of zero are that. */
  public Tensor withZeroRowsUpTo(int length) {
    return new Tensor(
        name,
        format,
        length,
        columns,
        (first, count, scratch) -> {
          MemorySegment all = scratch.asSlice(0, (long) count * rowBytes()).fill((byte) 0);
          if (first < rows) copyRows(first, Math.min(count, rows - first), all);
          return all;
        });
  }

  /** Reads some rows now, so that a source that computes them does so once. */
  public Tensor piece(int first, int count, Arena arena) {
    return of(
        name,
        format,
        count,
        columns,
        source.read(
            first,
            count,
            source.isInMemory()
                ? MemorySegment.NULL
                : arena.allocate((long) count * rowBytes(), 64)));
  }

  /** Puts rows at the start of some memory. */
  public void copyRows(int first, int count, MemorySegment to) {
    MemorySegment from = source.read(first, count, to);
    if (!from.heapBase().equals(to.heapBase()) || from.address() != to.address()) to.copyFrom(from);
  }

  /** Copies rows on all cores, since reading and any rounding are slow, and then releases them. */
  public void moveRows(int first, int count, MemorySegment to) {
    int share = Math.max(1, (1 << 20) / rowBytes());
    IntStream.range(0, Math.ceilDiv(count, share))
        .parallel()
        .forEach(
            i -> {
              int some = Math.min(share, count - i * share);
              copyRows(
                  first + i * share,
                  some,
                  to.asSlice((long) i * share * rowBytes(), (long) some * rowBytes()));
            });
    source.release(first, count);
  }

  /** Returns a vector's values. */
  public float[] values() {
    float[] values = new float[columns];
    new RowDecoder(this).decode(0, values);
    return values;
  }

  /** Returns a view of some of the rows. */
  public Tensor slice(int from, int length) {
    return new Tensor(
        name + "[" + from + "]",
        format,
        length,
        columns,
        new RowSource() {
          @Override
          public MemorySegment read(int first, int count, MemorySegment scratch) {
            return source.read(from + first, count, scratch);
          }

          @Override
          public boolean isInMemory() {
            return source.isInMemory();
          }

          @Override
          public int storedRow(int row) {
            return source.storedRow(from + row);
          }

          @Override
          public void release(int first, int count) {
            if (count == length) source.release(0, rows);
          }
        });
  }

  /** Returns a view of some of a vector's values, which must not be quantised. */
  public Tensor part(int from, int length) {
    MemorySegment all = source.read(0, 1, MemorySegment.ofArray(new byte[rowBytes()]));
    return of(
        name + "[" + from + "]",
        format,
        1,
        length,
        all.asSlice(format.bytes(from), format.bytes(length)));
  }

  /** Returns a view of a stored, unquantised matrix with rows and columns exchanged. */
  public Tensor transposed() {
    return new Tensor(
        name,
        format,
        columns,
        rows,
        new RowSource() {
          @Override
          public MemorySegment read(int first, int count, MemorySegment scratch) {
            MemorySegment all = source.read(0, rows, MemorySegment.NULL);
            for (long row = 0; row < rows; row++) {
              for (long i = 0; i < count; i++) {
                long from = row * columns + first + i;
                if (format == WeightFormat.F32)
                  scratch.setAtIndex(
                      JAVA_INT_UNALIGNED, i * rows + row, all.getAtIndex(JAVA_INT_UNALIGNED, from));
                else
                  scratch.setAtIndex(
                      JAVA_SHORT_UNALIGNED,
                      i * rows + row,
                      all.getAtIndex(JAVA_SHORT_UNALIGNED, from));
              }
            }
            return scratch.asSlice(0, format.bytes((long) count * rows));
          }

          @Override
          public void release(int first, int count) {
            if (count == columns) source.release(0, rows);
          }
        });
  }
}
