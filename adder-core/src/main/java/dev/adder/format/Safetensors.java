package dev.adder.format;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;

/** Reads safetensors, in one file or sharded, with the config.json beside them. */
final class Safetensors {
  static final String INDEX = "model.safetensors.index.json";
  private static final int MAX_HEADER_BYTES = 32 << 20;
  private static final Pattern SHARD = Pattern.compile("(?is).*-\\d+-of-\\d+\\.safetensors");

  private Safetensors() {}

  static Checkpoint readFile(Path file, Arena mapping) {
    Path folder = file.resolveSibling("");
    boolean sharded = SHARD.matcher(file.toString()).matches();
    return read(file, folder, sharded ? shards(folder) : List.of(file), mapping);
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
    var table = new TensorTable();
    for (Path file : files) readTensors(ByteReader.map(file, mapping), table);
    Path config = folder.resolve("config.json");
    if (!Files.exists(config))
      throw Status.NOT_FOUND.error(
          "%s is missing. Put the model's config.json beside its weights.", config);
    return table.finish(path, Checkpoint.Kind.SAFETENSORS, Metadata.read(config), mapping);
  }

  private static void readTensors(ByteReader file, TensorTable table) {
    long length = file.int64();
    if (length < 2 || length > MAX_HEADER_BYTES)
      throw file.corrupt("it claims a header of " + Long.toUnsignedString(length) + " bytes");
    String source = "the header of " + file.file();
    Metadata header =
        Metadata.of(source, Json.parse(file.text((int) length), source, Status.CORRUPT_MODEL));
    for (String name : header.keys()) {
      if (name.equals("__metadata__")) continue;
      Metadata entry = header.object(name);
      String type = entry.text("dtype");
      if (!List.of("F32", "F16", "BF16").contains(type)) {
        table.addUnreadable(file, name, type);
        continue;
      }
      long[] shape = entry.list("shape", Long.class).stream().mapToLong(Long::longValue).toArray();
      List<Long> range = entry.list("data_offsets", Long.class);
      if (range.size() != 2 || range.get(0) < 0)
        throw file.corrupt(name + " has impossible offsets");
      long bytes =
          table.add(file, name, WeightFormat.valueOf(type), shape, file.position() + range.get(0));
      if (bytes != range.get(1) - range.get(0))
        throw file.corrupt("the shape and the size of " + name + " disagree");
    }
  }
}
