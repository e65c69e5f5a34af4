package dev.adder.backend;

/**
 * The memory that a program takes on a device.
 *
 * @param fixedBytes weights and working buffers
 * @param pageBytes the keys and values of {@link Batch#PAGE} positions
 * @param windowBytes a page's window part, which holds the layers with a sliding window; zero where
 *     it cannot be dropped
 * @param windowParts how many of a sequence's pages have that part at once
 */
public record Footprint(long fixedBytes, long pageBytes, long windowBytes, int windowParts) {
  public Footprint(long fixedBytes, long pageBytes) {
    this(fixedBytes, pageBytes, 0, 0);
  }

  public Footprint plus(long moreFixedBytes) {
    return new Footprint(fixedBytes + moreFixedBytes, pageBytes, windowBytes, windowParts);
  }

  public long bytes(int context) {
    long pages = Math.ceilDiv(context, Batch.PAGE);
    return fixedBytes + pages * pageBytes - Math.max(0, pages - windowParts) * windowBytes;
  }

  /** Returns how many pages fit beside the rest, which is negative if the rest does not. */
  public long pagesIn(long room) {
    long whole = Math.floorDiv(room - fixedBytes, Math.max(1, pageBytes));
    if (whole < windowParts) return whole;
    return windowParts
        + Math.floorDiv(
            room - fixedBytes - windowParts * pageBytes, Math.max(1, pageBytes - windowBytes));
  }
}
