package dev.adder.format;

import dev.adder.io.ByteReader;
import dev.adder.io.MappedFile;
import dev.adder.io.Metadata;
import dev.adder.tensor.RowSource;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** Collects the tensors that a model's files declare, checking each against its file. */
final class TensorTable {
  static final int MAX_TENSORS = 1 << 18;
  private static final long MAX_COLUMNS = 1 << 28;

  private final Map<String, Tensor> tensors = new LinkedHashMap<>();
  private final Set<MappedFile> files = new LinkedHashSet<>();
  private final Map<String, String> unreadable = new LinkedHashMap<>();

  /** Adds a tensor whose shape lists the row length last, and returns its size in bytes. */
  long add(ByteReader file, String name, WeightFormat format, long[] shape, long start) {
    return add(file, name, format, shape, start, false);
  }

  /** Does the same for one that is stored as {@link Trits}. */
  void addTrits(ByteReader file, String name, long[] shape, long start) {
    add(file, name, WeightFormat.TQ2_0, shape, start, true);
  }

  private long add(
      ByteReader file,
      String name,
      WeightFormat format,
      long[] shape,
      long start,
      boolean inTrits) {
    long columns = shape.length == 0 ? 1 : shape[shape.length - 1];
    long rows = 1;
    for (int i = 0; i < shape.length - 1 && rows >= 0; i++) {
      rows =
          shape[i] < 0 || shape[i] > Integer.MAX_VALUE || rows * shape[i] > Integer.MAX_VALUE
              ? -1
              : rows * shape[i];
    }
    if (rows < 0 || columns < 0 || columns > MAX_COLUMNS || columns % format.blockWeights() != 0) {
      throw file.corrupt(
          name
              + " has the shape "
              + Arrays.toString(shape)
              + ", which is impossible for "
              + format);
    }
    MemorySegment bytes =
        file.slice(name, start, rows * (inTrits ? Trits.bytes(columns) : format.bytes(columns)));
    RowSource source =
        inTrits
            ? new Trits(bytes, (int) columns / format.blockWeights())
            : RowSource.contiguous(bytes, format.bytes(columns));
    add(file, new Tensor(name, format, (int) rows, (int) columns, source));
    return bytes.byteSize();
  }

  void add(ByteReader file, Tensor tensor) {
    file.source().ifPresent(files::add);
    if (tensors.put(tensor.name(), tensor) != null)
      throw file.corrupt(tensor.name() + " occurs twice");
    checkCount(file);
  }

  Optional<Tensor> remove(String name) {
    return Optional.ofNullable(tensors.remove(name));
  }

  void addUnreadable(ByteReader file, String name, String type) {
    unreadable.put(name, type);
    checkCount(file);
  }

  private void checkCount(ByteReader file) {
    if (tensors.size() + unreadable.size() > MAX_TENSORS)
      throw file.corrupt("it has more than " + MAX_TENSORS + " tensors");
  }

  Checkpoint finish(
      Path path, Checkpoint.Kind kind, Metadata metadata, Sidecars sidecars, Arena mapping) {
    return new Checkpoint(
        path, kind, metadata, tensors, unreadable, sidecars, List.copyOf(files), mapping);
  }
}
