package dev.adder.program;

import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.ToLongFunction;
import java.util.stream.IntStream;

/**
 * The order of a program's work, and where its buffers are. Tokens take all steps together. Images
 * are too large for that, so attention across views cuts the steps into passes, each of which takes
 * a chunk of the views at a time; only what crosses a cut is then held for all.
 */
public final class MemoryPlan {
  private static final long MOST_PASSING_BYTES = 600 << 20;
  private static final int GRID_ALIGNMENT = 256;

  /**
   * The most views that a device takes at a time: for attention across views, and for other steps.
   */
  public record Limits(int across, int otherwise) {}

  /** The steps from one number to before another, for some rows of a full batch. */
  public record Chunk(int pass, int from, int to, int first, int count, boolean givesOutputs) {
    public boolean takesInputs() {
      return from == 0;
    }

    /** Returns how many of its rows a batch has. */
    public int rowsOf(int batchRows) {
      return Math.clamp(batchRows - first, 0, count);
    }
  }

  private record Pass(int from, int to, int chunk, ArenaPlan passing) {}

  private final Program program;
  private final int rows;
  private final ToLongFunction<Buffer> rowBytes;
  private final Set<Buffer> lasting = new HashSet<>();
  private final ArenaPlan lastingPlan;
  private final List<Pass> passes = new ArrayList<>();
  private final List<Chunk> chunks = new ArrayList<>();

  /**
   * Plans for a batch of some rows.
   *
   * @param uses {@link Program#uses}, with any buffers that a back end adds
   * @param rowBytes what a buffer takes for one row of a batch
   */
  public MemoryPlan(
      Program program,
      int rows,
      List<List<Buffer>> uses,
      ToLongFunction<Buffer> rowBytes,
      Limits limits) {
    this.program = program;
    this.rows = rows;
    this.rowBytes = rowBytes;
    int[] bounds =
        IntStream.rangeClosed(0, uses.size())
            .filter(i -> i == 0 || i == uses.size() || isAcross(i) || isAcross(i - 1))
            .toArray();
    List<List<Buffer>> byPass =
        IntStream.range(1, bounds.length)
            .mapToObj(
                i ->
                    uses.subList(bounds[i - 1], bounds[i]).stream()
                        .flatMap(List::stream)
                        .distinct()
                        .toList())
            .toList();
    var seen = new HashSet<Buffer>();
    byPass.stream().flatMap(List::stream).filter(buffer -> !seen.add(buffer)).forEach(lasting::add);
    lastingPlan = place(byPass, true);
    for (int i = 1; i < bounds.length; i++) {
      ArenaPlan passing = place(uses.subList(bounds[i - 1], bounds[i]), false);
      int most =
          !program.hasGrids()
              ? rows
              : isAcross(bounds[i - 1])
                  ? limits.across
                  : Math.clamp(
                      MOST_PASSING_BYTES / Math.max(1, passing.size()), 1, limits.otherwise);
      for (int first = 0; first < rows; first += most)
        chunks.add(
            new Chunk(
                passes.size(),
                bounds[i - 1],
                bounds[i],
                first,
                Math.min(most, rows - first),
                i == bounds.length - 1));
      passes.add(new Pass(bounds[i - 1], bounds[i], Math.min(most, rows), passing));
    }
  }

  private boolean isAcross(int step) {
    return program.steps().get(step) instanceof GridStep it && it.mixesRows();
  }

  private ArenaPlan place(List<List<Buffer>> uses, boolean ofLasting) {
    int alignment = program.hasGrids() ? GRID_ALIGNMENT : 1;
    return new ArenaPlan(
        uses.stream()
            .map(
                used ->
                    used.stream().filter(buffer -> lasting.contains(buffer) == ofLasting).toList())
            .toList(),
        buffer -> Math.ceilDiv(rowBytes.applyAsLong(buffer), alignment) * alignment);
  }

  public int rows() {
    return rows;
  }

  /** Returns the work in order. */
  public List<Chunk> chunks() {
    return chunks;
  }

  public long bytes() {
    return lastingPlan.size() * rows
        + passes.stream().mapToLong(pass -> pass.passing.size() * pass.chunk).max().orElseThrow();
  }

  /** Returns where a buffer's values for a chunk's first row start. */
  public long offset(Buffer buffer, Chunk chunk) {
    Pass pass = passes.get(chunk.pass);
    return lasting.contains(buffer)
        ? lastingPlan.offset(buffer) * rows + chunk.first * rowBytes.applyAsLong(buffer)
        : lastingPlan.size() * rows + pass.passing.offset(buffer) * pass.chunk;
  }

  /** Returns the most that any step needs of something that it has for each row of its chunk. */
  public long most(ToLongFunction<Step> perRow) {
    return passes.stream()
        .flatMapToLong(
            pass ->
                program.steps().subList(pass.from, pass.to).stream()
                    .mapToLong(step -> pass.chunk * perRow.applyAsLong(step)))
        .max()
        .orElseThrow();
  }

  /** Returns the pages of keys and values, each of one head, for a chunk's views by themselves. */
  public long pagesWithinViews(int positions) {
    return most(
        step ->
            step instanceof GridStep.Attend it && !it.acrossViews()
                ? (long) GridStep.heads(it.input()) * Math.ceilDiv(it.input().rows(), positions)
                : 0);
  }

  /** Returns the same for attention across all views. */
  public long pagesAcrossViews(int positions) {
    return program.stepsOf(GridStep.Attend.class).stream()
        .filter(GridStep.Attend::acrossViews)
        .mapToLong(
            step ->
                GridStep.heads(step.input())
                    * Math.ceilDiv((long) rows * step.input().rows(), positions))
        .max()
        .orElse(0);
  }
}
