package dev.adder.scene;

import dev.adder.Settings;
import dev.adder.image.Photo;
import dev.adder.io.Parallel;
import dev.adder.vision.DvltFile;
import dev.adder.vision.SceneNetwork;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** One run from files to a scene. Whatever can be refused is refused before a pixel is decoded. */
record Reconstruction(SceneOptions options, Settings settings) {
  Scene run(List<Path> inputs) {
    try (var device = new SceneNetwork.Waking(settings)) {
      List<Photo> photos = Inputs.collect(inputs, settings.listener());
      List<Framing> framings =
          photos.stream().map(photo -> Framing.of(photo, options.size())).toList();
      var shape =
          new SceneNetwork.Shape(
              photos.size(),
              framings.stream().mapToInt(Framing::height).max().orElseThrow() / SceneNetwork.PATCH,
              framings.stream().mapToInt(Framing::width).max().orElseThrow() / SceneNetwork.PATCH,
              options.steps());
      // A wrong device is refused before a download.
      if (DvltFile.needsDownload(options.model())) device.check();
      Path weights =
          DvltFile.locate(options.model(), options.licenseAccepted(), settings.listener());
      try (var network = new SceneNetwork(weights, shape, device)) {
        decode(photos, framings, network);
        // For benchmarks, a property asks for runs that are not timed first.
        for (int run = 0; run < Integer.getInteger("adder.warmUps", 0); run++) network.run();
        Duration time = network.run();
        List<View> views = views(photos, framings, network);
        List<Path> sources =
            Stream.of(inputs, List.of(weights), photos.stream().flatMap(Photo::file).toList())
                .flatMap(List::stream)
                .toList();
        return new Scene(
            views,
            Cloud.of(views, options, threads()),
            sources,
            threads(),
            network.backend(),
            time,
            network.deviceBytes());
      }
    }
  }

  private int threads() {
    return SceneNetwork.threads(settings);
  }

  private void decode(List<Photo> photos, List<Framing> framings, SceneNetwork network) {
    var done = new AtomicInteger();
    Parallel.forEach(
        Photo.decodableAtOnce(photos, threads()),
        photos.size(),
        i -> {
          float[] scaled = Pixels.scaled(photos.get(i), framings.get(i));
          new Patches(network.patches(i)).fill(scaled, framings.get(i));
          synchronized (done) {
            settings.listener().working("reading", done.incrementAndGet(), photos.size());
          }
        });
  }

  private List<View> views(List<Photo> photos, List<Framing> framings, SceneNetwork network) {
    var views = new View[photos.size()];
    Parallel.forEach(
        threads(),
        views.length,
        i ->
            views[i] =
                new View(
                    photos.get(i),
                    framings.get(i),
                    new Prediction(
                        new Patches(network.patches(i)),
                        network.rays(i),
                        network.depths(i).values())));
    return List.of(views);
  }
}
