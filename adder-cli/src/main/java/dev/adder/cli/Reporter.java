package dev.adder.cli;

import dev.adder.Listener;
import dev.adder.hub.Hub;
import dev.adder.io.Sizes;

/** Shows notices, and downloads as a bar on a terminal or as a line for each tenth in a log. */
final class Reporter implements Listener {
  private static final int BAR = 24;
  private static final boolean TERMINAL =
      Console.INTERACTIVE || Boolean.getBoolean("adder.stderr.terminal");

  private String current = "";
  private long startedAt;
  private long startedFrom;
  private long shown;

  static Hub hub() {
    return new Hub(System.getenv(), new Reporter());
  }

  @Override
  public void notice(String message) {
    Console.note(message);
  }

  @Override
  public void progress(String file, long done, long total) {
    if (total < 1 << 20) return;
    if (!file.equals(current)) {
      current = file;
      startedAt = System.nanoTime();
      startedFrom = done;
      shown = -1;
    }
    long nanos = System.nanoTime() - startedAt;
    long tick = TERMINAL ? nanos / 100_000_000 : 10 * done / total;
    if (tick == shown && done < total) return;
    shown = tick;
    int filled = (int) (BAR * done / total);
    String name = file.length() > 24 ? "..." + file.substring(file.length() - 21) : file;
    String line =
        Console.format(
            "%s [%s%s] %3d%% of %s, %.0f MB/s",
            name,
            "#".repeat(filled),
            "-".repeat(BAR - filled),
            100 * done / total,
            Sizes.megabytes(total),
            (done - startedFrom) / 1.048576e-3 / Math.max(nanos, 1_000_000));
    if (TERMINAL) Console.redraw(done < total ? line : line + "\n");
    else Console.note(line);
  }
}
