package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Drawn;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.RowStore;
import dev.adder.backend.Runner;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Sends a few rows to the megakernel, and many to the tensor cores. */
final class CudaRunner implements Runner {
  private static final int ROWS = 4096;
  // An encoder's matrices are small, and it takes more rows to fill a card.
  private static final int ROWS_TO_ENCODE = 8192;
  private static final int FEWEST_ROWS = 128;
  private static final int FEWEST_OUTPUTS = 64;
  private static final int MOST_OUTPUTS = 512;
  // How many positions each answer must have room for, if more are to run together.
  private static final int POSITIONS_AN_OUTPUT = 512;
  private static final int WIDEST_LAUNCH = 4;

  private static final long RESERVE_BYTES = 1L << 30;
  // Kernels' code and stacks, cuBLASLt's own needs, and the rounding of each allocation.
  static final long UNPLANNED_BYTES = 256 << 20;

  /** What the two ways of running share. */
  record Parts(
      Gpu gpu,
      Layout layout,
      long arena,
      long logits,
      Pages pages,
      Transfers transfers,
      Watchdog watchdog,
      Picks picks) {}

  private final boolean exact;
  private final boolean causal;
  private final Capacity capacity;
  private final Parts parts;
  private final @Nullable Megakernel single;
  private final Optional<DecodeShape> severalShape;
  private final @Nullable Stepper stepper;

  private final Gpu.Kernel readAll;
  private final MemorySegment logitsRow;
  private @Nullable MemorySegment allLogits;
  private int sharedOutputs;
  private @Nullable Megakernel several;

  CudaRunner(Gpu gpu, Program program, Settings settings, Tuning tuning) {
    var layout = new Layout(program);
    exact = settings.exact() && !program.hasGrids();
    Optional<DecodeShape> shape = DecodeShape.of(layout, gpu.card(), tuning, 1).filter(_ -> !exact);
    severalShape =
        DecodeShape.of(layout, gpu.card(), tuning, WIDEST_LAUNCH)
            .or(() -> DecodeShape.of(layout, gpu.card(), tuning, 2));
    StepPlan plan =
        exact || !program.isCausal() || StepPlan.suits(layout)
            ? new StepPlan(layout, exact, tuning)
            : null;
    if (shape.isEmpty() && plan == null)
      throw Status.UNSUPPORTED.error(
          "The model's layers are too wide for the shared memory of the %s. Use --device cpu.",
          gpu.card().name());
    causal = program.isCausal();
    gpu.bind();
    MemoryBudget budget = budget(gpu, settings);
    int outputs = outputs(layout, settings, budget);
    int fewest = Capacity.rowsFor(program, outputs, FEWEST_ROWS);
    long fixed = footprint(layout, null, 0, outputs, settings).fixedBytes();
    int rows =
        plan == null || exact || program.hasGrids()
            ? fewest
            : Math.clamp(
                (long) settings.context().orElse(program.maxPositions())
                    * settings.parallel().orElse(program.isCausal() ? 1 : outputs),
                fewest,
                Math.max(fewest, causal ? Capacity.mostRows(program, ROWS) : ROWS_TO_ENCODE));
    while (plan != null
        && rows >= 2 * fewest
        && (plan.bytes(rows) + rows / Batch.PAGE * layout.pages().windowBytes()
                > (budget.room() - fixed) / 5
            || footprint(layout, plan, rows, outputs, settings).bytes(settings.context().orElse(0))
                > budget.room())) rows /= 2;
    capacity = budget.fit(program, footprint(layout, plan, rows, outputs, settings), rows, outputs);
    long logits = gpu.allocate(logitsBytes(program, outputs));
    var watchdog = new Watchdog(gpu, settings, outputs);
    long loader = gpu.module(Upload.source(layout));
    parts =
        new Parts(
            gpu,
            layout,
            gpu.allocate(layout.bytes()),
            logits,
            new Pages(gpu, budget, capacity, layout),
            new Transfers(
                gpu,
                program,
                shape.isEmpty() ? 0 : plan == null ? rows : WIDEST_LAUNCH,
                outputs,
                loader),
            watchdog,
            new Picks(gpu, logits, program.vocabulary(), outputs, watchdog));
    logitsRow = gpu.allocateHost(logitsBytes(program, 1));

    readAll = gpu.kernel(loader, "read_all", 0);
    Optional<Supplier<Megakernel>> narrow = shape.map(it -> Megakernel.compile(parts, it));
    boolean drafts = settings.draft().filter(name -> !name.equals(Settings.DRAFT_NONE)).isPresent();
    Optional<Supplier<Megakernel>> wide =
        severalShape
            .filter(_ -> drafts && shape.isPresent())
            .map(it -> Megakernel.compile(parts, it));
    boolean evenScales = new Upload(gpu, loader, layout, parts.arena).all();
    stepper =
        plan == null ? null : stepper(plan, tuning, causal && evenScales && gpu.multipliesFp8());
    single = narrow.map(Supplier::get).orElse(null);
    several = wide.map(Supplier::get).orElse(null);
    gpu.awaitModules();
  }

  private Stepper stepper(StepPlan plan, Tuning tuning, boolean mayTakeFp8) {
    Program program = parts.layout.program();
    if (program.hasGrids()) return new GridSteps(parts, plan, capacity.rows(), tuning);
    if (exact) return new ExactSteps(parts, plan, capacity.rows());
    return plan.isAllFloats()
        ? new EncoderSteps(parts, plan, capacity.rows())
        : new Prefill(parts, plan, capacity.rows(), tuning, mayTakeFp8);
  }

  static MemoryBudget budget(Gpu gpu, Settings settings) {
    return new MemoryBudget("GPU memory", gpu.freeMemory(), RESERVE_BYTES, settings);
  }

  static Footprint leastFootprint(Program program, Settings settings) {
    var layout = new Layout(program);
    int outputs = Capacity.outputsFor(program, settings, FEWEST_OUTPUTS);
    return footprint(
        layout,
        new StepPlan(layout, settings.exact(), Tuning.fromProperties()),
        Capacity.rowsFor(program, outputs, FEWEST_ROWS),
        outputs,
        settings);
  }

  private static Footprint footprint(
      Layout layout, @Nullable StepPlan plan, int rows, int outputs, Settings settings) {
    return layout
        .pages()
        .footprint(
            layout.bytes()
                + MemoryBudget.leastStateBytes(layout.program(), settings)
                + logitsBytes(layout.program(), outputs)
                + layout.pages().pageBytes()
                + UNPLANNED_BYTES
                + (plan == null ? 0 : plan.bytes(rows)),
            rows);
  }

  private static long logitsBytes(Program program, int outputs) {
    return 4L * Buffer.padded(Math.max(1, program.vocabulary())) * outputs;
  }

  private static int outputs(Layout layout, Settings settings, MemoryBudget budget) {
    Program program = layout.program();
    long spare =
        budget.room() - leastFootprint(program, settings).bytes(settings.context().orElse(0));
    long each =
        layout.pages().pageBytes() * (POSITIONS_AN_OUTPUT / Batch.PAGE) + logitsBytes(program, 1);
    boolean chooses =
        settings.parallel().isEmpty() && !settings.exact() && program.stateBytes() == 0;
    return Capacity.outputsFor(
        program,
        settings,
        chooses
            ? Integer.highestOneBit(Math.clamp(spare / each, FEWEST_OUTPUTS, MOST_OUTPUTS))
            : FEWEST_OUTPUTS);
  }

  @Override
  public String description() {
    return "cuda "
        + parts.gpu.card().name()
        + (exact ? " exact" : stepper instanceof GridSteps ? ", BF16" : "");
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public double slowestRate() {
    return exact ? 10 : 500;
  }

  @Override
  public boolean worksInTiles() {
    return !exact;
  }

  @Override
  public boolean reduces() {
    return true;
  }

  @Override
  public boolean takesPictures() {
    return stepper != null;
  }

  @Override
  public void pin(MemorySegment room) {
    parts.gpu.bind();
    parts.gpu.pin(room);
  }

  @Override
  public void run(Batch batch) {
    parts.gpu.bind();
    boolean decodes =
        single != null
            && (stepper == null
                || !batch.hasPictures()
                    && batch.rows() <= severalShape.map(DecodeShape::rows).orElse(1));
    // Few runs ever need the wider kernel, so it is compiled at first use, before the clock starts.
    if (decodes && batch.rows() > 1) compileSeveral();
    parts.picks.clear();
    sharedOutputs = 0;
    parts.watchdog.start();
    if (causal) parts.pages.prepare(batch);
    if (decodes) decode(batch, requireNonNull(single));
    else requireNonNull(stepper).run(batch);
  }

  @Override
  public void warmUp() {
    compileSeveral();
    parts.gpu.bind();
    if (stepper != null) stepper.warmUp();
  }

  private void compileSeveral() {
    if (single == null || several != null || severalShape.isEmpty()) return;
    parts.gpu.bind();
    several = Megakernel.compile(parts, severalShape.get()).get();
  }

  @Override
  public long pageBytes() {
    return parts.layout.pages().pageBytes();
  }

  @Override
  public long windowBytes() {
    return parts.layout.pages().windowBytes();
  }

  @Override
  public void dropWindowPart(int page) {
    parts.pages.dropWindowPart(page);
  }

  @Override
  public int backedWindowParts() {
    return parts.pages.backedWindowParts();
  }

  @Override
  public RowStore storeRows(int count, int width, Tensor embedding) {
    return parts.layout.tiledMatrices().contains(embedding)
        ? new DeviceRowStore(parts, count, width, embedding)
        : Runner.super.storeRows(count, width, embedding);
  }

  Transfers transfers() {
    return parts.transfers;
  }

  @Override
  public String pageLayout() {
    return exact ? "cuda 1 exact" : "cuda 1";
  }

  @Override
  public void readPage(int page, MemorySegment into) {
    parts.gpu.bind();
    parts.pages.read(page, into);
  }

  @Override
  public void writePage(int page, MemorySegment from) {
    parts.gpu.bind();
    parts.pages.write(page, from);
  }

  @Override
  public void copyPage(Runner source, int from, int to) {
    parts.gpu.bind();
    parts.pages.copy(((CudaRunner) source).parts.pages, from, to);
  }

  @Override
  public void readState(int state, MemorySegment into) {
    parts.gpu.bind();
    parts.gpu.download(into, parts.pages.state(state));
  }

  @Override
  public void writeState(int state, MemorySegment from) {
    parts.gpu.bind();
    parts.gpu.upload(parts.pages.state(state), from);
  }

  @Override
  public int backedPages() {
    return parts.pages.backed();
  }

  private void decode(Batch batch, Megakernel narrow) {
    parts.transfers.upload(batch, 0, batch.rows(), parts.transfers::address);
    try {
      for (int from = 0; from < batch.rows(); ) {
        Megakernel kernel = several == null || from == batch.rows() - 1 ? narrow : several;
        int to = Math.min(batch.rows(), from + kernel.rows());
        kernel.run(batch, from, to);
        from = to;
      }
      parts.picks.launch(batch, true);
      parts.transfers.queueResults(batch, parts.transfers::address);
      parts.watchdog.await(batch);
      parts.transfers.download(batch, 0, batch.rows(), parts.transfers::address);
    } catch (AdderException e) {
      if (e.status() != Status.DEVICE_ERROR) kernels().forEach(Megakernel::reset);
      throw e;
    }
  }

  @Override
  public int token(int output) {
    return parts.watchdog.token(output);
  }

  @Override
  public Optional<Drawn> drawn(int output) {
    return parts.picks.report(output);
  }

  @Override
  public boolean shareLogits(int outputs) {
    Program program = parts.layout.program();
    parts.gpu.bind();
    if (allLogits == null)
      allLogits = parts.gpu.allocateHost(logitsBytes(program, capacity.outputs()));
    if (outputs > 0)
      parts.gpu.download(allLogits.asSlice(0, logitsBytes(program, outputs)), parts.logits);
    sharedOutputs = outputs;
    return true;
  }

  @Override
  public void logits(int output, float[] into) {
    int vocabulary = parts.layout.program().vocabulary();
    if (output < sharedOutputs) {
      MemorySegment.copy(
          requireNonNull(allLogits),
          JAVA_FLOAT,
          logitsBytes(parts.layout.program(), output),
          into,
          0,
          vocabulary);
      return;
    }
    parts.gpu.bind();
    parts.gpu.download(
        logitsRow,
        parts.logits
            + 4L * Buffer.padded(vocabulary) * Objects.checkIndex(output, capacity.outputs()));
    MemorySegment.copy(logitsRow, JAVA_FLOAT, 0, into, 0, vocabulary);
  }

  @Override
  public Map<String, Long> takeProfile() {
    parts.gpu.bind();
    var profile = new LinkedHashMap<String, Long>();
    for (Megakernel kernel : kernels())
      kernel.takeProfile().forEach((work, nanos) -> profile.merge(work, nanos, Long::sum));
    return profile;
  }

  @Override
  public double measureBandwidth() {
    int passes = 8;
    var nothing = new Batch(capacity);
    double best = 0;
    parts.gpu.bind();
    for (int round = 0; round < 3; round++) {
      parts.watchdog.start();
      long began = System.nanoTime();
      for (int i = 0; i < passes; i++)
        parts.gpu.launch(
            readAll,
            16 * parts.gpu.card().multiprocessors(),
            1,
            512,
            parts.arena,
            parts.layout.bytes() / 16,
            0);
      parts.watchdog.await(nothing);
      best = Math.max(best, passes * 1e9 * parts.layout.bytes() / (System.nanoTime() - began));
    }
    return best;
  }

  private List<Megakernel> kernels() {
    return Stream.of(single, several).filter(Objects::nonNull).toList();
  }

  @Override
  public void close() {
    // Freeing memory waits for running kernels.
    if (!parts.watchdog.isHung()) parts.gpu.close();
  }
}
