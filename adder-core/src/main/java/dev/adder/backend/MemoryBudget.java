package dev.adder.backend;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.io.Sizes;
import dev.adder.program.Program;
import java.util.Locale;

/**
 * The memory guard: decides how long a context fits, or refuses the load.
 *
 * @param memory what users call this memory
 * @param available the bytes free now
 * @param defaultReserve the bytes to leave free unless the settings say otherwise
 */
public record MemoryBudget(String memory, long available, long defaultReserve, Settings settings) {
  public static final int SHORTEST_DEFAULT_CONTEXT = 256;
  private static final int CONTEXTS_KEPT = 4;
  private static final long SPARE_STATE_BYTES = 4L << 30;

  public long reserve() {
    return settings.reserveMb().isPresent()
        ? settings.reserveMb().getAsLong() << 20
        : defaultReserve;
  }

  /** Returns the bytes that a load may take. */
  public long room() {
    return Math.min(limit(), available - reserve());
  }

  private long limit() {
    return settings.maxMemoryMb().orElse(1L << 40) << 20;
  }

  /** Returns the context below which a load is refused. */
  public static int shortestContext(Program program, Settings settings) {
    return settings.context().orElse(Math.min(program.maxPositions(), SHORTEST_DEFAULT_CONTEXT));
  }

  public Capacity fit(Program program, Footprint least, int rows, int outputs) {
    int states = states(program, least, outputs);
    Footprint needs =
        withWindowsOfMany(
            least.plus(Math.max(0, states - fewestStates(settings)) * program.stateBytes()),
            outputs);
    int wanted = settings.context().orElse(program.maxPositions());
    if (wanted > program.maxPositions()) throw beyondModel(program.maxPositions(), wanted);
    long pages = needs.pagesIn(room());
    int shortest = shortestContext(program, settings);
    if (pages * Batch.PAGE < shortest) throw refusal(needs.bytes(shortest), shortest, limit());
    int context = (int) Math.min(wanted, pages * Batch.PAGE);
    if (context < wanted) {
      settings
          .listener()
          .notice(
              String.format(
                  Locale.ROOT,
                  "The context is %,d tokens rather than the model's %,d, to fit in %s.",
                  context,
                  wanted,
                  memory));
    }
    long longest = Math.ceilDiv(context, Batch.PAGE);
    long spare = (room() - needs.bytes(context)) / Math.max(1, needs.pageBytes());
    int all = (int) Math.min(longest + spare, Math.max(CONTEXTS_KEPT, outputs) * longest);
    return new Capacity(
        context,
        all,
        rows,
        outputs,
        states,
        needs.windowBytes() == 0
            ? 0
            : (int) Math.min(all, Math.min(longest, needs.windowParts()) + spare));
  }

  // A context that nobody asked for must not take the room in which many short ones could run.
  private Footprint withWindowsOfMany(Footprint one, int outputs) {
    if (one.windowBytes() == 0 || settings.context().isPresent()) return one;
    long affordable = (room() - one.fixedBytes()) * 2 / 3 / one.windowBytes();
    return new Footprint(
        one.fixedBytes(),
        one.pageBytes(),
        one.windowBytes(),
        Math.clamp(affordable, one.windowParts(), outputs * one.windowParts()));
  }

  /** Returns the size of the recurrent states that every footprint must count. */
  public static long leastStateBytes(Program program, Settings settings) {
    return fewestStates(settings) * program.stateBytes();
  }

  private static int fewestStates(Settings settings) {
    return 2 * settings.parallel().orElse(1) + 2;
  }

  // More states, for more sequences, drafts and shared prefixes, get a part of what is spare.
  private int states(Program program, Footprint least, int outputs) {
    if (program.stateBytes() == 0) return 0;
    long spare =
        Math.min(
            SPARE_STATE_BYTES,
            (room() - least.bytes(settings.context().orElse(SHORTEST_DEFAULT_CONTEXT))) / 3);
    return fewestStates(settings) + Math.clamp(spare / program.stateBytes(), 0, 3 * outputs);
  }

  public static AdderException beyondModel(int most, int wanted) {
    return Status.INVALID_ARGUMENT.error(
        "The model takes at most %,d tokens, not %,d. Lower --context.", most, wanted);
  }

  /** Throws if other programs have since taken so much that more pages would eat the reserve. */
  public void checkGrowth(long bytes, long availableNow) {
    if (availableNow - bytes < reserve() / 2) throw cannotGrow(availableNow);
  }

  public AdderException cannotGrow(long availableNow) {
    return Status.OUT_OF_MEMORY.error(
        "The context cannot grow: only %s of %s is left. Close other programs, or lower"
            + " --reserve-memory.",
        Sizes.megabytes(availableNow), memory);
  }

  private AdderException refusal(long needed, int context, long limit) {
    String need =
        String.format(
            Locale.ROOT,
            "The model needs %s with a context of %,d tokens",
            Sizes.megabytes(needed),
            context);
    String smaller =
        settings.context().isPresent()
            ? "lower --context"
            : "add --quality-lossy to get the best that fits";
    return needed > limit
        ? Status.OUT_OF_MEMORY.error(
            "%s, but --max-memory allows %s. Raise it, or %s.",
            need, Sizes.megabytes(limit), smaller)
        : Status.OUT_OF_MEMORY.error(
            "%s, but %s of %s is available and %s must stay free. Close other programs, %s, or"
                + " lower --reserve-memory.",
            need, Sizes.megabytes(available), memory, Sizes.megabytes(reserve()), smaller);
  }
}
