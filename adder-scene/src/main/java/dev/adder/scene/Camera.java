package dev.adder.scene;

/**
 * A pinhole camera with OpenCV's axes: x to the right, y down and z ahead. Pixel (0, 0) has its
 * centre at (0.5, 0.5).
 *
 * @param rotation from the camera's axes to the world's, row by row
 */
public record Camera(
    double[] rotation, double[] position, double fx, double fy, double cx, double cy) {
  /** Returns the point of the world that lies at some depth behind a place in the image. */
  public double[] unproject(double x, double y, double depth) {
    double right = (x - cx) / fx;
    double down = (y - cy) / fy;
    double[] point = new double[3];
    for (int i = 0; i < 3; i++)
      point[i] =
          position[i]
              + depth
                  * (rotation[3 * i] * right + rotation[3 * i + 1] * down + rotation[3 * i + 2]);
    return point;
  }

  /** Returns the 4 x 4 matrix from the camera to the world, row by row. */
  double[] toWorld() {
    double[] matrix = new double[16];
    for (int i = 0; i < 12; i++)
      matrix[i] = i % 4 == 3 ? position[i / 4] : rotation[i / 4 * 3 + i % 4];
    matrix[15] = 1;
    return matrix;
  }

  /** Returns the camera for an image whose places are shifted and then scaled. */
  Camera reframed(double shiftX, double shiftY, double scaleX, double scaleY) {
    return new Camera(
        rotation,
        position,
        fx * scaleX,
        fy * scaleY,
        (cx + shiftX) * scaleX,
        (cy + shiftY) * scaleY);
  }
}
