package dev.adder.scene;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.io.Json;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleBinaryOperator;
import java.util.stream.IntStream;

/** Writes the points, the cameras and their frusta as binary glTF. */
final class Glb {
  private static final int FLOAT = 5126;
  private static final int VERTICES = 34_962;
  private static final int POINTS = 0;
  private static final int LINES = 1;

  private Glb() {}

  static void write(Path file, Cloud cloud, List<View> views) {
    List<float[]> arrays =
        List.of(
            cloud.confident().positions(),
            linear(cloud.confident().colours()),
            cloud.frusta(views));
    long bytes = arrays.stream().mapToLong(array -> 4L * array.length).sum();
    byte[] json = Json.write(describe(arrays, bytes, views)).getBytes(UTF_8);
    int padding = Math.floorMod(-json.length, 4);
    Binary.write(
        file,
        out -> {
          out.text("glTF");
          out.next()
              .putInt(2)
              .putInt((int) (28 + json.length + padding + bytes))
              .putInt(json.length + padding);
          out.text("JSON");
          out.bytes(json);
          out.text(" ".repeat(padding));
          out.next().putInt((int) bytes);
          out.text("BIN\0");
          arrays.forEach(out::floats);
        });
  }

  private static Object describe(List<float[]> arrays, long bytes, List<View> views) {
    var bufferViews = new ArrayList<Object>();
    var accessors = new ArrayList<Object>();
    long offset = 0;
    for (float[] array : arrays) {
      accessors.add(
          Json.object(
              "bufferView",
              bufferViews.size(),
              "componentType",
              FLOAT,
              "type",
              "VEC3",
              "count",
              array.length / 3,
              "min",
              bound(array, Math::min),
              "max",
              bound(array, Math::max)));
      bufferViews.add(
          Json.object(
              "buffer",
              0,
              "byteOffset",
              offset,
              "byteLength",
              4L * array.length,
              "target",
              VERTICES));
      offset += 4L * array.length;
    }
    // Half a turn about x takes OpenCV's axes to glTF's.
    var nodes =
        new ArrayList<Object>(
            List.of(
                Json.object(
                    "name",
                    "scene",
                    "rotation",
                    List.of(1, 0, 0, 0),
                    "children",
                    IntStream.range(1, 3 + views.size()).toArray()),
                Json.object("name", "points", "mesh", 0),
                Json.object("name", "frusta", "mesh", 1)));
    views.forEach(view -> nodes.add(node(view, nodes.size() - 3)));
    return Json.object(
        "asset",
        Json.object("version", "2.0", "generator", "Adder"),
        "scene",
        0,
        "scenes",
        List.of(Map.of("nodes", List.of(0))),
        "nodes",
        nodes,
        "meshes",
        List.of(
            mesh(POINTS, Json.object("POSITION", 0, "COLOR_0", 1)),
            mesh(LINES, Json.object("POSITION", 2))),
        "cameras",
        views.stream().map(Glb::lens).toList(),
        "accessors",
        accessors,
        "bufferViews",
        bufferViews,
        "buffers",
        List.of(Map.of("byteLength", bytes)));
  }

  private static Object mesh(int mode, Object attributes) {
    return Map.of("primitives", List.of(Json.object("mode", mode, "attributes", attributes)));
  }

  // A glTF camera looks along -z, with y up; its matrix goes column by column.
  private static Object node(View view, int index) {
    double[] matrix = view.camera().toWorld();
    return Json.object(
        "name",
        view.name(),
        "camera",
        index,
        "matrix",
        IntStream.range(0, 16)
            .mapToObj(i -> matrix[i % 4 * 4 + i / 4] * (i / 4 == 1 || i / 4 == 2 ? -1 : 1))
            .toList());
  }

  private static Object lens(View view) {
    Camera camera = view.camera();
    return Json.object(
        "type",
        "perspective",
        "perspective",
        Json.object(
            "yfov",
            view.fieldOfView(),
            "aspectRatio",
            view.photo.width() / camera.fx() / (view.photo.height() / camera.fy()),
            "znear",
            0.001));
  }

  private static List<Double> bound(float[] coordinates, DoubleBinaryOperator pick) {
    double[] bound = {coordinates[0], coordinates[1], coordinates[2]};
    for (int i = 3; i < coordinates.length; i++)
      bound[i % 3] = pick.applyAsDouble(bound[i % 3], coordinates[i]);
    return Arrays.stream(bound).boxed().toList();
  }

  // glTF's vertex colours are linear, and a photo's are sRGB.
  private static float[] linear(int[] colours) {
    double[] levels =
        IntStream.range(0, 256)
            .mapToDouble(
                i -> i <= 10 ? i / 255.0 / 12.92 : Math.pow((i / 255.0 + 0.055) / 1.055, 2.4))
            .toArray();
    float[] values = new float[3 * colours.length];
    for (int i = 0; i < values.length; i++)
      values[i] = (float) levels[colours[i / 3] >> 16 - i % 3 * 8 & 0xff];
    return values;
  }
}
