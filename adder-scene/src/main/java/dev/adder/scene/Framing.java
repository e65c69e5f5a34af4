package dev.adder.scene;

import dev.adder.Status;
import dev.adder.image.Photo;
import dev.adder.vision.SceneNetwork;

/** How a photo is scaled, cropped to whole patches, and padded to the size of the largest. */
record Framing(int scaledWidth, int scaledHeight) {
  static Framing of(Photo photo, int size) {
    double scale = (double) size / Math.max(photo.width(), photo.height());
    var framing =
        new Framing(
            (int) Math.rint(photo.width() * scale), (int) Math.rint(photo.height() * scale));
    if (Math.min(framing.width(), framing.height()) == 0)
      throw Status.INVALID_ARGUMENT.error(
          "%s would be under %d pixels on its shorter side. Raise --size, or leave it out.",
          photo.source(), SceneNetwork.PATCH);
    return framing;
  }

  int width() {
    return scaledWidth - scaledWidth % SceneNetwork.PATCH;
  }

  int height() {
    return scaledHeight - scaledHeight % SceneNetwork.PATCH;
  }

  int cropLeft() {
    return (scaledWidth - width()) / 2;
  }

  int cropTop() {
    return (scaledHeight - height()) / 2;
  }

  int padLeft(int paddedWidth) {
    return (paddedWidth - width()) / 2;
  }

  int padTop(int paddedHeight) {
    return (paddedHeight - height()) / 2;
  }
}
