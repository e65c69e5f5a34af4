package dev.adder.cli;

import static java.util.Objects.requireNonNull;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.HostMemory;
import dev.adder.io.AtomicFile;
import dev.adder.io.Json;
import dev.adder.io.Outputs;
import dev.adder.scene.Scene;
import dev.adder.scene.SceneOptions;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "reconstruct",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Turn photos or a video into a 3D scene, with NVIDIA's DVLT.")
final class ReconstructCommand implements Runnable {
  @Parameters(
      arity = "1..*",
      paramLabel = "IMAGES",
      description = "JPEG, PNG or WebP files, folders of them, or a video.")
  List<Path> inputs = new ArrayList<>();

  @Option(
      names = {"-o", "--output"},
      paramLabel = "FOLDER",
      description = "Where to write the points, cameras, maps and viewer.")
  @Nullable Path output;

  @Option(
      names = "--raw",
      paramLabel = "FILE.safetensors",
      description = "Write the model's own results here.")
  @Nullable Path raw;

  @Option(
      names = "--model",
      paramLabel = "FILE",
      description = "DVLT's weights. Default: the hub's nvidia/dvlt.")
  @Nullable Path model;

  @Option(
      names = {"--accept-license", "--accept-licence"},
      description = "Accept the weights' non-commercial licence, and download them.")
  boolean accepted;

  @Option(
      names = "--size",
      paramLabel = "PIXELS",
      description = "Scale each photo's longer side to this. Default: 504.")
  @Nullable Integer size;

  @Option(
      names = "--steps",
      paramLabel = "N",
      description = "How often the looped block runs. Default: 12.")
  @Nullable Integer steps;

  @Option(
      names = "--confidence-cut",
      paramLabel = "PERCENT",
      description = "Drop this share of the least confident points. Default: 50.")
  @Nullable Double cut;

  @Option(
      names = "--points",
      paramLabel = "N",
      description = "The most points to keep. Default: 1000000.")
  @Nullable Integer points;

  @Mixin ForceOption force = new ForceOption();
  @Mixin DeviceOptions device = new DeviceOptions();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    System.getProperties().putIfAbsent("java.awt.headless", "true");
    SceneOptions options = options();
    Settings settings = device.settings();
    checkOutputs();
    if (Scene.needsLicense(options)) {
      Console.note(Scene.license());
      options = options.withLicenseAccepted(accepted || agrees());
    }
    Scene scene = Scene.reconstruct(inputs, options, settings);
    if (output != null) scene.write(output);
    if (raw != null) scene.writeRaw(raw);
    double seconds = scene.forwardTime().toNanos() / 1e9;
    int count = scene.colours().length;
    if (json.wanted)
      Console.printJson(
          Json.object(
              "path",
              output,
              "views",
              scene.views().size(),
              "points",
              count,
              "backend",
              scene.backend(),
              "forward_s",
              seconds,
              "device_mb",
              scene.deviceBytes() >> 20,
              "peak_rss_mb",
              HostMemory.peakResident() >> 20));
    else
      Console.print(
          Console.format(
              "%s: %,d points from %,d views, in %.1f s on %s\n",
              output == null ? String.valueOf(raw) : output.resolve("viewer.html"),
              count,
              scene.views().size(),
              seconds,
              scene.backend()));
  }

  private SceneOptions options() {
    SceneOptions options = SceneOptions.defaults();
    if (model != null) options = options.withModel(model);
    if (size != null) options = options.withSize(size);
    if (steps != null) options = options.withSteps(steps);
    if (cut != null) options = options.withConfidenceCut(cut);
    return points == null ? options : options.withPoints(points);
  }

  private void checkOutputs() {
    if (output == null && raw == null)
      throw Status.INVALID_ARGUMENT.error("There is nowhere to write. Name a folder with -o.");
    if (output != null) Scene.checkFolder(output);
    if (raw == null) return;
    Path folder = raw.toAbsolutePath().normalize().resolveSibling("");
    if (output == null || !folder.equals(output.toAbsolutePath().normalize()))
      AtomicFile.makeRoom(raw, 0);
    if (!raw.toString().toLowerCase(Locale.ROOT).endsWith(".safetensors"))
      throw Status.INVALID_ARGUMENT.error(
          "--raw takes a name that ends in .safetensors, not %s.", raw);
    Outputs.refuseInputs(raw, inputs);
    if (model != null)
      Outputs.refuseInputs(raw, List.of(model, model.resolve("model.safetensors")));
    // Raw results start with the images, after the header's length. No model does.
    force.check(raw, start -> start.startsWith("{\"images\":", Long.BYTES));
  }

  private static boolean agrees() {
    return Console.INTERACTIVE
        && String.valueOf(
                requireNonNull(System.console())
                    .readLine("Accept them, and download 470 MB? [y/N] "))
            .strip()
            .matches("(?i)y|yes");
  }
}
