package dev.adder.cuda;

import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.ViewPlan;
import dev.adder.backend.ViewRunner;
import dev.adder.program.Grid;
import dev.adder.program.ViewProgram;
import dev.adder.program.ViewStep;
import java.lang.foreign.MemorySegment;
import java.util.HashSet;
import java.util.Set;

/** Runs a program over views with BF16 products; residual streams and results stay FP32. */
final class CudaViewRunner extends ViewRunner {
  private static final int MOST_VIEWS = 16;
  private static final int MOST_VIEWS_ACROSS = 64;

  private final Gpu gpu;
  private final Watchdog watchdog;
  private final Batch untilInterrupted = new Batch(new Capacity(0, 0, 0, 0));
  private final long arena;
  private final ViewCells cells;
  private final ViewProducts products;
  private final ViewAttention attention;

  CudaViewRunner(Gpu gpu, ViewProgram program, int views, Settings settings, Tuning tuning) {
    super(program, plan(program, views, floats(program)));
    this.gpu = gpu;
    gpu.bind();
    watchdog = new Watchdog(gpu, settings, 0);
    untilInterrupted.reset(() -> Thread.currentThread().isInterrupted());
    arena = gpu.allocate(plan.bytes());
    var kernels = new ViewKernels(gpu, program, floats(program), tuning);
    cells = new ViewCells(kernels, plan);
    products = new ViewProducts(kernels, cells, program, plan, tuning.cublas());
    attention = new ViewAttention(kernels, program, plan, tuning);
  }

  static long bytes(ViewProgram program, int views) {
    ViewPlan plan = plan(program, views, floats(program));
    return plan.bytes()
        + ViewKernels.bytes(program)
        + ViewProducts.bytes(program, plan)
        + ViewAttention.bytes(plan)
        + CublasLt.WORKSPACE_BYTES
        + CudaRunner.UNPLANNED_BYTES;
  }

  private static ViewPlan plan(ViewProgram program, int views, Set<Grid> floats) {
    return new ViewPlan(
        program, views, MOST_VIEWS_ACROSS, MOST_VIEWS, grid -> floats.contains(grid) ? 4 : 2);
  }

  private static Set<Grid> floats(ViewProgram program) {
    var floats = new HashSet<>(program.outputs());
    floats.add(program.input());
    for (ViewStep.Project step : program.stepsOf(ViewStep.Project.class)) {
      if (step.precise()) floats.add(step.input());
      if (step.precise() || step.blend() != null) floats.add(step.output());
    }
    program.stepsOf(ViewStep.Lead.class).forEach(step -> floats.add(step.input()));
    return floats;
  }

  @Override
  public String description() {
    return "cuda " + gpu.card().name() + ", BF16";
  }

  @Override
  protected long arena() {
    return arena;
  }

  @Override
  protected void write(long to, MemorySegment from) {
    gpu.bind();
    gpu.upload(to, from);
  }

  @Override
  protected void read(MemorySegment to, long from) {
    gpu.bind();
    gpu.download(to, from);
  }

  @Override
  protected void execute(ViewStep step, Chunk chunk) {
    gpu.bind();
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
  }

  @Override
  protected void await() {
    watchdog.start();
    watchdog.await(untilInterrupted);
  }

  @Override
  public void close() {
    if (!watchdog.isHung()) gpu.close();
  }
}
