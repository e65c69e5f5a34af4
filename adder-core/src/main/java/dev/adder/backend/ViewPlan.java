package dev.adder.backend;

import static java.util.Objects.requireNonNull;

import dev.adder.program.ArenaPlan;
import dev.adder.program.Buffer;
import dev.adder.program.Grid;
import dev.adder.program.ViewProgram;
import dev.adder.program.ViewStep;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;

/**
 * The order and the memory of a {@link ViewProgram}'s work. Attention across views cuts the steps
 * into passes, and a pass takes a few views at a time. So only what crosses a cut is held for all.
 */
public final class ViewPlan {
  private static final long MOST_PASSING_BYTES = 600 << 20;

  /** Steps that run on some views at a time, and where the grids are that no other pass uses. */
  public record Pass(List<ViewStep> steps, int chunk, ArenaPlan passing) {}

  private final int views;
  private final ToIntFunction<Grid> valueBytes;
  private final Map<Buffer, Grid> grids = new HashMap<>();
  private final Set<Buffer> lasting = new HashSet<>();
  private final ArenaPlan lastingPlan;
  private final List<Pass> passes = new ArrayList<>();

  /** Takes the most views at a time for attention across views, and for other steps. */
  public ViewPlan(
      ViewProgram program, int views, int mostAcross, int most, ToIntFunction<Grid> valueBytes) {
    this.views = views;
    this.valueBytes = valueBytes;
    List<List<ViewStep>> cuts = cut(program.steps());
    var uses = new ArrayList<List<List<Buffer>>>();
    for (List<ViewStep> steps : cuts)
      uses.add(
          new ArrayList<>(
              steps.stream().map(step -> buffers(List.of(step.input(), step.output()))).toList()));
    uses.getLast().add(buffers(program.outputs()));
    List<List<Buffer>> byPass =
        uses.stream().map(pass -> pass.stream().flatMap(List::stream).distinct().toList()).toList();
    var seen = new HashSet<Buffer>();
    byPass.stream().flatMap(List::stream).filter(buffer -> !seen.add(buffer)).forEach(lasting::add);
    lastingPlan = plan(byPass, true);
    for (int i = 0; i < cuts.size(); i++) {
      ArenaPlan passing = plan(uses.get(i), false);
      int chunk =
          isAcross(cuts.get(i).getFirst())
              ? mostAcross
              : Math.clamp(MOST_PASSING_BYTES / Math.max(1, passing.size()), 1, most);
      passes.add(new Pass(cuts.get(i), Math.min(chunk, views), passing));
    }
  }

  public int views() {
    return views;
  }

  public List<Pass> passes() {
    return passes;
  }

  public long bytes() {
    return lastingPlan.size() * views
        + passes.stream().mapToLong(pass -> pass.passing.size() * pass.chunk).max().orElseThrow();
  }

  /** Returns the most that any step needs of something that it has for each view of its chunk. */
  public long most(ToLongFunction<ViewStep> perView) {
    return passes.stream()
        .flatMapToLong(
            pass -> pass.steps.stream().mapToLong(step -> pass.chunk * perView.applyAsLong(step)))
        .max()
        .orElseThrow();
  }

  /** Returns the pages of keys and values, each of one head, for a chunk's views by themselves. */
  public long pagesWithinViews(int positions) {
    return most(
        step ->
            step instanceof ViewStep.Attend it && !it.acrossViews()
                ? (long) it.input().heads() * Math.ceilDiv(it.input().rows(), positions)
                : 0);
  }

  /** Returns the same for attention across all views. */
  public long pagesAcrossViews(int positions) {
    return passes.stream()
        .map(pass -> pass.steps.getFirst())
        .filter(ViewPlan::isAcross)
        .mapToLong(
            step ->
                step.input().heads() * Math.ceilDiv((long) views * step.input().rows(), positions))
        .max()
        .orElse(0);
  }

  /** Returns where a grid's rows start for a pass's chunk of views. */
  public long offset(Grid grid, Pass pass, int firstView) {
    return lasting.contains(grid.buffer())
        ? lastingPlan.offset(grid.buffer()) * views + firstView * viewBytes(grid)
        : lastingPlan.size() * views + pass.passing.offset(grid.buffer()) * pass.chunk;
  }

  private long viewBytes(Grid grid) {
    return grid.size() * valueBytes.applyAsInt(grid);
  }

  private List<Buffer> buffers(List<Grid> used) {
    used.forEach(grid -> grids.put(grid.buffer(), grid));
    return used.stream().map(Grid::buffer).toList();
  }

  private ArenaPlan plan(List<List<Buffer>> uses, boolean ofLasting) {
    return new ArenaPlan(
        uses.stream()
            .map(
                used ->
                    used.stream().filter(buffer -> lasting.contains(buffer) == ofLasting).toList())
            .toList(),
        buffer -> Math.ceilDiv(viewBytes(requireNonNull(grids.get(buffer))), 256) * 256);
  }

  private static List<List<ViewStep>> cut(List<ViewStep> steps) {
    var cuts = new ArrayList<List<ViewStep>>();
    for (ViewStep step : steps) {
      if (cuts.isEmpty() || isAcross(step) || isAcross(cuts.getLast().getLast()))
        cuts.add(new ArrayList<>());
      cuts.getLast().add(step);
    }
    return cuts;
  }

  private static boolean isAcross(ViewStep step) {
    return step instanceof ViewStep.Attend attend && attend.acrossViews();
  }
}
