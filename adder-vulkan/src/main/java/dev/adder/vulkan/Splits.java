package dev.adder.vulkan;

import dev.adder.backend.Struct;
import dev.adder.program.Program;
import java.util.ArrayList;
import java.util.List;

/**
 * Cuts one step's products along their columns, where they would have too few workgroups to fill a
 * large GPU.
 */
final class Splits {
  private static final int WANTED_GROUPS = 384;
  private static final int MOST = 16;
  private static final int FEWEST_UNITS = 8;
  private static final long MOST_BYTES = 24 << 20;
  // A device that has room for few rows has little to spare.
  private static final long MOST_BYTES_A_ROW = 48 << 10;

  private final List<Command> gathers = new ArrayList<>();
  private final long end;
  private long next;

  Splits(ArenaLayout layout) {
    next = layout.partials();
    end = next + layout.partialBytes();
  }

  static long bytes(Program program, int rows) {
    int widest =
        program.products().stream().mapToInt(product -> product.output().stride()).max().orElse(0);
    return program.hasGrids()
        ? 0
        : Math.min(MOST_BYTES, rows * Math.min(MOST_BYTES_A_ROW, 4L * MOST * widest));
  }

  /**
   * Returns the splits of a job with some workgroups, and if they are several, tells it where its
   * sums go.
   */
  int share(Struct.Value job, int groups, int units, long sumsBytes) {
    int splits =
        Math.clamp(
            Math.min(
                (end - next) / sumsBytes, Math.min(WANTED_GROUPS / groups, units / FEWEST_UNITS)),
            1,
            MOST);
    job.set("splits", splits).set("partials", next);
    if (splits > 1) next += splits * sumsBytes;
    return splits;
  }

  void owe(Command.Dispatch gather) {
    gathers.add(gather);
  }

  void gather(List<Command> commands) {
    if (!gathers.isEmpty()) commands.add(new Command.Barrier("gather"));
    commands.addAll(gathers);
  }
}
