package dev.adder.scene;

import dev.adder.Settings;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.ViewRunner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.engine.Backends;
import dev.adder.format.Checkpoint;
import dev.adder.io.Parallel;
import dev.adder.model.Dinov2;
import dev.adder.model.Dvlt;
import dev.adder.model.VisionWeights;
import dev.adder.program.Grid;
import dev.adder.program.ViewProgram;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** One run from files to a scene. Whatever can be refused is refused before a pixel is decoded. */
record Reconstruction(SceneOptions options, Settings settings) {
  private static final int PATCH = Dinov2.PATCH;

  /** The model's inputs and outputs for all views, outside the heap. */
  private record Grids(MemorySegment patches, MemorySegment rays, MemorySegment depths) {}

  private record Place(Backends.Target target, MemoryBudget memory) {}

  Scene run(List<Path> inputs) {
    // Waking a GPU takes as long as reading the photos' and the model's headers.
    CompletableFuture<Place> waking = Parallel.meanwhile(this::place);
    try {
      return run(inputs, waking);
    } finally {
      waking.exceptionally(_ -> null).join();
    }
  }

  private Place place() {
    Backends.Target target = Backends.chooseForImages(settings);
    return new Place(target, target.backend().budget(target.device(), settings));
  }

  private Scene run(List<Path> inputs, CompletableFuture<Place> waking) {
    List<Photo> photos = Inputs.collect(inputs, settings.listener());
    List<Framing> framings =
        photos.stream().map(photo -> Framing.of(photo, options.size())).toList();
    int lines = framings.stream().mapToInt(Framing::height).max().orElseThrow() / PATCH;
    int columns = framings.stream().mapToInt(Framing::width).max().orElseThrow() / PATCH;
    // A wrong device is refused before a download.
    if (DvltFile.needsDownload(options)) Parallel.await(waking);
    try (Checkpoint checkpoint =
        Checkpoint.openBare(DvltFile.locate(options, settings.listener()))) {
      ViewProgram program =
          Dvlt.of(checkpoint)
              .describe(VisionWeights.of(checkpoint), lines, columns, options.steps());
      Place place = Parallel.await(waking);
      Backends.Target target =
          Backends.onFirstThatTakes(
              place.target,
              settings,
              each -> {
                new ViewBudget(program, each, settings)
                    .check(
                        photos.size(),
                        each.equals(place.target)
                            ? place.memory
                            : each.backend().budget(each.device(), settings));
                return each;
              },
              settings.listener()::notice);
      // The device loads, and memory is cleared, while the photos are decoded.
      CompletableFuture<ViewRunner> loading =
          Parallel.meanwhile(
              () -> target.backend().load(program, photos.size(), target.device(), settings));
      try {
        List<CompletableFuture<MemorySegment>> outputs =
            program.outputs().stream()
                .map(grid -> Parallel.meanwhile(() -> allocate(grid, photos)))
                .toList();
        CompletableFuture<MemorySegment> patches =
            Parallel.meanwhile(() -> allocate(program.input(), photos));
        decode(photos, framings, program.input(), patches);
        var grids =
            new Grids(
                Parallel.await(patches),
                Parallel.await(outputs.get(0)),
                Parallel.await(outputs.get(1)));
        ViewRunner runner = Parallel.await(loading);
        Duration time = forward(runner, grids);
        List<View> views = views(photos, framings, program, grids);
        return new Scene(
            views,
            Cloud.of(views, options, threads()),
            Stream.of(inputs, checkpoint.paths(), photos.stream().flatMap(Photo::file).toList())
                .flatMap(List::stream)
                .toList(),
            threads(),
            runner.description(),
            time,
            target.backend().viewBytes(program, photos.size(), settings));
      } finally {
        loading.thenAccept(ViewRunner::close).exceptionally(_ -> null).join();
      }
    }
  }

  private int threads() {
    return CpuBackend.threads(settings);
  }

  private static MemorySegment allocate(Grid grid, List<Photo> photos) {
    return Arena.ofAuto().allocate(4 * grid.size() * photos.size(), 64);
  }

  private void decode(
      List<Photo> photos,
      List<Framing> framings,
      Grid grid,
      CompletableFuture<MemorySegment> patches) {

    var done = new AtomicInteger();
    Parallel.forEach(
        Photo.decodableAtOnce(photos, threads()),
        photos.size(),
        i -> {
          float[] scaled = Pixels.scaled(photos.get(i), framings.get(i));
          new Patches(grid, grid.slice(Parallel.await(patches), i, 1))
              .fill(scaled, framings.get(i));
          synchronized (done) {
            settings.listener().working("reading", done.incrementAndGet(), photos.size());
          }
        });
  }

  // For benchmarks, a property asks for runs that are not timed first.
  private Duration forward(ViewRunner runner, Grids grids) {
    long began = 0;
    for (int run = 0; run <= Math.max(0, Integer.getInteger("adder.warmUps", 0)); run++) {
      began = System.nanoTime();
      runner.run(grids.patches, List.of(grids.rays, grids.depths), settings.listener());
    }
    return Duration.ofNanos(System.nanoTime() - began);
  }

  private List<View> views(
      List<Photo> photos, List<Framing> framings, ViewProgram program, Grids grids) {
    var views = new View[photos.size()];
    Grid rays = program.outputs().get(0);
    Parallel.forEach(
        threads(),
        views.length,
        i ->
            views[i] =
                new View(
                    photos.get(i),
                    framings.get(i),
                    new Prediction(
                        new Patches(program.input(), program.input().slice(grids.patches, i, 1)),
                        rays,
                        rays.slice(grids.rays, i, 1),
                        program.outputs().get(1).slice(grids.depths, i, 1))));
    return List.of(views);
  }
}
