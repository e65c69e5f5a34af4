package dev.adder.vision;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.engine.Backends;
import dev.adder.format.Checkpoint;
import dev.adder.io.Parallel;
import dev.adder.model.Dinov2;
import dev.adder.model.Dvlt;
import dev.adder.model.VisionWeights;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/**
 * DVLT on a device, for some views of one size. Its parts start early and run beside the caller's
 * work.
 */
public final class SceneNetwork implements AutoCloseable {
  /** The side of a cell, in pixels. */
  public static final int PATCH = Dinov2.PATCH;

  public static final int RAY_CHANNELS = Dvlt.RAY_CHANNELS;

  /** A device that is being woken, which takes as long as reading the photos' headers. */
  public static final class Waking implements AutoCloseable {
    private record Place(Backends.Target target, MemoryBudget memory) {}

    private final Settings settings;
    private final CompletableFuture<Place> place;

    public Waking(Settings given) {
      settings = given.withContext(0);
      place =
          Parallel.meanwhile(
              () -> {
                List<Backends.Target> named = Backends.choose(settings);
                if (named.size() > 1)
                  throw Status.UNSUPPORTED.error(
                      "A scene is computed on one device. Name only one.");
                Backends.Target target = named.getFirst();
                return new Place(target, target.backend().budget(target.device(), settings));
              });
    }

    /** Throws if the device is wrong. */
    public void check() {
      Parallel.await(place);
    }

    @Override
    public void close() {
      place.exceptionally(_ -> null).join();
    }
  }

  /** How many views there are, of how many patches, and how often the looped block runs. */
  public record Shape(int views, int lines, int columns, int steps) {}

  private final Checkpoint checkpoint;
  private final Program program;
  private final Settings settings;
  private final Backends.Target target;
  private final CompletableFuture<Runner> runner;
  // The patches, the rays and the depths, each of all views.
  private final List<Buffer> buffers;
  private final List<CompletableFuture<MemorySegment>> memory;

  /** Checks the weights and the memory, and then starts to load. */
  public SceneNetwork(Path weights, Shape shape, Waking device) {
    settings = device.settings;
    checkpoint = Checkpoint.openBare(weights);
    try {
      program =
          Dvlt.of(checkpoint)
              .describe(VisionWeights.of(checkpoint), shape.lines, shape.columns, shape.steps)
              .withMaxPositions(shape.views);
      target = withRoom(program, Parallel.await(device.place), settings);
    } catch (RuntimeException e) {
      checkpoint.close();
      throw e;
    }

    buffers = Stream.concat(program.inputRows().stream(), program.outputRows().stream()).toList();
    memory =
        buffers.stream()
            .map(buffer -> Parallel.meanwhile(() -> Batch.room(buffer, shape.views)))
            .toList();
    runner = Parallel.meanwhile(this::load);
  }

  private Runner load() {
    Runner loaded = target.load(program, settings);
    try {
      memory.forEach(room -> loaded.pin(Parallel.await(room)));
      return loaded;
    } catch (RuntimeException | Error e) {
      loaded.close();
      throw e;
    }
  }

  private static Backends.Target withRoom(Program program, Waking.Place first, Settings settings) {
    return Backends.onFirstThatTakes(
        first.target,
        settings,
        each -> {
          each.check(program, settings);
          new ViewBudget(program, each, settings)
              .check(
                  program.maxPositions(),
                  each.equals(first.target)
                      ? first.memory
                      : each.backend().budget(each.device(), settings));
          return each;
        },
        settings.listener()::notice);
  }

  public static int threads(Settings settings) {
    return CpuBackend.threads(settings);
  }

  /** Returns the memory that the caller fills with a view's patches. */
  public Cells patches(int view) {
    return cells(0, view);
  }

  public Cells rays(int view) {
    return cells(1, view);
  }

  public Cells depths(int view) {
    return cells(2, view);
  }

  private Cells cells(int index, int view) {
    Buffer buffer = buffers.get(index);
    return new Cells(
        buffer.leading(),
        buffer.lines(),
        buffer.columns(),
        buffer.stride(),
        buffer.slice(Parallel.await(memory.get(index)), view, 1));
  }

  /** Computes the rays and depths, and returns how long that took. An interrupt ends it. */
  public Duration run() {
    Runner loaded = Parallel.await(runner);
    List<MemorySegment> all = memory.stream().map(Parallel::await).toList();
    var batch = new Batch(loaded.capacity());
    batch.reset(Thread.currentThread()::isInterrupted);
    int[] pages = new int[Math.ceilDiv(program.maxPositions(), Batch.PAGE)];
    for (int view = 0; view < program.maxPositions(); view++) batch.add(0, view, pages, false);
    batch.exchange(all.subList(0, 1), all.subList(1, all.size()));
    batch.onProgress(
        thousandths -> settings.listener().working("reconstructing", thousandths, 1000));
    long began = System.nanoTime();
    loaded.run(batch);
    Duration time = Duration.ofNanos(System.nanoTime() - began);
    settings.listener().working("reconstructing", 1000, 1000);
    return time;
  }

  public String backend() {
    return Parallel.await(runner).description();
  }

  /** Returns the memory that the model and its buffers take on their device. */
  public long deviceBytes() {
    return target.backend().footprint(program, settings).fixedBytes();
  }

  @Override
  public void close() {
    runner.thenAccept(Runner::close).exceptionally(_ -> null).join();
    checkpoint.close();
  }
}
