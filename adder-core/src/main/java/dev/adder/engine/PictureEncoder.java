package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.io.Lazy;
import dev.adder.io.Sizes;
import dev.adder.picture.Picture;
import dev.adder.picture.Raster;
import dev.adder.picture.Size;
import dev.adder.program.Buffer;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives the values of a prompt's pictures, on the engine's worker. The tower is loaded for the
 * first. Recent views are kept, since the next turn computes a picture's last, unfinished page
 * again.
 */
final class PictureEncoder implements AutoCloseable {
  private static final long KEPT_BYTES = Math.min(128 << 20, Runtime.getRuntime().maxMemory() / 16);

  /** One owner must not learn from the time taken what another has sent. */
  private record Key(String owner, String digest) {}

  private final Lazy<TowerRunner> runner;
  private final Sight sight;
  private final long room;
  private final LinkedHashMap<Key, float[][]> recent = new LinkedHashMap<>(16, 0.75f, true);
  // The picture whose tiles are under way, after each list of scalings.
  private final Map<List<Size>, Raster> scalings = new HashMap<>();
  private final AtomicLong encoded = new AtomicLong();
  private @Nullable Picture current;
  private volatile long bytes;

  /** Takes the bytes that a limit on memory leaves for the tower and the pages together. */
  PictureEncoder(Sight sight, Backends.Target device, Settings settings, long room) {
    this.sight = sight;
    this.room = room;
    runner = new Lazy<>(() -> new TowerRunner(sight.tower(), device, settings));
  }

  /** Returns the values of each span that has rows among some of a job's positions. */
  Map<Spans.Span, float[][]> encode(Job job, int from, int to, BooleanSupplier cancelled) {
    var values = new IdentityHashMap<Spans.Span, float[][]>();
    for (Spans.Span span : job.task.spans().within(from, to)) {
      var key = new Key(job.task.sharing().owner(), span.digest());
      float[][] rows = job.shown.containsKey(span) ? job.shown.get(span) : recent.get(key);
      if (rows == null) rows = encode(span, cancelled);
      recent.put(key, rows);
      values.put(span, rows);
    }
    if (!values.isEmpty() && job.task.spans().within(to, job.count).isEmpty()) forgetPixels();
    while (!values.isEmpty()
        && recent.values().stream().mapToLong(rows -> 4L * rows.length * rows[0].length).sum()
            > KEPT_BYTES) recent.pollFirstEntry();
    return values;
  }

  private float[][] encode(Spans.Span span, BooleanSupplier cancelled) {
    long needed =
        4L
            * span.tokens().area()
            * sight.tower().projector().outputRows().stream().mapToLong(Buffer::width).sum();
    if (needed > Runtime.getRuntime().maxMemory() / 2)
      throw Status.OUT_OF_MEMORY.error(
          "A picture's %,d tokens take %s, which is over half of Java's heap. Lower"
              + " --image-tokens.",
          span.tokens().area(), Sizes.megabytes(needed));
    if (!span.picture().equals(current)) forgetPixels();
    current = span.picture();
    Raster pixels = scaled(span.picture(), span.view().scalings());
    try {
      float[][] rows = runner.get().encode(pixels, span.view(), cancelled);
      encoded.incrementAndGet();
      return rows;
    } finally {
      bytes = runner.get().bytes();
    }
  }

  private Raster scaled(Picture picture, List<Size> sizes) {
    if (sizes.isEmpty()) return picture.pixels().get();
    Raster known = scalings.get(sizes);
    if (known != null) return known;
    Raster made =
        scaled(picture, sizes.subList(0, sizes.size() - 1))
            .scaled(sizes.getLast(), sight.tower().patches().filter());
    scalings.put(sizes, made);
    return made;
  }

  private void forgetPixels() {
    scalings.clear();
    current = null;
  }

  /** Gives up pages so that the tower stays within a limit on memory, and says whether it did. */
  boolean makesRoom(Loaded device, int positions) {
    if (device.plannedCacheBytes() <= room - bytes) return false;
    if (device.shrinksTo(room - bytes, positions)) return true;
    close();
    throw Status.OUT_OF_MEMORY.error(
        "--max-memory leaves no room for the vision tower. Raise it, or lower --image-tokens.");
  }

  /** Returns about how much memory the tower takes now. */
  long bytes() {
    return bytes;
  }

  /** Returns how many views the tower has been run on. */
  long encodedViews() {
    return encoded.get();
  }

  @Override
  public void close() {
    if (bytes > 0) runner.get().close();
    bytes = 0;
    recent.clear();
    forgetPixels();
  }
}
