package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Runner;
import dev.adder.model.PatchPositions;
import dev.adder.model.Tower;
import dev.adder.picture.Patches;
import dev.adder.picture.Raster;
import dev.adder.picture.Size;
import dev.adder.picture.View;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.function.BooleanSupplier;
import java.util.function.ObjIntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Runs a tower on one view at a time. Its encoder is on the model's device if that takes it, and
 * the small rest on the CPU.
 */
final class TowerRunner implements AutoCloseable {
  private static final int ROWS_ON_HOST = 512;
  private static final int FEWEST_PATCHES = 256;

  /** Writes the values of one row of one input. */
  private interface Source {
    void write(int input, int row, float[] values);
  }

  /** A program on a device. */
  private record Stage(Program program, Runner runner, long bytes) {
    /** Runs some rows, as many at a time as fit, and returns each output's. */
    List<MemorySegment> run(
        int rows,
        List<MemorySegment> inputs,
        ObjIntConsumer<Batch> locate,
        BooleanSupplier cancelled,
        Arena arena) {
      List<MemorySegment> outputs = room(program.outputRows(), rows, arena);
      var batch = new Batch(runner.capacity());
      int most = Math.min(runner.capacity().rows(), runner.capacity().context());
      for (int first = 0; first < rows; first += most) {
        int count = Math.min(most, rows - first);
        int[] pages = IntStream.range(0, Math.ceilDiv(count, Batch.PAGE)).toArray();
        batch.reset(cancelled);
        for (int row = 0; row < count; row++) {
          batch.add(0, row, pages, false);
          locate.accept(batch, row);
        }
        batch.exchange(
            slices(program.inputRows(), inputs, first, count),
            slices(program.outputRows(), outputs, first, count));
        runner.run(batch);
      }
      return outputs;
    }

    List<MemorySegment> run(int rows, Source source, BooleanSupplier cancelled, Arena arena) {
      List<MemorySegment> inputs = room(program.inputRows(), rows, arena);
      for (int i = 0; i < inputs.size(); i++) {
        Buffer buffer = program.inputRows().get(i);
        float[] values = new float[buffer.width()];
        for (int row = 0; row < rows; row++) {
          source.write(i, row, values);
          MemorySegment.copy(
              values, 0, inputs.get(i), JAVA_FLOAT, 4 * buffer.size() * row, values.length);
        }
      }
      return run(rows, inputs, (_, _) -> {}, cancelled, arena);
    }

    private static List<MemorySegment> room(List<Buffer> buffers, int rows, Arena arena) {
      return buffers.stream().map(buffer -> arena.allocate(4 * buffer.size() * rows, 64)).toList();
    }

    private static List<MemorySegment> slices(
        List<Buffer> buffers, List<MemorySegment> all, int first, int count) {
      return IntStream.range(0, all.size())
          .mapToObj(i -> buffers.get(i).slice(all.get(i), first, count))
          .toList();
    }
  }

  private final Tower tower;
  private final Settings settings;
  private final Backends.Target host;
  private Backends.Target device;
  private @Nullable Stage embedder;
  private @Nullable Stage encoder;
  private @Nullable Stage projector;

  TowerRunner(Tower tower, Backends.Target device, Settings settings) {
    this.tower = tower;
    this.device = device;
    this.settings = settings.withParallel(1);
    host =
        device.backend().isHost() ? device : Backends.choose(settings.withDevice("cpu")).getFirst();
  }

  /** Returns about how much memory is loaded. */
  long bytes() {
    return stages().mapToLong(Stage::bytes).sum();
  }

  /**
   * Returns each token's values, all parts side by side, from the picture at the view's last
   * scaling.
   */
  float[][] encode(Raster scaled, View view, BooleanSupplier cancelled) {
    Patches patches = tower.patches();
    Size tokens = patches.tokens(view);
    int rows = tokens.times(patches.merged()).area();
    PatchPositions.Grid positions = tower.positions().in(tokens.times(patches.merged()));
    if (embedder == null) embedder = load(tower.embedder(), host, ROWS_ON_HOST);
    if (projector == null) projector = load(tower.projector(), host, ROWS_ON_HOST);
    Stage last = tower.encoder() == null ? embedder : encoderFor(tower.encoder(), rows);
    try (Arena arena = Arena.ofShared()) {
      List<MemorySegment> embedded =
          embedder.run(
              rows,
              (input, row, values) -> {
                if (input == 0)
                  positions.write(patches.line(row, tokens), patches.column(row, tokens), values);
                else patches.write(scaled, view, row, values);
              },
              cancelled,
              arena);
      List<MemorySegment> encoded =
          tower.encoder() == null
              ? embedded
              : last.run(
                  rows,
                  embedded,
                  (batch, row) ->
                      batch.locate(0, patches.line(row, tokens), patches.column(row, tokens)),
                  cancelled,
                  arena);
      List<Buffer> parts = last.program.outputRows();
      return joined(
          projector.run(
              tokens.area(),
              (part, token, values) -> merge(parts.get(part), encoded.get(part), token, values),
              cancelled,
              arena),
          tokens.area());
    }
  }

  private void merge(Buffer buffer, MemorySegment all, int token, float[] values) {
    int count = tower.patches().merged() * tower.patches().merged();
    float[] row = new float[buffer.width()];
    Arrays.fill(values, 0);
    for (int patch = 0; patch < count; patch++) {
      MemorySegment.copy(
          all, JAVA_FLOAT, 4 * buffer.size() * (token * count + patch), row, 0, row.length);
      if (!tower.averages()) System.arraycopy(row, 0, values, patch * row.length, row.length);
      for (int i = 0; tower.averages() && i < row.length; i++) values[i] += row[i] / count;
    }
  }

  private float[][] joined(List<MemorySegment> parts, int tokens) {
    Buffer buffer = tower.projector().outputRows().getFirst();
    float[][] rows = new float[tokens][parts.size() * buffer.width()];
    for (int token = 0; token < tokens; token++) {
      for (int part = 0; part < parts.size(); part++)
        MemorySegment.copy(
            parts.get(part),
            JAVA_FLOAT,
            4 * buffer.size() * token,
            rows[token],
            part * buffer.width(),
            buffer.width());
      // A NaN in a page would spoil the next sequence that gets it.
      for (float value : rows[token]) {
        if (!Float.isFinite(value))
          throw Status.CORRUPT_MODEL.error(
              "The vision tower gave values that are not numbers. Download it again, or use its"
                  + " BF16 version.");
      }
    }
    return rows;
  }

  // Its memory grows with a view's patches, and few pictures have the most that a model takes.
  private Stage encoderFor(Program program, int patches) {
    if (encoder != null && encoder.program.maxPositions() >= patches) return encoder;
    if (encoder != null) encoder.runner.close();
    encoder = null;
    int step = Math.max(FEWEST_PATCHES, Integer.highestOneBit(patches) / 2);
    int rows = Math.ceilDiv(patches, step) * step;
    try {
      encoder = load(program, device, rows);
    } catch (AdderException refusal) {
      if (device.backend().isHost()
          || refusal.status() != Status.OUT_OF_MEMORY && refusal.status() != Status.UNSUPPORTED)
        throw refusal;
      settings
          .listener()
          .notice(
              "Pictures are encoded on the CPU, since "
                  + device.device().name()
                  + (refusal.status() == Status.UNSUPPORTED
                      ? " cannot run this vision tower."
                      : " has no room for the vision tower."));
      device = host;
      encoder = load(program, host, rows);
    }
    return encoder;
  }

  private Stage load(Program whole, Backends.Target target, int rows) {
    Program program = whole.withMaxPositions(rows);
    Settings own = settings.withContext(rows);
    try {
      return new Stage(
          program, target.load(program, own), target.backend().footprint(program, own).bytes(rows));
    } catch (AdderException e) {
      if (e.status() != Status.OUT_OF_MEMORY) throw e;
      throw e.status()
          .error(
              "The vision tower does not fit in memory with this picture. Lower --image-tokens,"
                  + " close other programs, or see --max-memory.")
          .because(e);
    }
  }

  private Stream<Stage> stages() {
    return Stream.of(embedder, encoder, projector).filter(Objects::nonNull);
  }

  @Override
  public void close() {
    stages().forEach(stage -> stage.runner.close());
    embedder = null;
    encoder = null;
    projector = null;
  }
}
