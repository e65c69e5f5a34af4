package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Deadline;
import dev.adder.backend.EmbeddingRows;
import dev.adder.backend.InputWatcher;
import dev.adder.backend.Runner;
import dev.adder.program.Buffer;
import dev.adder.program.GridStep;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Runs a program's steps in order on a team of threads. */
final class CpuRunner implements Runner {
  /** What the phases share. */
  record Parts(
      Kernels kernels,
      Team team,
      Allocations memory,
      PanelStore weights,
      @Nullable InputWatcher watcher,
      Workspace workspace,
      Positions positions,
      @Nullable ExpertSpace experts,
      Deadline deadline) {}

  private final Program program;
  private final Capacity capacity;
  private final Parts parts;
  private final Phase[] phases;
  private final List<Buffer> inputs;
  private final List<Buffer> results;
  private final @Nullable GridPhases grids;
  private final long[] nanos;
  private final KeptRows kept;
  private final boolean readsWholeTexts;
  private final IntConsumer job = this::runSteps;
  private final Consumer<MemoryPlan.Chunk> eachChunk = this::run;
  private final Runnable startClock;
  private Batch batch;

  CpuRunner(Program program, Capacity capacity, Parts parts) {
    this.program = program;
    this.capacity = capacity;
    this.parts = parts;
    batch = new Batch(capacity);
    startClock = parts.deadline::start;
    grids = program.hasGrids() ? new GridPhases(program, parts) : null;
    results = program.outputRows();
    kept = new KeptRows(program, capacity, parts.workspace);
    phases = program.steps().stream().map(this::bind).toArray(Phase[]::new);
    nanos = new long[phases.length];
    inputs = program.inputRows();
    readsWholeTexts = grids == null && !program.isCausal();
  }

  private Phase bind(Step step) {
    Team team = parts.team;
    return switch (step) {
      case GridStep it -> requireNonNull(grids).bind(it);
      case Step.Linear linear when grids != null -> grids.project(linear);
      case Step.Linear linear ->
          parts.watcher == null
              ? new LinearPhase(linear, parts)
              : new WatchedPhase(linear, parts, parts.watcher);
      case Step.HeadLinear it -> new HeadLinearPhase(it, parts);
      case Step.Shrink it -> new AdapterPhases(parts, kept).shrink(it);
      case Step.Expand it -> new AdapterPhases(parts, kept).expand(it);
      case Step.Experts experts -> new ExpertsPhase(experts, capacity.rows(), parts);
      case Step.Attention attention -> new AttentionPhase(attention, program, parts);
      case Step.CrossAttention across -> new CrossAttentionPhase(across, program, parts);
      case Step.Elementwise elementwise -> new ElementwisePhase(elementwise, parts);
      case Step.Inject it -> new PicturePhases(parts).inject(it);
      case Step.Clamp it -> new PicturePhases(parts).clamp(it);
      case Step.Convolve convolve -> new ConvolvePhase(convolve, program, parts);
      case Step.Delta delta -> new DeltaPhase(delta, program, parts);
      case Step.Embed embed -> {
        List<EmbeddingRows> tables =
            IntStream.range(0, team.size())
                .mapToObj(
                    _ ->
                        new EmbeddingRows(
                            embed,
                            parts.kernels instanceof ExactKernels,
                            program.readout().isEmpty()))
                .toList();
        BoundRows out = BoundRows.of(embed.output(), parts.workspace);
        yield (thread, batch, rows) -> {
          for (int row = thread; row < rows; row += team.size()) {
            float[] values = tables.get(thread).get(batch.token(row), batch.position(row));
            Allocations.write(values, out.at(row, 0));
          }
        };
      }
      case Step.Normalise normalise -> {
        BoundNorm norm =
            requireNonNull(BoundNorm.of(normalise.norm(), parts.kernels, parts.memory));
        Buffer input = normalise.input();
        long bytes = Workspace.rowBytes(input);
        yield (thread, _, rows) -> {
          long in = parts.workspace.address(input);
          long out = parts.workspace.address(normalise.output());
          int count = rows * input.rows();
          for (int row = team.shareStart(thread, count);
              row < team.shareStart(thread + 1, count);
              row++) norm.apply(in + row * bytes, out + row * bytes);
        };
      }
    };
  }

  @Override
  public String description() {
    int threads = parts.team.size();
    return "cpu " + parts.kernels.name() + ", " + threads + (threads == 1 ? " thread" : " threads");
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public void run(Batch next) {
    batch = next;
    parts.positions.prepare(next);
    kept.choose(next);
    next.forEachChunk(parts.workspace.plan(), eachChunk);
  }

  private void run(MemoryPlan.Chunk chunk) {
    parts.workspace.enter(chunk);
    for (int i = 0; chunk.takesInputs() && i < inputs.size(); i++)
      transfer(inputs.get(i), batch.inputs().get(i), true);
    parts.team.run(job, startClock);
    for (int i = 0; chunk.givesOutputs() && i < results.size(); i++)
      transfer(results.get(i), batch.results().get(i), false);
  }

  private void transfer(Buffer buffer, MemorySegment outside, boolean inward) {
    MemoryPlan.Chunk chunk = parts.workspace.chunk();
    long bytes = buffer.rows() > 1 ? 4 * buffer.size() : 4L * buffer.width();
    int rows = chunk.rowsOf(batch.rows());
    boolean isWhole = inward || kept.spares(buffer);
    for (int row = 0; row < (isWhole ? rows : kept.count(rows)); row++) {
      MemorySegment theirs =
          buffer
              .slice(outside, chunk.first() + (isWhole ? row : kept.row(row)), 1)
              .asSlice(0, bytes);
      MemorySegment ours =
          Allocations.ALL.asSlice(
              parts.workspace.address(buffer) + row * (buffer.rows() * Workspace.rowBytes(buffer)),
              bytes);
      (inward ? ours : theirs).copyFrom(inward ? theirs : ours);
    }
  }

  private void runSteps(int thread) {
    MemoryPlan.Chunk chunk = parts.workspace.chunk();
    int rows = chunk.rowsOf(batch.rows());
    long start = System.nanoTime();
    for (int i = chunk.from(); i < chunk.to() && rows > 0; i++) {
      phases[i].run(thread, batch, rows);
      parts.team.barrier();
      if (kept.countAfter(i, rows) < rows) {
        rows = kept.count(rows);
        if (thread == 0) kept.gather();
        parts.team.barrier();
      }
      if (thread == 0) {
        long now = System.nanoTime();
        nanos[i] += now - start;
        start = now;
        parts.deadline.check(batch);
        // What is read both ways cannot come in chunks, so each step gets the whole time.
        if (readsWholeTexts || batch.hasPictures()) parts.deadline.start();
      }
    }
  }

  @Override
  public void logits(int output, float[] into) {
    Buffer logits = program.outputs().getFirst().buffer();
    long row =
        parts.workspace.address(logits)
            + Objects.checkIndex(output, capacity.outputs()) * Workspace.rowBytes(logits);
    MemorySegment.copy(Allocations.ALL, JAVA_FLOAT, row, into, 0, logits.width());
  }

  @Override
  public long pageBytes() {
    return parts.positions.pages().layout().pageBytes();
  }

  @Override
  public long windowBytes() {
    return parts.positions.pages().layout().windowBytes();
  }

  @Override
  public void dropWindowPart(int page) {
    parts.positions.pages().windowParts().drop(page);
  }

  @Override
  public int backedWindowParts() {
    return parts.positions.pages().windowParts().made();
  }

  @Override
  public String pageLayout() {
    String kernels = parts.kernels.name();
    return (kernels.equals("avx512bf16") ? "cpu 2 " : "cpu 1 ") + kernels;
  }

  @Override
  public void readPage(int page, MemorySegment into) {
    parts.positions.pages().read(page, into);
  }

  @Override
  public void writePage(int page, MemorySegment from) {
    parts.positions.pages().write(page, from);
  }

  @Override
  public void readState(int state, MemorySegment into) {
    into.copyFrom(parts.positions.stateBytes(state));
  }

  @Override
  public void writeState(int state, MemorySegment from) {
    parts.positions.stateBytes(state).copyFrom(from);
  }

  @Override
  public int backedPages() {
    return parts.positions.pages().backed();
  }

  @Override
  public long cacheBytes() {
    return parts.positions.pages().takenBytes();
  }

  @Override
  public Map<String, Long> takeProfile() {
    var profile = new LinkedHashMap<String, Long>();
    for (int i = 0; i < nanos.length; i++)
      profile.merge(program.steps().get(i).label(), nanos[i], Long::sum);
    Arrays.fill(nanos, 0);
    return profile;
  }

  @Override
  public double takeHitRate() {
    return parts.experts == null ? 1 : parts.experts.cache().takeHitRate();
  }

  @Override
  public void close() {
    parts.team.close();
    parts.memory.close();
  }
}
