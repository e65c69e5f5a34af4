package dev.adder.scene;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.io.Json;
import dev.adder.io.TextFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Writes one page that holds the scene and three.js, and so needs no network. */
final class Viewer {
  private static final String THREE = "/META-INF/resources/webjars/three/0.181.1/";

  private Viewer() {}

  static void write(Path file, Cloud cloud, List<View> views) {
    Map<String, @Nullable Object> modules =
        Json.object(
            "three/core", module(THREE + "build/three.core.min.js"),
            "three", module(THREE + "build/three.module.min.js"),
            "three/orbit", module(THREE + "examples/jsm/controls/OrbitControls.js"),
            "viewer", module("viewer.js"));
    Points points = cloud.sample();
    var bytes = ByteBuffer.allocate(20 * points.count()).order(ByteOrder.LITTLE_ENDIAN);
    for (float value : points.positions()) bytes.putFloat(value);
    for (float value : points.confidences()) bytes.putFloat(value);
    for (int colour : points.colours()) bytes.putInt(Integer.reverseBytes(colour << 8));
    Object scene =
        Json.object(
            "centre",
            cloud.centre(),
            "radius",
            cloud.radius(),
            "cut",
            cloud.cut(),
            "points",
            cloud.confident().count(),
            "frusta",
            cloud.frusta(views),
            "views",
            views.stream()
                .map(
                    view ->
                        Json.object(
                            "name",
                            view.name(),
                            "toWorld",
                            Arrays.stream(view.camera().toWorld()).boxed().toList(),
                            "degrees",
                            Math.toDegrees(view.fieldOfView())))
                .toList());
    String[] page = TextFile.resource(Viewer.class, "viewer.html").split("<!-- data -->", -1);
    Binary.write(
        file,
        out -> {
          out.text(
              page[0]
                  + "<script type=\"importmap\">"
                  + Json.write(Map.of("imports", modules))
                  + "</script>\n");
          // A photo's name must not end the element.
          out.text(
              "<script type=\"application/json\" id=\"scene\">"
                  + Json.write(scene).replace("<", "\\u003c")
                  + "</script>\n");
          out.text("<script type=\"text/plain\" id=\"points\">");
          out.bytes(Base64.getEncoder().encode(bytes.array()));
          out.text("</script>" + page[1]);
        });
  }

  private static String module(String resource) {
    String source =
        TextFile.resource(Viewer.class, resource).replace("./three.core.min.js", "three/core");
    return "data:text/javascript;base64,"
        + Base64.getEncoder().encodeToString(source.getBytes(UTF_8));
  }
}
