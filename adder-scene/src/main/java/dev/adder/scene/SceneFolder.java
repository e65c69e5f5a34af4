package dev.adder.scene;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.io.FileErrors;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.Parallel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Writes a scene's files, as docs/scenes.md lists them. It deletes nothing, and replaces only its
 * own.
 */
record SceneFolder(Path folder, List<View> views, Cloud cloud, int threads) {
  private static final String CAMERAS = "cameras.json";
  private static final String FORMAT = "adder-scene";
  private static final List<String> REPLACED =
      List.of(CAMERAS, "points.ply", "scene.glb", "viewer.html", "sparse", "depth", "confidence");

  static void check(Path folder) {
    Path existing = folder.toAbsolutePath();
    while (!Files.exists(existing) && existing.getParent() != null) existing = existing.getParent();
    if (!Files.isDirectory(existing) || !Files.isWritable(existing))
      throw Status.INVALID_ARGUMENT.error(
          "%s is not a folder that can be written to. Name another.", existing);
    Optional<Path> inTheWay =
        REPLACED.stream().map(folder::resolve).filter(Files::exists).findFirst();
    if (inTheWay.isPresent() && !holdsScene(folder))
      throw Status.INVALID_ARGUMENT.error(
          "%s is not from an earlier scene of Adder's, and would be replaced. Name another folder.",
          inTheWay.get());
  }

  /** Throws if one of some inputs lies where a scene's files go. */
  static void refuseToReplace(Path folder, List<Path> inputs) {
    for (String name : REPLACED) {
      if (!Files.exists(folder.resolve(name))) continue;
      try {
        Path replaced = folder.resolve(name).toRealPath();
        for (Path input : inputs) {
          if (Files.exists(input) && input.toRealPath().startsWith(replaced))
            throw Status.INVALID_ARGUMENT.error(
                "%s is one of the inputs, and lies where the scene is written. Name another"
                    + " folder.",
                input);
        }
      } catch (IOException e) {
        throw FileErrors.reading(folder, e);
      }
    }
  }

  private static boolean holdsScene(Path folder) {
    try {
      return Metadata.read(folder.resolve(CAMERAS)).text("format", "").equals(FORMAT);
    } catch (AdderException unreadable) {
      return false;
    }
  }

  void write() {
    check(folder);
    List<String> names =
        ImageCopies.write(
            created("images"), views.stream().map(view -> view.photo).toList(), threads);
    // This comes before the rest, since it marks the folder as a scene's.
    Binary.write(folder.resolve(CAMERAS), out -> out.text(Json.write(describe(names)) + "\n"));
    Path depths = created("depth");
    Path confidences = created("confidence");
    var jobs =
        new ArrayList<Runnable>(
            List.of(
                () -> Viewer.write(folder.resolve("viewer.html"), cloud, views),
                () -> Glb.write(folder.resolve("scene.glb"), cloud, views),
                () -> Colmap.write(created("sparse/0"), cloud.confident(), views, names),
                () -> writePly(cloud.confident())));
    for (int i = 0; i < views.size(); i++) {
      View view = views.get(i);
      String name = names.get(i);
      jobs.add(() -> Maps.write(depths.resolve(name), view.depth()));
      jobs.add(() -> Maps.write(confidences.resolve(name), view.confidence()));
    }
    Parallel.forEach(threads, jobs.size(), i -> jobs.get(i).run());
  }

  private Path created(String name) {
    try {
      return Files.createDirectories(folder.resolve(name));
    } catch (IOException e) {
      throw FileErrors.writing(folder.resolve(name), e);
    }
  }

  private Object describe(List<String> names) {
    var cameras = new ArrayList<Object>();
    for (View view : views) {
      Map<String, @Nullable Object> fields = Json.object("image", names.get(cameras.size()));
      fields.putAll(lens(view.camera(), view.photo.width(), view.photo.height()));
      double[] matrix = view.camera().toWorld();
      fields.put(
          "camera_to_world",
          IntStream.range(0, 4)
              .mapToObj(row -> Arrays.stream(matrix, 4 * row, 4 * row + 4).boxed().toList())
              .toList());
      fields.put("maps", lens(view.mapCamera(), view.framing.width(), view.framing.height()));
      cameras.add(fields);
    }
    return Json.object("format", FORMAT, "version", 1, "cameras", cameras);
  }

  private static Map<String, @Nullable Object> lens(Camera camera, int width, int height) {
    return Json.object(
        "width",
        width,
        "height",
        height,
        "fx",
        camera.fx(),
        "fy",
        camera.fy(),
        "cx",
        camera.cx(),
        "cy",
        camera.cy());
  }

  private void writePly(Points points) {
    Binary.write(
        folder.resolve("points.ply"),
        out -> {
          out.text("ply\nformat binary_little_endian 1.0\nelement vertex " + points.count() + "\n");
          for (String property :
              List.of(
                  "float x",
                  "float y",
                  "float z",
                  "uchar red",
                  "uchar green",
                  "uchar blue",
                  "float confidence")) out.text("property " + property + "\n");
          out.text("end_header\n");
          for (int i = 0; i < points.count(); i++) {
            for (int axis = 0; axis < 3; axis++)
              out.next().putFloat(points.positions()[3 * i + axis]);
            out.colour(points.colours()[i]);
            out.next().putFloat(points.confidences()[i]);
          }
        });
  }
}
