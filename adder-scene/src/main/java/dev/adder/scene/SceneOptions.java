package dev.adder.scene;

import dev.adder.Status;
import java.nio.file.Path;
import java.util.Optional;

/** How to reconstruct a scene. It is immutable; each {@code with} method returns a copy. */
public final class SceneOptions {
  private final Optional<Path> model;
  private final boolean licenseAccepted;
  private final int size;
  private final int steps;
  private final double confidenceCut;
  private final int points;

  private SceneOptions(
      Optional<Path> model,
      boolean licenseAccepted,
      int size,
      int steps,
      double confidenceCut,
      int points) {
    this.model = model;
    this.licenseAccepted = licenseAccepted;
    this.size = size;
    this.steps = steps;
    this.confidenceCut = confidenceCut;
    this.points = points;
  }

  public static SceneOptions defaults() {
    return new SceneOptions(Optional.empty(), false, 504, 12, 50, 1_000_000);
  }

  /** Names DVLT's safetensors file or its folder, in place of the hub's. */
  public SceneOptions withModel(Path file) {
    return new SceneOptions(Optional.of(file), licenseAccepted, size, steps, confidenceCut, points);
  }

  /** Accepts the terms in {@link Scene#license}, without which no weights are downloaded. */
  public SceneOptions withLicenseAccepted(boolean accepted) {
    return new SceneOptions(model, accepted, size, steps, confidenceCut, points);
  }

  /** Sets the pixels that each photo's longer side is scaled to; by default 504. */
  public SceneOptions withSize(int pixels) {
    check(
        pixels >= 28 && pixels <= 2016,
        "The size must be from 28 to 2,016 pixels. DVLT was trained at about 504.");
    return new SceneOptions(model, licenseAccepted, pixels, steps, confidenceCut, points);
  }

  /** Sets how often the looped block runs; by default 12. */
  public SceneOptions withSteps(int count) {
    check(
        count >= 1 && count <= 64,
        "The steps must be from 1 to 64. DVLT was trained with 8 to 16.");
    return new SceneOptions(model, licenseAccepted, size, count, confidenceCut, points);
  }

  /** Sets the percentage of least confident pixels that give no point; by default 50. */
  public SceneOptions withConfidenceCut(double percent) {
    check(percent >= 0 && percent <= 99, "The confidence cut must be a percentage from 0 to 99.");
    return new SceneOptions(model, licenseAccepted, size, steps, percent, points);
  }

  /** Sets the most points in the cloud; by default a million. */
  public SceneOptions withPoints(int count) {
    check(count >= 1 && count <= 50_000_000, "The number of points must be from 1 to 50,000,000.");
    return new SceneOptions(model, licenseAccepted, size, steps, confidenceCut, count);
  }

  Optional<Path> model() {
    return model;
  }

  boolean licenseAccepted() {
    return licenseAccepted;
  }

  int size() {
    return size;
  }

  int steps() {
    return steps;
  }

  double confidenceCut() {
    return confidenceCut;
  }

  int points() {
    return points;
  }

  private static void check(boolean holds, String message) {
    if (!holds) throw Status.INVALID_ARGUMENT.error("%s", message);
  }
}
