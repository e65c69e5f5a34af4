package dev.adder.scene;

import dev.adder.io.Json;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.stream.Stream;

/** Writes the model's inputs and results as FP32 safetensors, under the official code's names. */
final class RawFile {
  /** Gives a view's values by their index. */
  private interface Values {
    double at(View view, int index);
  }

  private record Entry(String name, List<Integer> shape, Values values) {
    int count() {
      return shape.stream().reduce(1, Math::multiplyExact);
    }
  }

  private RawFile() {}

  static void write(Path file, List<View> views) {
    List<Entry> entries =
        entries(views.getFirst().prediction.width(), views.getFirst().prediction.height());
    var header = new LinkedHashMap<String, Object>();
    long end = 0;
    for (Entry entry : entries) {
      long start = end;
      end += 4L * entry.count() * views.size();
      header.put(
          entry.name,
          Json.object(
              "dtype",
              "F32",
              "shape",
              Stream.concat(Stream.of(views.size()), entry.shape.stream()).toList(),
              "data_offsets",
              List.of(start, end)));
    }
    String json = Json.write(header);
    int length = Math.ceilDiv(json.length(), 8) * 8;
    Binary.write(
        file,
        out -> {
          out.next().putLong(length);
          out.text(json + " ".repeat(length - json.length()));
          for (Entry entry : entries) {
            int count = entry.count();
            for (View view : views) {
              for (int i = 0; i < count; i++) out.next().putFloat((float) entry.values.at(view, i));
            }
          }
        });
  }

  private static List<Entry> entries(int width, int height) {
    return List.of(
        new Entry(
            "images",
            List.of(3, height, width),
            (view, i) ->
                view.prediction.image.colour(i % width, i / width % height, i / width / height)),
        new Entry(
            "rays",
            List.of(height, width, 6),
            (view, i) -> view.prediction.ray(i / 6 % width, i / 6 / width, i % 6)),
        new Entry(
            "depth",
            List.of(height, width),
            (view, i) -> view.prediction.depth(i % width, i / width)),
        new Entry(
            "conf",
            List.of(height, width),
            (view, i) -> view.prediction.confidence(i % width, i / width)),
        new Entry(
            "points",
            List.of(height, width, 3),
            (view, i) -> view.prediction.point(i / 3 % width, i / 3 / width)[i % 3]),
        new Entry(
            "extrinsics_c2w", List.of(4, 4), (view, i) -> view.prediction.camera().toWorld()[i]),
        new Entry(
            "intrinsics", List.of(3, 3), (view, i) -> intrinsics(view.prediction.camera())[i]));
  }

  private static double[] intrinsics(Camera camera) {
    return new double[] {camera.fx(), 0, camera.cx(), 0, camera.fy(), camera.cy(), 0, 0, 1};
  }
}
