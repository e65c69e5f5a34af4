package dev.adder.cli;

import dev.adder.Listener;
import dev.adder.engine.ModelFinder;
import dev.adder.hub.Hub;
import dev.adder.io.Sizes;
import java.util.function.LongFunction;

/** Shows notices, and progress as a bar on a terminal or as a line for each tenth in a log. */
final class Reporter implements Listener {
  private static final int BAR = 24;
  private static final long QUIET_NANOS = 1_000_000_000;
  private static final boolean TERMINAL =
      Console.INTERACTIVE || Boolean.getBoolean("adder.stderr.terminal");

  private String current = "";
  private long startedAt;
  private long startedFrom;
  private long shown;

  static Hub hub() {
    return ModelFinder.hub(new Reporter());
  }

  @Override
  public void notice(String message) {
    Console.note(message);
  }

  @Override
  public void progress(String file, long done, long total) {
    if (total < 1 << 20) return;
    String name = file.length() > 24 ? "..." + file.substring(file.length() - 21) : file;
    show(
        name,
        done,
        total,
        nanos ->
            Console.format(
                " of %s, %.0f MB/s",
                Sizes.megabytes(total),
                (done - startedFrom) / 1.048576e-3 / Math.max(nanos, 1_000_000)));
  }

  @Override
  public void working(String task, long done, long total) {
    if (done == total && !TERMINAL && (!current.strip().equals(task) || shown < 0)) return;
    show(
        Console.format("%-11s", task),
        done,
        total,
        nanos -> Console.format(", %,d s", nanos / 1_000_000_000));
  }

  /** Shows a count that has no known end, once the work has taken a while. */
  void counting(String task, long done) {
    if (!task.equals(current)) start(task, done);
    long nanos = System.nanoTime() - startedAt;
    long tick = nanos / (TERMINAL ? 100_000_000 : 10 * QUIET_NANOS);
    if (nanos < QUIET_NANOS || tick == Math.max(0, shown)) return;
    shown = tick;
    String line = Console.format("%s: %,d texts, %,d s", task, done, nanos / 1_000_000_000);
    if (TERMINAL) Console.redraw(line);
    else Console.note(line);
  }

  /** Takes away what is shown of work that has ended, in any way. */
  void end() {
    if (TERMINAL && shown >= 0 && !current.isEmpty()) Console.redraw("");
    current = "";
  }

  private void start(String name, long done) {
    current = name;
    startedAt = System.nanoTime();
    startedFrom = done;
    shown = -1;
  }

  private void show(String name, long done, long total, LongFunction<String> detail) {
    if (!name.equals(current)) start(name, done);
    long nanos = System.nanoTime() - startedAt;
    long tick = TERMINAL ? nanos / 100_000_000 : 10 * done / total;
    // A log needs no lines about work that ends at once.
    if (done < total && (tick == shown || !TERMINAL && nanos < QUIET_NANOS)) return;
    shown = tick;
    int filled = (int) (BAR * done / total);
    String line =
        Console.format(
            "%s [%s%s] %3d%%%s",
            name,
            "#".repeat(filled),
            "-".repeat(BAR - filled),
            100 * done / total,
            detail.apply(nanos));
    if (done == total) current = "";
    if (TERMINAL) Console.redraw(done < total ? line : line + "\n");
    else Console.note(line);
  }
}
