package dev.adder.backend;

import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.program.Grid;
import dev.adder.program.ViewProgram;
import dev.adder.program.ViewStep;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * A {@link ViewProgram} loaded on a device for a number of views. One thread calls it at a time.
 */
public abstract class ViewRunner implements AutoCloseable {
  /**
   * The views that a step is to run on, and the addresses of its two grids for the first of them.
   */
  public record Chunk(int first, int count, long input, long output) {}

  protected final ViewPlan plan;
  private final ViewProgram program;

  protected ViewRunner(ViewProgram program, ViewPlan plan) {
    this.program = program;
    this.plan = plan;
  }

  /** Names the back end and its kernels. */
  public abstract String description();

  /** Returns the address of the plan's memory. */
  protected abstract long arena();

  protected abstract void write(long to, MemorySegment from);

  protected abstract void read(MemorySegment to, long from);

  /** Does a step, or at least queues it. */
  protected abstract void execute(ViewStep step, Chunk chunk);

  /** Waits for the steps that are queued. */
  protected void await() {}

  /** Takes and gives grids of all views as FP32, outside the heap. An interrupt ends it. */
  public final void run(MemorySegment input, List<MemorySegment> outputs, Listener listener) {
    long done = 0;
    for (int index = 0; index < plan.passes().size(); index++) {
      ViewPlan.Pass pass = plan.passes().get(index);
      for (int first = 0; first < plan.views(); first += pass.chunk()) {
        int count = Math.min(pass.chunk(), plan.views() - first);
        if (index == 0)
          write(address(program.input(), pass, first), program.input().slice(input, first, count));
        listener.working("reconstructing", done, (long) plan.passes().size() * plan.views());
        for (ViewStep step : pass.steps()) {
          if (Thread.currentThread().isInterrupted())
            throw Status.CANCELLED.error("The reconstruction was stopped.");
          execute(
              step,
              new Chunk(
                  first,
                  count,
                  address(step.input(), pass, first),
                  address(step.output(), pass, first)));
        }
        await();
        for (int i = 0; index + 1 == plan.passes().size() && i < outputs.size(); i++)
          read(
              program.outputs().get(i).slice(outputs.get(i), first, count),
              address(program.outputs().get(i), pass, first));
        done += count;
      }
    }
    listener.working("reconstructing", done, done);
  }

  private long address(Grid grid, ViewPlan.Pass pass, int first) {
    return arena() + plan.offset(grid, pass, first);
  }

  @Override
  public abstract void close();
}
