package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.backend.DeviceChoices;
import dev.adder.backend.Draw;
import dev.adder.backend.PageLayout;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Writes what the kernels need to know of a batch, to be copied to the start of the arena. */
final class Description {
  static final int BUNDLE_BYTES = Math.ceilDiv(Abi.BUNDLE.bytes(), 16) * 16;
  private static final int KEPT_POSITIONS = 8192;
  private static final long CARRIED_BYTES = Abi.CARRIED.bytes();
  private static final int BEFORE = Abi.CARRIED.offset("before");
  private static final int AFTER = Abi.CARRIED.offset("after");
  private static final int FIRST_ROW = Abi.CARRIED.offset("first");
  private static final int END_ROW = Abi.CARRIED.offset("end");
  private static final int FIRST = Abi.BUNDLE.offset("first");
  private static final int COUNT = Abi.BUNDLE.offset("count");
  private static final int POSITION = Abi.BUNDLE.offset("position");
  private static final int TABLE = Abi.BUNDLE.offset("table");
  private static final int AHEAD = Abi.BUNDLE.offset("ahead");

  /**
   * The bundles of attention.slang, for the steps that have the same heads.
   *
   * @param single whether each sequence has one row
   */
  record Bundles(
      long at, int count, int queries, boolean single, boolean flash, int splits, int pages) {}

  /**
   * All that a recording depends on. In decoding it changes only when a context doubles.
   *
   * @param windowPlaces where each row's place in the sliding slots is listed, or zero for none
   * @param adapters where each row's is listed, or zero if the program has none
   * @param picks where the outputs' rows are listed, or zero if they are the first rows
   * @param choices where their choices are, or zero if there are none
   */
  record Shape(
      int rows,
      int outputs,
      long places,
      long windowPlaces,
      long adapters,
      long picks,
      long choices,
      List<Long> turns,
      Map<Heads, Bundles> bundles,
      @Nullable Carried carried,
      boolean hasPictures,
      long bytes) {}

  /** Where carried.slang's entry for each row is, and where each sequence's first row is listed. */
  record Carried(long rows, long firstRows, int sequences) {}

  /** Rows of one sequence at neighbouring positions. */
  private record Stretch(int first, int end, long table, long windowTable) {}

  private final Program program;
  private final Traits traits;
  private final Cache cache;
  private final List<Heads> heads;
  private final Set<Heads> sliding;
  private final List<Rotary> rotaries;
  // For each of them, the turns of the first positions, as far as they have been needed.
  private final float[][][] knownTurns;
  private final MemorySegment to;
  private final Map<Heads, Step.CrossAttention> across = new HashMap<>();
  private final int pagesAcross;
  private final boolean recurs;
  private final boolean adapts;
  private long end;

  Description(Program program, Traits traits, Cache cache, MemorySegment to) {
    this.cache = cache;
    sliding =
        program.slidingSlots().stream().map(Step.Attention::heads).collect(Collectors.toSet());
    this.program = program;
    this.traits = traits;
    this.to = to;
    heads = headsOf(program);
    program.stepsOf(Step.CrossAttention.class).forEach(step -> across.put(step.heads(), step));
    pagesAcross = program.pagesAcross(Batch.PAGE);
    recurs = program.stateBytes() > 0;
    adapts = !program.stepsOf(Step.Shrink.class).isEmpty();
    rotaries = program.rotaries();
    knownTurns = new float[rotaries.size()][KEPT_POSITIONS][];
  }

  static long bytes(Program program, Capacity capacity) {
    long perRow =
        (program.stateBytes() > 0 ? CARRIED_BYTES + 4 : 0)
            + 12
            + program.rotaries().stream().mapToLong(rotary -> 8L * rotary.pairs()).sum()
            + headsOf(program).stream().mapToLong(each -> (long) BUNDLE_BYTES * each.group()).sum();
    // A page table is rounded up to a power of two, and each part to 16 bytes.
    return perRow * capacity.rows()
        + (4L + DeviceChoices.BYTES + 32) * capacity.outputs()
        + (program.slidingWindow() > 0 ? 16L : 8L) * capacity.tableEntries()
        + 16L * (7 + program.rotaries().size());
  }

  Shape write(Batch batch) {
    end = 0;
    long places = writePlaces(batch, false);
    long windowPlaces = sliding.isEmpty() ? 0 : writePlaces(batch, true);
    long adapters = adapts ? take(4L * batch.rows()) : 0;
    for (int row = 0; adapts && row < batch.rows(); row++)
      put(adapters + 4L * row, batch.adapter(row));
    long picks = take(4L * batch.outputs());
    long choices = take((long) DeviceChoices.BYTES * batch.outputs());
    boolean picked = false;
    boolean chosen = false;
    for (int output = 0; output < batch.outputs(); output++) {
      put(picks + 4L * output, batch.outputRow(output));
      Draw draw = batch.draw(output);
      Choice choice = draw != null && draw.isPlain() ? draw.choice() : null;
      DeviceChoices.write(
          choice,
          batch.position(batch.outputRow(output)),
          to,
          choices - ArenaLayout.DESCRIPTION + (long) DeviceChoices.BYTES * output);
      picked |= batch.outputRow(output) != output;
      chosen |= choice != null;
    }
    var turns = new ArrayList<Long>();
    for (Rotary rotary : rotaries) turns.add(writeTurns(batch, rotary));
    List<Stretch> stretches = writeTables(batch);
    var bundles = new HashMap<Heads, Bundles>();
    for (Heads each : heads) bundles.put(each, writeBundles(batch, stretches, each));
    Carried carried = recurs ? writeStates(batch, stretches) : null;
    return new Shape(
        batch.rows(),
        batch.outputs(),
        places,
        windowPlaces,
        adapters,
        picked ? picks : 0,
        chosen ? choices : 0,
        turns,
        bundles,
        carried,
        batch.hasPictures(),
        end);
  }

  private long writePlaces(Batch batch, boolean slides) {
    long places = take(4L * batch.rows());
    for (int row = 0; row < batch.rows(); row++) {
      int page = batch.pages(row)[batch.position(row) / Batch.PAGE];
      put(
          places + 4L * row,
          cache.index(page, slides) * Batch.PAGE + batch.position(row) % Batch.PAGE);
    }
    return places;
  }

  private Carried writeStates(Batch batch, List<Stretch> stretches) {
    var carried =
        new Carried(
            take(CARRIED_BYTES * batch.rows()), take(4L * stretches.size()), stretches.size());
    for (int i = 0; i < stretches.size(); i++) {
      Stretch stretch = stretches.get(i);
      put(carried.firstRows + 4L * i, stretch.first);
      for (int row = stretch.first; row < stretch.end; row++) {
        long at = carried.rows + CARRIED_BYTES * row;
        put(at + BEFORE, batch.stateBefore(stretch.first));
        put(at + AFTER, batch.stateAfter(row));
        put(at + FIRST_ROW, stretch.first);
        put(at + END_ROW, stretch.end);
      }
    }
    return carried;
  }

  // Vulkan promises only 11 bits of a sine, and none of a large angle's.
  private long writeTurns(Batch batch, Rotary rotary) {
    long start = take(8L * rotary.pairs() * batch.rows());
    float[][] known = knownTurns[rotaries.indexOf(rotary)];
    for (int row = 0; row < batch.rows(); row++) {
      int position = rotary.hasAxes() ? batch.coordinate(row, Rotary.TIME) : batch.position(row);
      boolean isKept =
          position < KEPT_POSITIONS
              && (!rotary.hasAxes()
                  || batch.coordinate(row, Rotary.LINE) == position
                      && batch.coordinate(row, Rotary.COLUMN) == position);
      float[] turns = isKept ? known[position] : null;
      if (turns == null) {
        turns = new float[2 * rotary.pairs()];
        batch.turns(row, rotary, turns);
        if (isKept) known[position] = turns;
      }
      MemorySegment.copy(
          turns,
          0,
          to,
          JAVA_FLOAT,
          start - ArenaLayout.DESCRIPTION + 4L * turns.length * row,
          turns.length);
    }
    return start;
  }

  private List<Stretch> writeTables(Batch batch) {
    var stretches = new ArrayList<Stretch>();
    for (int row = 0; row < batch.rows(); row = stretches.getLast().end) {
      int last = batch.sequenceEnd(row) - 1;
      int pages = Math.max(pagesAcross, batch.position(last) / Batch.PAGE + 1);
      stretches.add(
          new Stretch(
              row,
              last + 1,
              writeTable(batch, row, pages, false),
              sliding.isEmpty() ? 0 : writeTable(batch, row, pages, true)));
    }
    return stretches;
  }

  private long writeTable(Batch batch, int row, int pages, boolean slides) {
    long table = take(4L * powerOfTwoFor(pages));
    // Pages behind the window have lost their parts.
    int first = slides ? PageLayout.firstSeen(cache.layout().window(), batch.position(row)) : 0;
    for (int i = 0; i < pages; i++)
      put(table + 4L * i, cache.index(batch.pages(row)[Math.max(i, first)], slides));
    return table;
  }

  private Bundles writeBundles(Batch batch, List<Stretch> stretches, Heads each) {
    boolean flash =
        Attentions.flashes(traits, program.cacheType(), each, batch.rows(), stretches.size());
    // A bundle that attends across is told that it starts a text, and looks ahead to its end.
    Step.CrossAttention crossing = across.get(each);
    int seen = crossing == null ? 1 : Math.ceilDiv(crossing.length(), Batch.PAGE);
    for (Stretch stretch : stretches)
      seen = Math.max(seen, batch.position(stretch.end - 1) / Batch.PAGE + 1);
    int pages =
        powerOfTwoFor(
            Math.min(
                seen,
                each.window() / Batch.PAGE * (each.causal() && each.block() == 0 ? 1 : 2) + 2));
    int size =
        flash ? 4 * traits.tile() : Attentions.bundled(each, batch.rows(), stretches.size(), pages);
    int group = each.group();
    long start = take(0);
    int count = 0;
    for (Stretch stretch : cutAtPictures(batch, stretches, each)) {
      long table = sliding.contains(each) ? stretch.windowTable : stretch.table;
      int ahead =
          Math.max(
              0, (crossing == null ? batch.horizon(stretch.first, each) : crossing.length()) - 1);

      // Later queries see more, so they start first.
      for (int until = stretch.end * group; until > stretch.first * group; until -= size, count++) {
        int first = Math.max(stretch.first * group, until - size);
        long at = take(BUNDLE_BYTES);
        put(at + FIRST, first);
        put(at + COUNT, until - first);
        put(at + POSITION, crossing == null ? batch.position(first / group) : 0);
        put(at + TABLE, (int) table + (crossing == null ? 0 : 4 * crossing.from() / Batch.PAGE));
        put(at + AHEAD, ahead);
      }
    }
    return new Bundles(
        start,
        count,
        size,
        stretches.size() == batch.rows(),
        flash,
        Attentions.splits(each, count, pages),
        pages);
  }

  // A bundle's queries all look equally far ahead.
  private static List<Stretch> cutAtPictures(Batch batch, List<Stretch> stretches, Heads each) {
    var parts = new ArrayList<Stretch>();
    for (Stretch whole : stretches) {
      for (int row = whole.first; row < whole.end; row = parts.getLast().end)
        parts.add(
            new Stretch(
                row, batch.sameHorizonUntil(row, whole.end, each), whole.table, whole.windowTable));
    }
    return parts;
  }

  private long take(long bytes) {
    long start = end;
    end += Math.ceilDiv(bytes, 16) * 16;
    return ArenaLayout.DESCRIPTION + start;
  }

  private void put(long at, int value) {
    to.set(JAVA_INT, at - ArenaLayout.DESCRIPTION, value);
  }

  private static int powerOfTwoFor(int count) {
    return Integer.highestOneBit(2 * count - 1);
  }

  private static List<Heads> headsOf(Program program) {
    return program.attentionsAndLikenesses().stream()
        .map(Step.Attention::heads)
        .distinct()
        .toList();
  }
}
