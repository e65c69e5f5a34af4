package dev.adder.scene;

import dev.adder.io.Parallel;
import java.nio.FloatBuffer;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntFunction;

/**
 * A scene's points. Padding gives none.
 *
 * @param sample points of any confidence, for the viewer's slider
 * @param confident those that pass the cut, without the farthest half percent
 * @param radius the distance from the centre within which most of those lie
 */
record Cloud(Points sample, Points confident, double cut, float[] centre, float radius) {
  private static final int MOST_CANDIDATES = 100_000_000;
  private static final int MOST_SHOWN = 1_000_000;

  static Cloud of(List<View> views, SceneOptions options, int threads) {
    // A few spare candidates make up for the far ones.
    Points all =
        candidates(
            views,
            (int)
                Math.min(
                    MOST_CANDIDATES,
                    1000 + 1.02 * options.points() / (1 - options.confidenceCut() / 100)),
            threads);
    CompletableFuture<Points> sample = Parallel.meanwhile(() -> all.thinned(MOST_SHOWN));
    float least =
        options.confidenceCut() == 0
            ? 0
            : Points.percentile(all.confidences(), options.confidenceCut());
    Points sure = all.where(i -> all.confidences()[i] >= least);
    float[] centre = sure.centre();
    float[] distances = sure.distancesFrom(centre);
    float farthest = Points.percentile(distances, 99.5);
    Points near = sure.where(i -> distances[i] <= farthest).thinned(options.points());
    return new Cloud(
        Parallel.await(sample),
        near,
        options.confidenceCut(),
        centre,
        Points.percentile(distances, 90));
  }

  private static Points candidates(List<View> views, int most, int threads) {
    long total = views.stream().mapToLong(Cloud::pixels).sum();
    int[] starts = new int[views.size() + 1];
    long before = 0;
    for (int i = 0; i < views.size(); i++) {
      before += pixels(views.get(i));
      starts[i + 1] = (int) (before * Math.min(most, total) / total);
    }
    var points = new Points(starts[views.size()]);
    Parallel.forEach(
        threads,
        views.size(),
        index -> {
          View view = views.get(index);
          int count = starts[index + 1] - starts[index];
          for (int i = 0; i < count; i++)
            take(view, (int) Points.spread(i, count, pixels(view)), points, starts[index] + i);
        });
    return points;
  }

  private static void take(View view, int pixel, Points points, int index) {
    Patches image = view.prediction.image;
    int x = view.padLeft() + pixel % view.framing.width();
    int y = view.padTop() + pixel / view.framing.width();
    double[] point = view.prediction.point(x, y);
    for (int axis = 0; axis < 3; axis++) points.positions()[3 * index + axis] = (float) point[axis];
    points.colours()[index] =
        Pixels.packed(image.colour(x, y, 0), image.colour(x, y, 1), image.colour(x, y, 2));
    points.confidences()[index] = view.prediction.confidence(x, y);
  }

  private static long pixels(View view) {
    return (long) view.framing.width() * view.framing.height();
  }

  /** Returns the ends of the lines that draw each view's frustum, three coordinates for each. */
  float[] frusta(List<View> views) {
    var ends = FloatBuffer.allocate(views.size() * 16 * 3);
    for (View view : views) {
      Camera camera = view.camera();
      IntFunction<double[]> corner =
          i ->
              camera.unproject(
                  (i + 1) % 4 / 2 * view.photo.width(),
                  i % 4 / 2 * view.photo.height(),
                  0.12 * radius);
      for (int i = 0; i < 4; i++) {
        for (double[] end :
            List.of(camera.position(), corner.apply(i), corner.apply(i), corner.apply(i + 1))) {
          for (double coordinate : end) ends.put((float) coordinate);
        }
      }
    }
    return ends.array();
  }
}
