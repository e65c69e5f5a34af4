package dev.adder.backend;

import static java.util.Objects.requireNonNull;

import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A structure that Java fills and a kernel reads. Its one definition gives Java the offsets, and C,
 * CUDA and Slang the declaration.
 */
public final class Struct {
  private static final Pattern DECLARATION = Pattern.compile("(.*?) (\\w+(?:, \\w+)*)");

  private record Field(int offset, int bytes) {}

  private final String name;
  private final List<String> declarations;
  private final Map<String, Field> fields = new HashMap<>();
  private int bytes;
  private int alignment = 4;

  /**
   * Takes declarations such as "int first, end". A pointer or a "word" has eight bytes, and another
   * number four.
   */
  public Struct(String name, List<Struct> nested, String... declarations) {
    this.name = name;
    this.declarations = List.of(declarations);
    for (String declaration : declarations) {
      Matcher parts = DECLARATION.matcher(declaration);
      if (!parts.matches()) throw new IllegalArgumentException(declaration);
      String type = parts.group(1);
      int scalar = type.contains("*") || type.equals("word") ? 8 : 4;
      Optional<Struct> inner =
          nested.stream().filter(struct -> struct.name.equals(type)).findFirst();
      for (String field : parts.group(2).split(", ", -1)) {
        int offset =
            place(
                field,
                inner.map(Struct::bytes).orElse(scalar),
                inner.map(struct -> struct.alignment).orElse(scalar));
        inner.ifPresent(
            struct ->
                struct.fields.forEach(
                    (path, its) ->
                        fields.put(field + "." + path, new Field(offset + its.offset, its.bytes))));
      }
    }
    bytes = Math.ceilDiv(bytes, alignment) * alignment;
  }

  public Struct(String name, String... declarations) {
    this(name, List.of(), declarations);
  }

  private int place(String field, int size, int multiple) {
    int offset = Math.ceilDiv(bytes, multiple) * multiple;
    fields.put(field, new Field(offset, size));
    bytes = offset + size;
    alignment = Math.max(alignment, multiple);
    return offset;
  }

  public int bytes() {
    return bytes;
  }

  /** Returns where a field is; one within another is named as in "norm.bias". */
  public int offset(String path) {
    return field(path).offset;
  }

  private Field field(String path) {
    return requireNonNull(fields.get(path), path);
  }

  /**
   * Returns a macro of the fields, such as ROW_FIELDS, for the kernel's own structure to hold
   * beside its methods.
   */
  public String macro() {
    return "#define "
        + name.replaceAll("(?<=.)(?=[A-Z])", "_").toUpperCase(Locale.ROOT)
        + "_FIELDS "
        + String.join("; ", declarations)
        + "\n";
  }

  /** Returns an enum's constants with their numbers, as a list for a declaration. */
  @SuppressWarnings("EnumOrdinal")
  public static String constants(String prefix, int first, Enum<?>... constants) {
    return Stream.of(constants)
        .map(each -> prefix + each.name() + " = " + (first + each.ordinal()))
        .collect(Collectors.joining(", "));
  }

  /** Returns an instance whose fields are zero. */
  public Value create() {
    return new Value();
  }

  /** An instance of the structure. */
  public final class Value {
    private final long[] longs = new long[Math.ceilDiv(bytes, 8)];

    private Value() {}

    public Value set(String path, long number) {
      Field field = field(path);
      if (field.bytes == 8) longs[field.offset / 8] = number;
      else setInt(field.offset, Math.toIntExact(number));
      return this;
    }

    // Plain arithmetic, since a segment is slow until the JIT has seen it, and a step fills
    // hundreds of these.
    private void setInt(int offset, int number) {
      int shift = offset % 8 * Byte.SIZE;
      longs[offset / 8] =
          longs[offset / 8] & ~(0xffffffffL << shift) | Integer.toUnsignedLong(number) << shift;
    }

    public Value set(String path, boolean flag) {
      return set(path, flag ? 1 : 0);
    }

    public Value set(String path, Value nested) {
      Field field = field(path);
      for (int at = 0; at < field.bytes; at += 4)
        setInt(field.offset + at, (int) (nested.longs[at / 8] >> at % 8 * Byte.SIZE));
      return this;
    }

    public Value setFloat(String path, float number) {
      return set(path, Float.floatToRawIntBits(number));
    }

    public MemorySegment bytes() {
      return MemorySegment.ofArray(longs).asSlice(0, bytes);
    }

    /** Returns the same bytes, padded to whole longs. */
    public long[] longs() {
      return longs;
    }
  }
}
