package dev.adder.backend;

/**
 * The memory that a program takes on a device.
 *
 * @param fixedBytes weights and working buffers
 * @param pageBytes the keys and values of {@link Batch#PAGE} positions
 */
public record Footprint(long fixedBytes, long pageBytes) {
  public long bytes(int context) {
    return fixedBytes + Math.ceilDiv(context, Batch.PAGE) * pageBytes;
  }

  /** Returns how many pages fit beside the rest, which is negative if the rest does not. */
  public long pagesIn(long room) {
    return Math.floorDiv(room - fixedBytes, Math.max(1, pageBytes));
  }
}
