package dev.adder.format;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Reads safetensors, in one file or sharded, with their config.json beside or inside them. */
final class Safetensors {
  static final String INDEX = "model.safetensors.index.json";
  private static final int MAX_HEADER_BYTES = 32 << 20;
  private static final Pattern SHARD = Pattern.compile("(?is).*-\\d+-of-\\d+\\.safetensors");

  private final TensorTable table = new TensorTable();
  private final Fp4Pairs pairs = new Fp4Pairs();
  private final Fp8Pairs scaled = new Fp8Pairs();
  private final IntegerMatrices integers = new IntegerMatrices();
  private final Map<String, MemorySegment> packed = new HashMap<>();
  private Metadata notes = new Metadata("", Map.of());

  private Safetensors() {}

  static Checkpoint readFile(Path file, Arena mapping) {
    Path folder = file.resolveSibling("");
    boolean sharded = SHARD.matcher(file.toString()).matches();
    return read(file, folder, sharded ? shards(folder) : List.of(file), mapping);
  }

  static Checkpoint readBare(Path file, Arena mapping) {
    ByteReader bytes = ByteReader.map(file, mapping);
    if (bytes.size() < 9 || bytes.slice("its header", 8, 1).get(JAVA_BYTE, 0) != '{')
      throw Status.CORRUPT_MODEL.error(
          "%s is not a safetensors file. Check the path, or download it again.", file);
    var reader = new Safetensors();
    reader.readTensors(bytes, "");
    reader.integers.joinInto(reader.table, reader.notes);
    return reader.table.finish(
        file, Checkpoint.Kind.SAFETENSORS, reader.notes, new Sidecars(file, Map.of()), mapping);
  }

  static Checkpoint readFolder(Path folder, List<Path> present, Arena mapping) {
    Path usual = folder.resolve("model.safetensors");
    if (Files.exists(usual)) return read(folder, folder, List.of(usual), mapping);
    if (present.size() == 1 && !Files.exists(folder.resolve(INDEX)))
      return readFile(present.getFirst(), mapping);
    return read(folder, folder, shards(folder), mapping);
  }

  private static List<Path> shards(Path folder) {
    Path index = folder.resolve(INDEX);
    if (!Files.exists(index))
      throw Status.NOT_FOUND.error(
          "%s, which lists the model's shards, is missing. Download it into that folder.", index);
    Metadata listing = Metadata.read(index);
    Metadata places = listing.object("weight_map");
    var shards = new ArrayList<Path>();
    for (String name : places.keys().stream().map(places::text).distinct().sorted().toList()) {
      if (!name.matches("[^/\\\\:\\p{Cc}]+"))
        throw listing.wrong("weight_map", "names of files in the same folder");
      Path shard = folder.resolve(name);
      if (!Files.exists(shard))
        throw Status.NOT_FOUND.error(
            "The shard %s is missing. Download it into that folder.", shard);
      shards.add(shard);
    }
    return shards;
  }

  private static Checkpoint read(Path path, Path folder, List<Path> files, Arena mapping) {
    var reader = new Safetensors();
    for (Path file : files) reader.readTensors(ByteReader.map(file, mapping), "");
    boolean own = reader.notes.has(SafetensorsLayout.VERSION);
    if (!own) reader.readModules(Sidecars.in(folder), mapping);
    reader.pairs.joinInto(reader.table);
    reader.scaled.joinInto(reader.table);
    var sidecars = own ? new Sidecars(files.getFirst(), reader.packed) : Sidecars.in(folder);
    Metadata config;
    if (own && sidecars.has(Sidecars.GGUF_HEADER)) config = sidecars.gguf(Sidecars.GGUF_HEADER);
    else if (sidecars.has(Sidecars.CONFIG)) config = sidecars.json(Sidecars.CONFIG);
    else if (own)
      throw Status.CORRUPT_MODEL.error(
          "%s lacks its configuration. Convert the model again.", path);
    else
      throw Status.NOT_FOUND.error(
          "%s is missing. Put the model's config.json beside its weights.",
          sidecars.path(Sidecars.CONFIG));
    reader.integers.joinInto(
        reader.table, config.has("quantization_config") ? config : config.object("text_config"));
    return own
        ? reader.table.finish(
            path,
            Checkpoint.Kind.ADDER_SAFETENSORS,
            config.with(FileLayout.QUALITY, reader.notes.get(FileLayout.QUALITY)),
            sidecars,
            mapping)
        : reader.table.finish(path, Checkpoint.Kind.SAFETENSORS, config, sidecars, mapping);
  }

  private void readModules(Sidecars files, Arena mapping) {
    for (SentenceModule module : SentenceModule.in(files)) {
      String weights = module.nameOf("model.safetensors");
      if (!module.folder().isEmpty() && files.has(weights))
        readTensors(ByteReader.map(files.path(weights), mapping), module.nameOf(""));
    }
  }

  private void readTensors(ByteReader file, String prefix) {
    long length = file.int64();
    if (length < 2 || length > MAX_HEADER_BYTES)
      throw file.corrupt("it claims a header of " + Long.toUnsignedString(length) + " bytes");
    String source = "the header of " + file.file();
    Metadata header =
        Metadata.of(source, Json.parse(file.text((int) length), source, Status.CORRUPT_MODEL));
    notes = header.object("__metadata__");
    boolean own = notes.has(SafetensorsLayout.VERSION);
    if (own && !notes.text(SafetensorsLayout.VERSION).equals(SafetensorsLayout.CURRENT))
      throw Status.UNSUPPORTED.error(
          "%s is in version %s of Adder's format, and this Adder reads version %s. Update Adder.",
          file.file(), notes.text(SafetensorsLayout.VERSION), SafetensorsLayout.CURRENT);
    for (String key : header.keys()) {
      if (key.equals("__metadata__")) continue;
      Metadata entry = header.object(key);
      String name = prefix + key;
      String type =
          own
              ? notes.text(SafetensorsLayout.FORMAT + name, entry.text("dtype"))
              : entry.text("dtype");
      boolean isFile = own && name.startsWith(SafetensorsLayout.FILE);
      Optional<WeightFormat> format =
          Stream.of(WeightFormat.values())
              .filter(known -> known.name().equals(type) && (own || !known.isQuantised()))
              .findAny();
      boolean isPair = !own && Fp4Pairs.takes(name, type);
      boolean isScaled = !own && type.equals(Fp8Pairs.TYPE) && entry.list("shape").size() == 2;
      boolean isInteger = !own && IntegerMatrices.takes(name, type);
      boolean isTokenMap = TokenMap.takes(name, type);
      if (format.isEmpty() && !isFile && !isPair && !isScaled && !isInteger && !isTokenMap) {
        table.addUnreadable(file, name, type);
        continue;
      }
      long[] shape = entry.list("shape", Long.class).stream().mapToLong(Long::longValue).toArray();
      List<Long> range = entry.list("data_offsets", Long.class);
      if (range.size() != 2 || range.get(0) < 0)
        throw file.corrupt(name + " has impossible offsets");
      long start = file.position() + range.get(0);
      if (isTokenMap) {
        table.add(file, TokenMap.of(name, file.slice(name, start, range.get(1) - range.get(0))));
        continue;
      }
      if (isInteger) {
        integers.add(
            file,
            name,
            type,
            entry.list("shape", Long.class),
            file.slice(name, start, range.get(1) - range.get(0)));
        continue;
      }
      if (isScaled) {
        scaled.add(file, name, shape, file.slice(name, start, range.get(1) - range.get(0)));
        continue;
      }
      if (isPair) {
        pairs.add(
            file,
            name,
            entry.list("shape", Long.class),
            file.slice(name, start, range.get(1) - range.get(0)));
        continue;
      }
      if (isFile) {
        packed.put(
            name.substring(SafetensorsLayout.FILE.length()),
            file.slice(name, start, range.get(1) - range.get(0)));
        continue;
      }
      if (format.get().isQuantised() && shape.length > 0)
        shape[shape.length - 1] =
            shape[shape.length - 1] / format.get().blockBytes() * format.get().blockWeights();
      long bytes = table.add(file, name, format.get(), shape, start);
      if (bytes != range.get(1) - range.get(0))
        throw file.corrupt("the shape and the size of " + name + " disagree");
    }
  }
}
