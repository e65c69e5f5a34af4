package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Footprint;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A device to plan for: this machine's, or one from targets.json.
 *
 * @param backend what would run there, or null if nothing of Adder's does
 * @param room the bytes that a model may take
 * @param bandwidth the bytes a second that its memory gives
 * @param onChipBytes a faster memory in which weights stay put, if it has one
 */
public record Machine(
    String name,
    String description,
    @Nullable Backend backend,
    long room,
    int devices,
    double bandwidth,
    long onChipBytes,
    double onChipBandwidth,
    boolean measured,
    String source) {
  // The JVM, its heap and the tokenizer, which --max-memory does not count.
  private static final long RUNTIME_BYTES = 112 << 20;

  public static Machine here(Settings settings) {
    var targets = new ArrayList<>(Backends.choose(settings));
    Backends.Target target = targets.getLast();
    targets.addAll(0, Backends.spares(target, settings));
    long[] rooms = Placement.rooms(targets, settings);
    // Devices take turns, each for a share of the weights that follows its room.
    double seconds =
        IntStream.range(0, rooms.length)
            .mapToDouble(
                i ->
                    Math.max(1, rooms[i])
                        / targets.get(i).backend().bandwidth(targets.get(i).device(), settings))
            .sum();
    boolean host = target.backend().isHost();
    return new Machine(
        targets.stream().map(each -> each.device().name()).collect(Collectors.joining(",")),
        targets.stream()
            .map(each -> each.backend().isHost() ? "CPU" : each.device().description())
            .collect(Collectors.joining(" and ", "this machine's ", "")),
        target.backend(),
        LongStream.of(rooms).sum(),
        rooms.length,
        LongStream.of(rooms).map(room -> Math.max(1, room)).sum() / seconds,
        0,
        0,
        host,
        host ? "read just now" : "the driver's memory clock and bus width");
  }

  /** Finds a target by its name or a part of it, whatever the letter case and punctuation. */
  public static Machine named(String name, Settings settings) {
    List<Metadata> targets = targets();
    List<Metadata> found =
        targets.stream()
            .filter(
                target ->
                    plain(target.text("name")).contains(plain(name))
                        || plain(target.text("description")).contains(plain(name)))
            .toList();
    if (found.size() != 1)
      throw Status.INVALID_ARGUMENT.error(
          "'%s' names no single target. Use one of %s.",
          name, String.join(", ", targets.stream().map(target -> target.text("name")).toList()));
    Metadata target = found.getFirst();
    long free =
        (long) target.number("memory_mb", 0)
            - settings.reserveMb().orElse((long) target.number("reserve_mb", 0));
    return new Machine(
        target.text("name"),
        target.text("description"),
        Backends.named(target.text("backend")).orElse(null),
        Math.min(free, settings.maxMemoryMb().orElse(free)) << 20,
        1,
        1e9 * target.number("bandwidth_gb_s", 0),
        (long) target.number("on_chip_mb", 0) << 20,
        1e9 * target.number("on_chip_gb_s", 0),
        target.flag("measured", false),
        target.text("source"));
  }

  public Footprint footprint(Program program, Settings settings) {
    if (backend == null)
      return new Footprint(program.weightBytes(), Batch.PAGE * program.cacheBytesPerPosition());
    Footprint one = backend.footprint(program, settings);
    // Each further device has working buffers of its own.
    return one.plus((devices - 1) * Math.max(0, one.fixedBytes() - program.weightBytes()));
  }

  /** Returns what the process takes of the same memory, besides the model. */
  public long runtimeBytes() {
    return backend == null || !backend.isHost() ? 0 : RUNTIME_BYTES;
  }

  /**
   * Returns the tokens a second that reading weights, keys and values allows at a position. Weights
   * are divided among some chips, which take turns; those that are read most often stay on chip.
   */
  public double ceiling(Program program, long position, int chips) {
    Map<Tensor, Long> reads =
        program.matrices().stream()
            .collect(Collectors.groupingBy(matrix -> matrix, Collectors.counting()));
    long left = chips * onChipBytes;
    long fast = 0;
    for (var matrix :
        reads.entrySet().stream()
            .sorted(Map.Entry.<Tensor, Long>comparingByValue().reversed())
            .toList()) {
      long held = Math.min(left, matrix.getKey().bytes());
      left -= held;
      fast += held * matrix.getValue();
    }
    return 1
        / ((program.bytesRead(position) - fast) / bandwidth
            + (fast == 0 ? 0 : fast / onChipBandwidth));
  }

  /** Returns how many chips would hold every matrix on chip. */
  public int chipsFor(Program program) {
    return (int)
        Math.ceilDiv(
            program.matrices().stream().distinct().mapToLong(Tensor::bytes).sum(), onChipBytes);
  }

  private static String plain(String name) {
    return name.toLowerCase(Locale.ROOT).replaceAll("[^a-z0-9]", "");
  }

  private static List<Metadata> targets() {
    String name = "targets.json";
    return new Metadata(
            name,
            Collections.singletonMap(
                name,
                Json.parse(TextFile.resource(Machine.class, name), name, Status.CORRUPT_MODEL)))
        .objects(name);
  }
}
