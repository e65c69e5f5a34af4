package dev.adder.vulkan;

import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.GridProduct;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.List;
import java.util.Locale;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Turns steps over grids into dispatches, all in FP32. Products take a band of rows at a time,
 * through two scratch buffers.
 */
record Grids(Parts parts, MemoryPlan.Chunk chunk, List<Command> commands) {
  private static final int BAND = 16_384;
  private static final int THREADS = 128;
  private static final int GROUPS_ACROSS = 1024;

  /** Returns the size of each scratch buffer. */
  static long scratchBytes(Program program, MemoryPlan plan) {
    long bands =
        GridProduct.all(program).stream()
            .mapToLong(
                step -> {
                  Tensor matrix = step.projection().weight();
                  return 4L
                      * Math.min(BAND, (long) plan.rows() * step.input().rows())
                      * Buffer.padded(Math.max(matrix.rows(), matrix.columns()));
                })
            .max()
            .orElse(0);
    return ArenaLayout.aligned(
        Math.max(
            bands,
            plan.most(
                step ->
                    step instanceof GridStep.GroupNorm it
                        ? 8L * it.input().lines() * it.input().width()
                        : 0)));
  }

  void add(Step step) {
    switch (step) {
      case Step.Linear _, GridStep.Convolve2d _ -> project(GridProduct.of(step));
      case Step.Normalise it ->
          inBands(
              it.input(),
              (first, count) ->
                  new Products(parts, commands)
                      .normalise(
                          rows(it.input()).from(first),
                          it.norm(),
                          rows(it.output()).from(first),
                          count));
      case GridStep.PrepareHeads it -> prepare(it);
      case GridStep.Attend it -> attend(it);
      case GridStep.GroupNorm it -> groupNorm(it);
      case GridStep.Prepend it ->
          dispatch(
              Abi.Operation.PREPEND,
              values(it.output()),
              job(it.input(), it.output())
                  .set("a", vector(it.table()))
                  .set("b", vector(chunk.first() == 0 ? it.first() : it.others()))
                  .set("c", vector(it.others())));
      case GridStep.PixelShuffle it ->
          dispatch(Abi.Operation.PIXEL_SHUFFLE, values(it.output()), job(it.input(), it.output()));
      case GridStep.Resize it ->
          dispatch(
              Abi.Operation.RESIZE,
              values(it.output()),
              job(it.input(), it.output()).setFloat("x", it.right()).setFloat("y", it.bottom()));
      default -> throw new IllegalStateException("GridBuilder writes no " + step.label());
    }
  }

  private void project(GridProduct step) {
    Tensor matrix = step.projection().weight();
    Step.LayerScale scale = step.product().layerScale();
    Rows staged = Rows.of(parts.layout().scratch(0), matrix.columns());
    Rows sums = Rows.of(parts.layout().scratch(1), matrix.rows());
    var products = new Products(parts, commands);
    inBands(
        step.input(),
        (first, count) -> {
          Rows input = rows(step.input()).from(first);
          if (step.reach() > 0)
            dispatch(
                Abi.Operation.UNFOLD,
                (long) count * matrix.columns(),
                job(step.input(), step.input())
                    .set("output", staged.value())
                    .set("firstRow", first));
          else if (step.norm() != null) products.normalise(input, step.norm(), staged, count);
          products.multiply(
              step.product(),
              step.reach() > 0 || step.norm() != null ? staged : input.columns(0, matrix.columns()),
              sums,
              count);
          dispatch(
              Abi.Operation.FINISH,
              (long) count * step.output().stride(),
              Abi.CELLS
                  .create()
                  .set("input", sums.value())
                  .set("output", rows(step.output()).from(first).value())
                  .set("a", scale == null ? 0 : vector(scale.keep()))
                  .set("b", scale == null ? 0 : vector(scale.gain())));
        });
  }

  // Queries and keys have norms of their own, so each takes a dispatch.
  private void prepare(GridStep.PrepareHeads step) {
    int width = step.input().width() / 3;
    for (int part = 0; part < 2; part++) {
      Norm norm = part == 0 ? step.queryNorm() : step.keyNorm();
      if (norm == null && step.turns() == null) continue;
      dispatch(
          Abi.Operation.PREPARE_HEADS,
          (long) chunk.count() * step.input().rows() * GridStep.heads(step.input()),
          job(step.input(), step.input())
              .set("output", rows(step.input()).columns(part * width, width).value())
              .set("a", norm == null ? 0 : vector(norm.weight()))
              .set("b", norm == null ? 0 : vector(norm.bias()))
              .set("c", vector(step.turns()))
              .setFloat("x", norm == null ? 0 : norm.epsilon()));
    }
  }

  private void attend(GridStep.Attend step) {
    Buffer packed = step.input();
    Rows rows = rows(packed);
    int keys = packed.rows() * (step.acrossViews() ? parts.layout().plan().rows() : 1);
    int queries = packed.rows() * (step.acrossViews() ? chunk.count() : 1);
    Struct.Value job =
        Abi.SPANS
            .create()
            .set("packed", rows.value())
            .set("keysAt", rows.from(step.acrossViews() ? -chunk.first() * packed.rows() : 0).at())
            .set("queries", queries)
            .set("keys", keys);
    commands.add(new Command.Barrier(step.label()));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("spans", List.of()),
            parts.slabs().getFirst(),
            job,
            Math.ceilDiv(queries, THREADS),
            GridStep.heads(packed),
            step.acrossViews() ? 1 : chunk.count(),
            (long) chunk.count() * packed.rows() * keys * packed.width()));
  }

  // Sums go along each line, then down the lines, and then over a group's channels.
  private void groupNorm(GridStep.GroupNorm step) {
    Buffer grid = step.input();
    long channels = (long) chunk.count() * grid.width();
    long one = parts.layout().scratch(0);
    long other = parts.layout().scratch(1);
    dispatch(
        Abi.Operation.LINE_SUMS, channels * grid.lines(), job(grid, grid).set("output.at", one));
    dispatch(
        Abi.Operation.ADD_SUMS,
        channels,
        Abi.CELLS
            .create()
            .set("input.at", one)
            .set("output.at", other)
            .set("a", grid.lines())
            .set("b", grid.width()));
    dispatch(
        Abi.Operation.ADD_SUMS,
        (long) chunk.count() * step.groups(),
        Abi.CELLS
            .create()
            .set("input.at", other)
            .set("output.at", one)
            .set("a", grid.width() / step.groups())
            .set("b", 1));
    dispatch(
        Abi.Operation.GROUP_NORM,
        values(grid),
        job(grid, step.output())
            .set("firstRow", step.groups())
            .set("a", vector(step.norm().weight()))
            .set("b", vector(step.norm().bias()))
            .set("c", one)
            .setFloat("x", step.norm().epsilon()));
  }

  private void inBands(Buffer grid, BiConsumer<Integer, Integer> band) {
    int rows = chunk.count() * grid.rows();
    for (int first = 0; first < rows; first += BAND)
      band.accept(first, Math.min(BAND, rows - first));
  }

  private Struct.Value job(Buffer in, Buffer out) {
    return Abi.CELLS
        .create()
        .set("input", rows(in).value())
        .set("output", rows(out).value())
        .set("inLeading", in.leading())
        .set("inLines", in.lines())
        .set("inColumns", in.columns())
        .set("outLeading", out.leading())
        .set("outLines", out.lines())
        .set("outColumns", out.columns());
  }

  private void dispatch(Abi.Operation operation, long threads, Struct.Value job) {
    int groups = (int) Math.ceilDiv(threads, THREADS);
    commands.add(new Command.Barrier(operation.name().toLowerCase(Locale.ROOT)));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("cells", List.of(operation.code(), GROUPS_ACROSS)),
            parts.slabs().getFirst(),
            job.set("count", threads),
            Math.min(groups, GROUPS_ACROSS),
            Math.ceilDiv(groups, GROUPS_ACROSS),
            1,
            threads));
  }

  private long values(Buffer grid) {
    return chunk.count() * grid.size();
  }

  private Rows rows(Buffer buffer) {
    return parts.layout().rows(buffer, chunk);
  }

  private long vector(@Nullable Tensor vector) {
    return parts.vectors().offset(vector);
  }
}
