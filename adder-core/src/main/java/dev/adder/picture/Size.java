package dev.adder.picture;

/** The sides of a picture, in pixels or in patches. */
public record Size(int width, int height) {
  public int area() {
    return width * height;
  }

  /** Returns how many whole squares of some side fit each way. */
  public Size over(int side) {
    return new Size(width / side, height / side);
  }

  public Size times(int side) {
    return new Size(width * side, height * side);
  }
}
