package dev.adder.format;

import dev.adder.io.ByteReader;
import dev.adder.io.Metadata;
import java.lang.foreign.MemorySegment;
import java.util.AbstractList;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiFunction;

/** Reads the keys and values of a GGUF header. Arrays stay in the file until they are used. */
final class GgufValues {
  private static final int MAX_KEYS = 1 << 16;
  private static final int MAX_ITEMS = 1 << 22;
  private static final int MAX_INNER_ARRAYS = 1 << 16;
  private static final int MAX_DEPTH = 16;
  private static final long MAX_TEXT_BYTES = 64 << 20;
  static final int STRING = 8;
  static final int ARRAY = 9;
  private static final int[] SIZES = {1, 1, 2, 2, 4, 4, 4, 1, 8, 12, 8, 8, 8};

  private final ByteReader file;
  private long textBytes;
  private int innerArrays;

  private final long tensors;

  GgufValues(ByteReader file, long tensors) {
    this.file = file;
    this.tensors = tensors;
  }

  long tensors() {
    return tensors;
  }

  Metadata read() {
    return new Metadata(file.file().toString(), readEach((value, _) -> value));
  }

  /** Returns the bytes of each key's type and value. */
  Map<String, MemorySegment> readRaw() {
    return readEach((_, start) -> file.slice("its header", start, file.position() - start));
  }

  private <T> Map<String, T> readEach(BiFunction<Object, Long, T> keep) {
    long count = file.int64();
    if (count < 0 || count > MAX_KEYS)
      throw file.corrupt("it claims " + Long.toUnsignedString(count) + " metadata keys");
    var values = new LinkedHashMap<String, T>();
    for (long i = 0; i < count; i++) {
      String key = text();
      long start = file.position();
      int type = type();
      values.put(
          key,
          keep.apply(
              type == ARRAY ? array(key, 1) : type == STRING ? text() : scalar(file, type), start));
    }
    return values;
  }

  String text() {
    return file.text(textLength());
  }

  private int textLength() {
    long length = file.int64();
    if (length < 0 || length > MAX_TEXT_BYTES - textBytes) {
      throw file.corrupt("its header claims more than " + (MAX_TEXT_BYTES >> 20) + " MiB of text");
    }
    textBytes += length + 8;
    return (int) length;
  }

  private int type() {
    int type = file.int32();
    if (type < 0 || type >= SIZES.length)
      throw file.corrupt("its header has a value of unknown type " + type);
    return type;
  }

  private List<Object> array(String key, int depth) {
    int type = type();
    long count = file.int64();
    if (count < 0 || count > MAX_ITEMS)
      throw file.corrupt(key + " claims " + Long.toUnsignedString(count) + " items");
    if (type == ARRAY) return arrays(key, (int) count, depth + 1);
    long start = file.position();
    if (type != STRING) file.advance(count * SIZES[type]);
    for (long i = 0; type == STRING && i < count; i++) file.advance(textLength());
    return new LazyArray(
        new ByteReader(file.file(), file.slice(key, start, file.position() - start)),
        type,
        (int) count);
  }

  private List<Object> arrays(String key, int count, int depth) {
    innerArrays += count;
    if (depth > MAX_DEPTH || innerArrays > MAX_INNER_ARRAYS)
      throw file.corrupt(key + " nests too many arrays");
    var arrays = new ArrayList<Object>();
    for (int i = 0; i < count; i++) arrays.add(array(key, depth));
    return arrays;
  }

  private static Object scalar(ByteReader in, int type) {
    return switch (type) {
      case 0 -> (long) Byte.toUnsignedInt(in.int8());
      case 1 -> (long) in.int8();
      case 2 -> (long) Short.toUnsignedInt(in.int16());
      case 3 -> (long) in.int16();
      case 4 -> Integer.toUnsignedLong(in.int32());
      case 5 -> (long) in.int32();
      case 6 -> (double) Float.intBitsToFloat(in.int32());
      case 7 -> in.int8() != 0;
      case STRING -> in.text((int) in.int64());
      case 12 -> Double.longBitsToDouble(in.int64());
      default -> in.int64();
    };
  }

  private static final class LazyArray extends AbstractList<Object> {
    private final ByteReader in;
    private final int type;
    private final int size;
    private final List<Object> read = new ArrayList<>();

    LazyArray(ByteReader in, int type, int size) {
      this.in = in;
      this.type = type;
      this.size = size;
    }

    @Override
    public synchronized Object get(int index) {
      Objects.checkIndex(index, size);
      while (read.size() <= index) read.add(scalar(in, type));
      return read.get(index);
    }

    @Override
    public int size() {
      return size;
    }
  }
}
