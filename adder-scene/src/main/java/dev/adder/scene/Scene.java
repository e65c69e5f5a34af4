package dev.adder.scene;

import dev.adder.Settings;
import dev.adder.io.Outputs;
import dev.adder.vision.DvltFile;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** The cameras, depths and points that NVIDIA's DVLT finds in some photos. */
public final class Scene {
  private final List<View> views;
  private final Cloud cloud;
  private final List<Path> sources;
  private final int threads;
  private final String backend;
  private final Duration forwardTime;
  private final long deviceBytes;

  Scene(
      List<View> views,
      Cloud cloud,
      List<Path> sources,
      int threads,
      String backend,
      Duration forwardTime,
      long deviceBytes) {
    this.views = views;
    this.cloud = cloud;
    this.sources = sources;
    this.threads = threads;
    this.backend = backend;
    this.forwardTime = forwardTime;
    this.deviceBytes = deviceBytes;
  }

  /** Reconstructs photos, folders of them and videos, with the default device and guards. */
  public static Scene reconstruct(List<Path> inputs, SceneOptions options) {
    return reconstruct(inputs, options, Settings.defaults());
  }

  /** Does the same on the settings' device. Interrupting the thread ends it. */
  public static Scene reconstruct(List<Path> inputs, SceneOptions options, Settings settings) {
    return new Reconstruction(options, settings).run(inputs);
  }

  /** Returns the gist of the weights' licence, and where to read it. */
  public static String license() {
    return DvltFile.LICENSE;
  }

  /**
   * Says whether a reconstruction would download the weights, and so needs their licence accepted.
   */
  public static boolean needsLicense(SceneOptions options) {
    return DvltFile.needsDownload(options.model());
  }

  /** Throws if {@link #write} would replace files in a folder that are no earlier scene's. */
  public static void checkFolder(Path folder) {
    SceneFolder.check(folder);
  }

  public List<View> views() {
    return views;
  }

  /** Returns x, y and z of each point. The scale is the model's own, not metres. */
  public float[] positions() {
    return cloud.confident().positions().clone();
  }

  /** Returns each point's colour as 0xRRGGBB. */
  public int[] colours() {
    return cloud.confident().colours().clone();
  }

  /** Names the back end that ran the model. */
  public String backend() {
    return backend;
  }

  /**
   * Returns the time from the prepared images to the model's outputs, both in the host's memory.
   */
  public Duration forwardTime() {
    return forwardTime;
  }

  /** Returns the memory that the model and its buffers took on their device. */
  public long deviceBytes() {
    return deviceBytes;
  }

  /** Writes the cloud, the cameras, the maps, the photos and a viewer into a folder. */
  public void write(Path folder) {
    SceneFolder.refuseToReplace(folder, sources);
    new SceneFolder(folder, views, cloud, threads).write();
  }

  /** Writes the model's inputs and results as safetensors, with all views padded to one size. */
  public void writeRaw(Path file) {
    Outputs.refuseInputs(file, sources);
    RawFile.write(file, views);
  }
}
