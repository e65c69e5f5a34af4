package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.backend.Deadline;
import dev.adder.backend.Draw;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.program.Buffer;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;

/** Runs each batch from a recording, which is made when a batch of its shape first comes. */
final class VulkanRunner implements Runner {
  private static final int KEPT_RECORDINGS = 32;
  // Well under the two seconds after which Windows resets a GPU.
  private static final long PART_NANOS = 250_000_000;
  private static final long READ_AHEAD_BYTES = 4 << 20;

  private final Gpu gpu;
  private final Capacity capacity;
  private final Parts parts;
  private final Recorder recorder;
  private final Submitter submitter;
  private final Deadline deadline;
  private final Cache cache;
  private final States states;
  private final Description description;
  private final HostRows hostRows;
  private final Lowering lowering;
  private final MemorySegment tokens;
  private final List<Buffer> results;
  private final LinkedHashMap<Description.Shape, Recorder.Recording> recordings =
      new LinkedHashMap<>(16, 0.75f, true);
  private final Map<String, Long> profile = new LinkedHashMap<>();

  private int outputs;
  // The outputs whose logits are in the staging buffer.
  private int firstStaged;
  private int stagedOutputs;

  VulkanRunner(Gpu gpu, Program program, Sizing sizing, Capacity capacity, MemoryBudget budget) {
    this.gpu = gpu;
    this.capacity = capacity;
    deadline = new Deadline(budget.settings().timeout());
    parts =
        new Parts(
            program,
            program.cacheType(),
            gpu.card.traits(),
            sizing.weights,
            sizing.vectors,
            new ArenaLayout(program, capacity),
            sizing.weights.slabs().stream().map(gpu::allocate).toList(),
            gpu.allocate(sizing.arenaBytes(capacity)),
            gpu.map(sizing.stagingBytes(capacity)));
    Gpu.Storage vectors = gpu.allocate(sizing.vectors.bytes());
    var pipelines = new Pipelines(gpu, parts.arena(), vectors);
    recorder = new Recorder(gpu, pipelines);
    submitter = new Submitter(gpu, recorder, Submitter.grace(budget.settings()));
    if (Instance.validates())
      submitter.runOnce(List.of(new Command.Poison(parts.arena()), new Command.Barrier("poison")));
    cache = new Cache(program, capacity, budget, gpu, pipelines, submitter, this::forgetRecordings);
    Gpu.Mapped chosen = gpu.map(4L * capacity.outputs());
    tokens = chosen.bytes();
    results = program.outputRows();
    long hostRowsAt = sizing.hostRowsAt(capacity);
    description =
        new Description(
            program, parts.traits(), cache, parts.staging().bytes().asSlice(0, hostRowsAt));
    hostRows =
        new HostRows(program, sizing.stagedRows(capacity), parts.staging().bytes(), hostRowsAt);
    states = new States(parts, gpu, capacity.states());
    lowering = new Lowering(parts, cache, states, chosen.storage(), hostRows);
    new Upload(parts, submitter).run(vectors);
  }

  @Override
  public String description() {
    return "vulkan " + gpu.card.name();
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  public double slowestRate() {
    return parts.traits().slowestRate();
  }

  @Override
  public boolean worksInTiles() {
    return true;
  }

  @Override
  public void run(Batch batch) {
    batch.forEachChunk(
        parts.layout().plan(), chunk -> Shutdown.waitsUntilDone(() -> run(batch, chunk)));
  }

  private void run(Batch batch, MemoryPlan.Chunk chunk) {
    submitter.requireReady();
    if (chunk.takesInputs()) hostRows.write(batch, chunk);
    if (parts.program().hasGrids()) submit(batch, chunk);
    else submit(batch);
    for (int i = 0; chunk.givesOutputs() && batch.wantsResults() && i < results.size(); i++)
      download(results.get(i), chunk, chunk.rowsOf(batch.rows()), batch.results().get(i));
  }

  // A chunk of views is long, and runs once, so its recording is not kept.
  private void submit(Batch batch, MemoryPlan.Chunk chunk) {
    Recorder.Recording recording =
        recorder.record(lowering.commands(chunk), (long) (PART_NANOS * slowestRate()));
    try {
      run(recording, batch);
    } finally {
      recorder.free(recording);
    }
  }

  private void run(Recorder.Recording recording, Batch batch) {
    deadline.start();
    submitter.run(recording, () -> deadline.check(batch));
    recorder.addTimes(recording, profile);
  }

  private void submit(Batch batch) {
    int highest = 0;
    for (int row = 0; row < batch.rows(); row++)
      highest = Math.max(highest, batch.pages(row)[batch.position(row) / Batch.PAGE]);
    cache.back(highest);
    outputs = 0;
    stagedOutputs = 0;
    tokens.fill((byte) -1);

    // Kernels are compiled as they are first recorded, before the clock starts.
    run(recording(description.write(batch)), batch);
    outputs = batch.outputs();
  }

  @Override
  public void warmUp() {
    Shutdown.waitsUntilDone(
        () ->
            IntStream.of(1, 2, 4, 9, 17, 33, 49, 65, 97)
                .filter(rows -> rows <= capacity.rows())
                .forEach(this::compileFor));
  }

  // Recording a batch compiles its kernels, and runs nothing.
  private void compileFor(int count) {
    cache.back(0);
    stagedOutputs = 0;
    var batch = new Batch(capacity);
    int[] pages =
        new int[Math.max(Math.ceilDiv(count, Batch.PAGE), parts.program().pagesAcross(Batch.PAGE))];
    boolean chooses = parts.program().givesLogits();
    for (int row = 0; row < count; row++)
      batch.add(0, row, pages, chooses && row < capacity.outputs());
    if (chooses) batch.choose(Draw.of(new Choice(0, 0, 1, 0, 0)));
    recording(description.write(batch));
  }

  @Override
  public int token(int output) {
    return tokens.getAtIndex(JAVA_INT, output);
  }

  @Override
  public void logits(int output, float[] into) {
    Shutdown.waitsUntilDone(() -> fetch(output, into));
  }

  // A token's values may be columns of a wider buffer, so rows come as many at a time as there is
  // room for.
  private void download(Buffer buffer, MemoryPlan.Chunk chunk, int rows, MemorySegment into) {
    Rows all = parts.layout().rows(buffer, chunk);
    MemorySegment staged = parts.staging().bytes();
    long pitch = (long) all.stride() * buffer.rows();
    long bytes = buffer.rows() > 1 ? pitch : 4L * buffer.width();
    int most = (int) Math.min(rows, (staged.byteSize() - bytes) / pitch + 1);
    for (int first = 0; first < rows; first += most) {
      int count = Math.min(most, rows - first);
      download(all.at() + first * pitch, (count - 1) * pitch + bytes);
      for (int row = 0; row < count; row++)
        buffer
            .slice(into, chunk.first() + first + row, 1)
            .copyFrom(staged.asSlice(row * pitch, bytes));
    }
  }

  private void download(long at, long bytes) {
    submitter.runOnce(
        List.of(
            new Command.Barrier("output"),
            new Command.Copy(parts.arena(), at, parts.staging().storage(), 0, bytes)));
  }

  private void fetch(int output, float[] into) {
    Rows logits = parts.layout().rows(parts.program().outputs().getFirst().buffer());
    if (Objects.checkIndex(output, outputs) < firstStaged
        || output >= firstStaged + stagedOutputs) {
      int count =
          Math.clamp(
              Math.min(READ_AHEAD_BYTES, parts.staging().bytes().byteSize()) / logits.stride(),
              1,
              outputs - output);
      download(logits.at() + (long) output * logits.stride(), (long) count * logits.stride());
      firstStaged = output;
      stagedOutputs = count;
    }
    MemorySegment.copy(
        parts.staging().bytes(),
        JAVA_FLOAT,
        (long) (output - firstStaged) * logits.stride(),
        into,
        0,
        logits.width());
  }

  @Override
  public long pageBytes() {
    return cache.layout().pageBytes();
  }

  @Override
  public long windowBytes() {
    return cache.layout().windowBytes();
  }

  @Override
  public void dropWindowPart(int page) {
    cache.dropWindowPart(page);
  }

  @Override
  public int backedWindowParts() {
    return cache.backedWindowParts();
  }

  @Override
  public String pageLayout() {
    return "vulkan 1";
  }

  @Override
  public void readPage(int page, MemorySegment into) {
    Shutdown.waitsUntilDone(
        () -> {
          stagedOutputs = 0;
          cache.copy(page, into, parts.staging().storage(), true);
          into.copyFrom(parts.staging().bytes().asSlice(0, into.byteSize()));
        });
  }

  @Override
  public void writePage(int page, MemorySegment from) {
    Shutdown.waitsUntilDone(
        () -> {
          stagedOutputs = 0;
          parts.staging().bytes().copyFrom(from);
          cache.copy(page, from, parts.staging().storage(), false);
        });
  }

  @Override
  public void readState(int state, MemorySegment into) {
    Shutdown.waitsUntilDone(
        () -> {
          stagedOutputs = 0;
          submitter.runOnce(states.copy(state, true));
          into.copyFrom(parts.staging().bytes().asSlice(0, parts.program().stateBytes()));
        });
  }

  @Override
  public void writeState(int state, MemorySegment from) {
    Shutdown.waitsUntilDone(
        () -> {
          stagedOutputs = 0;
          parts.staging().bytes().copyFrom(from.asSlice(0, parts.program().stateBytes()));
          submitter.runOnce(states.copy(state, false));
        });
  }

  @Override
  public int backedPages() {
    return cache.backedPages();
  }

  @Override
  public double measureBandwidth() {
    return Shutdown.waitsFor(() -> Bandwidth.of(parts.slabs(), recorder, submitter, deadline));
  }

  @Override
  public Map<String, Long> takeProfile() {
    var taken = new LinkedHashMap<>(profile);
    profile.clear();
    return taken;
  }

  @Override
  public void close() {
    Shutdown.close(gpu);
  }

  /** Returns the recordings that are kept, the latest last. */
  List<Recorder.Recording> recordings() {
    return List.copyOf(recordings.values());
  }

  private void forgetRecordings() {
    recordings.values().forEach(recorder::free);
    recordings.clear();
  }

  private Recorder.Recording recording(Description.Shape shape) {
    Recorder.Recording known = recordings.get(shape);
    if (known != null) return known;
    if (recordings.size() == KEPT_RECORDINGS) recorder.free(recordings.pollFirstEntry().getValue());
    Recorder.Recording made =
        recorder.record(
            lowering.commands(shape),
            shape.rows() <= Products.FEW ? Long.MAX_VALUE : (long) (PART_NANOS * slowestRate()));
    recordings.put(shape, made);
    return made;
  }
}
