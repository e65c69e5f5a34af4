package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import dev.adder.backend.DeviceChoices;
import dev.adder.program.Rotary;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Launches the persistent kernel for up to some number of rows. */
final class Megakernel {
  private static final int EPOCH = Abi.LAUNCH.offset("epoch");
  private static final int FIRST_PHASE = Abi.LAUNCH.offset("first_phase");
  private static final int END_PHASE = Abi.LAUNCH.offset("end_phase");
  private static final int LIVE_ROWS = Abi.LAUNCH.offset("live_rows");
  private static final int FIRST_BATCH_ROW = Abi.LAUNCH.offset("first_batch_row");
  private static final int PAGES = Abi.ROW.offset("pages");
  private static final int TOKEN = Abi.ROW.offset("token");
  private static final int POSITION = Abi.ROW.offset("position");
  private static final int TIME = Abi.ROW.offset("time");
  private static final int FIRST_ROW = Abi.ROW.offset("first_row");
  private static final int OUTPUT = Abi.ROW.offset("output");
  private static final int ADAPTER = Abi.ROW.offset("adapter");
  private static final int CHOICE = Abi.ROW.offset("choice");
  private static final int STATE_BEFORE = Abi.ROW.offset("state_before");
  private static final int STATE_AFTER = Abi.ROW.offset("state_after");
  private static final List<String> MARKS =
      List.of(": waiting for input", ": preparing input", ": products", ": writing output");

  private final CudaRunner.Parts parts;
  private final DecodePlan plan;
  private final Gpu.Kernel kernel;
  private final long exchange;
  private final long tally;
  private final long timeline;

  private final MemorySegment launch;
  private int epoch;
  private long unprofiledSteps;

  /** Starts to compile, and returns what waits for the kernel. */
  static Supplier<Megakernel> compile(CudaRunner.Parts parts, DecodeShape shape) {
    var plan = new DecodePlan(parts.layout(), shape, parts.transfers());
    long module = parts.gpu().module(plan.source());
    return () -> new Megakernel(parts, plan, module);
  }

  private Megakernel(CudaRunner.Parts parts, DecodePlan plan, long module) {
    this.parts = parts;
    this.plan = plan;
    Gpu gpu = parts.gpu();
    DecodeShape shape = plan.shape();
    kernel = gpu.kernel(module, "decode_step", shape.sharedBytes());
    MemorySegment words = MemorySegment.ofArray(plan.words());
    long phases = gpu.allocate(words.byteSize());
    gpu.upload(phases, words);
    exchange = gpu.allocate(plan.exchangeBytes());
    tally = gpu.allocate(4L * (1 + shape.rows() * shape.grid()));
    timeline = gpu.allocate(4L * MARKS.size() * plan.phaseCount() * shape.grid());
    launch =
        Arena.ofAuto()
            .allocate(rowAt(shape.rows()), 8)
            .copyFrom(
                Abi.LAUNCH
                    .create()
                    .set("arena", parts.arena())
                    .set("phases", phases)
                    .set("exchange", exchange)
                    .set("logits", parts.logits())
                    .set("transfers", parts.transfers().base())
                    .set("host", parts.watchdog().signals().address())
                    .set("stamps", timeline)
                    .set("tally", tally)
                    .bytes());
  }

  private static long rowAt(int place) {
    return Abi.LAUNCH.bytes() + (long) Abi.ROW.bytes() * place;
  }

  int rows() {
    return plan.shape().rows();
  }

  /** Queues a step for some rows of a batch. Spare places compute a row that is thrown away. */
  void run(Batch batch, int from, int to) {
    boolean hasOutput = false;
    for (int place = 0; place < rows(); place++) {
      int row = Math.min(from + place, to - 1);
      int output = from + place < to ? batch.outputOf(row) : -1;
      hasOutput |= output >= 0;
      writeRow(
          batch, row, place, batch.sequenceStart(row, from) - from, output, from + place >= to);
      writeStates(batch, from, place, to);
    }
    launch.set(JAVA_INT, LIVE_ROWS, to - from);
    launch.set(JAVA_INT, FIRST_BATCH_ROW, from);
    // The head and the choice share memory within a launch.
    int head = plan.bodyPhases();
    int first = 0;
    for (; plan.shape().tuning().stepwise() && first < head; first++) launch(first, first + 1);
    launch(first, hasOutput ? plan.phaseCount() : head);
    epoch++;
    unprofiledSteps++;
  }

  private void launch(int firstPhase, int endPhase) {
    launch.set(JAVA_INT, EPOCH, epoch);
    launch.set(JAVA_INT, FIRST_PHASE, firstPhase);
    launch.set(JAVA_INT, END_PHASE, endPhase);
    parts.gpu().launchCooperative(kernel, plan.shape().grid(), plan.shape().threads(), launch);
  }

  private void writeRow(
      Batch batch, int row, int place, int firstPlace, int output, boolean spare) {
    long at = rowAt(place);
    Choice choice = output < 0 ? null : Picks.simpleChoice(batch.draw(output));
    // A spare row is a sequence of its own, at the start of a page that nothing else reads.
    launch.set(
        JAVA_LONG, at + PAGES, spare ? parts.pages().spareTable() : parts.pages().table(row));
    launch.set(JAVA_INT, at + TOKEN, batch.token(row));
    launch.set(JAVA_INT, at + POSITION, spare ? 0 : batch.position(row));
    launch.set(JAVA_INT, at + TIME, batch.coordinate(row, Rotary.TIME));
    launch.set(JAVA_INT, at + FIRST_ROW, spare ? place : firstPlace);
    launch.set(JAVA_INT, at + OUTPUT, output);
    launch.set(JAVA_INT, at + ADAPTER, spare ? 0 : batch.adapter(row));
    DeviceChoices.write(choice, batch.position(row), launch, at + CHOICE);
  }

  // Between launches, a sequence's state waits where its last row will leave it.
  private void writeStates(Batch batch, int from, int place, int to) {
    int row = from + place;
    int before = Batch.NO_STATE;
    int after = Batch.NO_STATE;
    if (row < to) {
      if (batch.sequenceStart(row, Math.max(0, row - 1)) == row) before = batch.stateBefore(row);
      else if (place == 0) before = resting(batch, row - 1);
      after = row == to - 1 ? resting(batch, row) : batch.stateAfter(row);
    }
    long at = rowAt(place);
    launch.set(JAVA_LONG, at + STATE_BEFORE, parts.pages().state(before));
    launch.set(JAVA_LONG, at + STATE_AFTER, parts.pages().state(after));
  }

  private static int resting(Batch batch, int row) {
    return batch.stateAfter(
        batch.stateAfter(row) == Batch.NO_STATE ? batch.sequenceEnd(row) - 1 : row);
  }

  /** Starts the exchange afresh, after a step that did not end as it should. */
  void reset() {
    parts.gpu().zero(exchange, plan.exchangeBytes());
    parts.gpu().zero(tally, 4);
    epoch = 0;
  }

  /**
   * Returns the nanoseconds by the kind of work, along the critical path of the last step, which
   * stands for all: a point counts as reached when the last block reaches it. It is empty unless
   * the kernel is profiled.
   */
  Map<String, Long> takeProfile() {
    var profile = new LinkedHashMap<String, Long>();
    if (!plan.shape().tuning().profiled() || unprofiledSteps == 0) return profile;
    int grid = plan.shape().grid();
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment all = arena.allocate(JAVA_INT, (long) MARKS.size() * plan.phaseCount() * grid);
      parts.gpu().download(all, timeline);
      int[] stamps = all.toArray(JAVA_INT);
      int reached = Arrays.stream(stamps).filter(stamp -> stamp != 0).findFirst().orElse(0);
      for (int point = 0; point < stamps.length / grid; point++) {
        int before = reached;
        int nanos =
            Arrays.stream(stamps, point * grid, (point + 1) * grid)
                .filter(stamp -> stamp != 0)
                .map(stamp -> stamp - before)
                .reduce(0, Math::max);
        if (nanos > 0)
          profile.merge(
              plan.labels().get(point / MARKS.size()) + MARKS.get(point % MARKS.size()),
              nanos * unprofiledSteps,
              Long::sum);
        reached += nanos;
      }
    }
    unprofiledSteps = 0;
    return profile;
  }
}
