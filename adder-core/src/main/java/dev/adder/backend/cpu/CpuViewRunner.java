package dev.adder.backend.cpu;

import dev.adder.Settings;
import dev.adder.backend.Deadline;
import dev.adder.backend.ViewPlan;
import dev.adder.backend.ViewRunner;
import dev.adder.program.ViewProgram;
import dev.adder.program.ViewStep;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;

/** Runs a program over views in FP32, each step on the whole team. */
final class CpuViewRunner extends ViewRunner {
  private final Kernels kernels;
  private final Team team;
  private final Allocations memory;
  private final Deadline deadline;
  private final long arena;
  private final ViewProducts products;
  private final ViewAttention attention;
  private final ViewCells cells;

  CpuViewRunner(
      ViewProgram program,
      int views,
      Kernels kernels,
      Team team,
      Allocations memory,
      Settings settings) {
    super(program, plan(program, views, team.size()));
    this.kernels = kernels;
    this.team = team;
    this.memory = memory;
    deadline = new Deadline(settings.timeout());
    arena = memory.large(plan.bytes());
    // Memory is taken now, since the team may only look addresses up.
    program.vectors().forEach(memory::vector);
    products = new ViewProducts(program, kernels, team, memory);
    attention = new ViewAttention(program, plan, kernels, team, memory);
    cells = new ViewCells(kernels, team, memory);
  }

  static long bytes(ViewProgram program, int views, int threads) {
    ViewPlan plan = plan(program, views, threads);
    return plan.bytes()
        + ViewProducts.bytes(program, threads)
        + ViewAttention.bytes(plan)
        + program.vectors().stream().mapToLong(Tensor::bytes).sum();
  }

  private static ViewPlan plan(ViewProgram program, int views, int threads) {
    return new ViewPlan(program, views, 1, Math.ceilDiv(threads, 4), _ -> Float.BYTES);
  }

  @Override
  public String description() {
    return CpuRunner.describe(kernels, team);
  }

  @Override
  protected long arena() {
    return arena;
  }

  @Override
  protected void write(long to, MemorySegment from) {
    Allocations.ALL.asSlice(to).copyFrom(from);
  }

  @Override
  protected void read(MemorySegment to, long from) {
    to.copyFrom(Allocations.ALL.asSlice(from, to.byteSize()));
  }

  @Override
  protected void execute(ViewStep step, Chunk chunk) {
    deadline.start();
    switch (step) {
      case ViewStep.Project it -> products.project(it, chunk);
      case ViewStep.PrepareHeads it -> attention.prepare(it, chunk);
      case ViewStep.Attend it -> attention.attend(it, chunk);
      case ViewStep.Normalise it -> cells.normalise(it, chunk);
      case ViewStep.NormaliseGroups it -> cells.normaliseGroups(it, chunk);
      case ViewStep.Lead it -> cells.lead(it, chunk);
      case ViewStep.Spread it -> cells.spread(it, chunk);
      case ViewStep.Resize it -> cells.resize(it, chunk);
    }
    if (deadline.hasPassed()) throw deadline.missed();
  }

  @Override
  public void close() {
    team.close();
    memory.close();
  }
}
