package dev.adder.format;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Metadata;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Reads GGUF versions 2 and 3, in one file or a split set. */
final class Gguf {
  private static final Pattern PART = Pattern.compile("(?is)(.*-)(\\d{5})(-of-\\d{5}\\.gguf)");
  private static final String[] TYPES =
      ("F32 F16 Q4_0 Q4_1 4 5 Q5_0 Q5_1 Q8_0 Q8_1 Q2_K Q3_K Q4_K Q5_K Q6_K Q8_K IQ2_XXS IQ2_XS"
           + " IQ3_XXS IQ1_S IQ4_NL IQ3_S IQ2_S IQ4_XS I8 I16 I32 I64 F64 IQ1_M BF16 31 32 33 TQ1_0"
           + " TQ2_0 36 37 38 MXFP4 NVFP4 Q1_0 Q2_0")
          .split(" ", -1);

  private record Entry(String name, long[] shape, int type, long offset) {}

  private Gguf() {}

  static Checkpoint read(ByteReader file, Arena mapping) {
    var table = new TensorTable();
    GgufValues first = keys(file);
    Metadata metadata = first.read();
    MemorySegment header = file.slice("its header", 0, file.position());
    readTensors(file, first, metadata, table);
    int parts = metadata.integer("split.count", 0, 99_999, 1);
    Matcher name = PART.matcher(file.file().getFileName().toString());
    if (parts > 1 && (!name.matches() || metadata.integer("split.no", 0, parts, 0) != 0)) {
      throw Status.INVALID_ARGUMENT.error(
          "%s is one of %d parts. Name the first, and keep the names as NAME-00001-of-%05d.gguf.",
          file.file(), parts, parts);
    }
    for (int part = 2; part <= parts; part++) {
      Path next =
          file.file()
              .resolveSibling(
                  String.format(Locale.ROOT, "%s%05d%s", name.group(1), part, name.group(3)));
      if (!Files.exists(next))
        throw Status.NOT_FOUND.error(
            "%s, part %d of %d, is missing. Download it into the same folder.", next, part, parts);
      ByteReader later = ByteReader.map(next, mapping);
      GgufValues values = keys(later);
      readTensors(later, values, values.read(), table);
    }
    return table.finish(
        file.file(),
        Checkpoint.Kind.GGUF,
        metadata,
        new Sidecars(file.file(), Map.of(Sidecars.GGUF_HEADER, header)),
        mapping);
  }

  static boolean isLaterPart(Path file) {
    Matcher name = PART.matcher(file.getFileName().toString());
    return name.matches() && Integer.parseInt(name.group(2)) > 1;
  }

  /** Returns GGUF's number for a format, or -1. */
  static int typeOf(WeightFormat format) {
    return List.of(TYPES).indexOf(format.name());
  }

  static boolean hasWholeHeader(ByteReader start) {
    try {
      GgufValues values = keys(start);
      values.read();
      for (long i = 0; i < values.tensors(); i++) readEntry(start, values.text());
      return true;
    } catch (AdderException e) {
      // Any other fault is reported when the file is opened.
      return !String.valueOf(e.getMessage()).contains("is cut short");
    }
  }

  /** Reads up to the first key. */
  static GgufValues keys(ByteReader file) {
    if (!file.text(4).equals("GGUF")) throw file.corrupt("it does not start as a GGUF file does");
    int version = file.int32();
    if (version != 2 && version != 3) {
      throw Status.UNSUPPORTED.error(
          "%s is GGUF version %d; Adder reads little-endian versions 2 and 3. Get another"
              + " conversion of the model.",
          file.file(), version);
    }
    long count = file.int64();
    if (count < 0 || count > TensorTable.MAX_TENSORS)
      throw file.corrupt("it claims " + Long.toUnsignedString(count) + " tensors");
    return new GgufValues(file, count);
  }

  private static void readTensors(
      ByteReader file, GgufValues values, Metadata metadata, TensorTable table) {
    var entries = new ArrayList<Entry>();
    for (long i = 0; i < values.tensors(); i++) entries.add(readEntry(file, values.text()));
    int alignment = metadata.integer("general.alignment", 1, 1 << 20, 32);
    long data = Math.ceilDiv(file.position(), alignment) * alignment;
    for (Entry entry : entries) {
      String type = typeName(entry.type);
      Optional<WeightFormat> format = formatNamed(type);
      long start = entry.offset < 0 ? -1 : data + entry.offset;
      if (type.equals(Trits.TYPE)) table.addTrits(file, entry.name, entry.shape, start);
      else if (TokenMap.takes(entry.name, type) && entry.shape.length == 1) {
        long bytes = (long) Long.BYTES * Math.clamp(entry.shape[0], 0, TokenMap.MOST_TOKENS);
        table.add(file, TokenMap.of(entry.name, file.slice(entry.name, start, bytes)));
      } else if (format.isEmpty()) table.addUnreadable(file, entry.name, type);
      else table.add(file, entry.name, format.get(), entry.shape, start);
    }
  }

  static String typeName(int type) {
    return type >= 0 && type < TYPES.length ? TYPES[type] : Integer.toString(type);
  }

  static Optional<WeightFormat> formatNamed(String type) {
    return Stream.of(WeightFormat.values()).filter(known -> known.name().equals(type)).findAny();
  }

  private static Entry readEntry(ByteReader file, String name) {
    int rank = file.int32();
    if (rank < 0 || rank > 4)
      throw file.corrupt(name + " claims " + Integer.toUnsignedString(rank) + " dimensions");
    long[] shape = new long[rank];
    for (int i = rank - 1; i >= 0; i--) shape[i] = file.int64();
    return new Entry(name, shape, file.int32(), file.int64());
  }
}
