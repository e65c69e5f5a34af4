package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Adjustments;
import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import dev.adder.backend.DeviceChoices;
import dev.adder.backend.Draw;
import dev.adder.backend.Drawn;
import java.lang.foreign.MemorySegment;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Launches pick.cu, which reads its jobs from the host's memory and reports there. */
final class Picks {
  private static final int THREADS = 1024;
  private static final int MOST_ALTERNATIVES = 32;
  private static final int FEWEST_LISTED_IN_PARALLEL = 4;
  // A row's report: each attempt's token, the likeliest tokens, and logits.
  private static final int LIKELIEST_AT = 4 * Choice.ATTEMPTS;
  private static final int LOGITS_AT = LIKELIEST_AT + 4 * MOST_ALTERNATIVES;
  private static final int REPORT_BYTES = LOGITS_AT + 4 * (2 + MOST_ALTERNATIVES);
  private static final int CHOICE = Abi.PICKING.offset("choice");
  private static final int KEY = Abi.PICKING.offset("key");
  private static final int ATTEMPTS = Abi.PICKING.offset("attempts");
  private static final int ALTERNATIVES = Abi.PICKING.offset("alternatives");
  private static final int ADJUSTED = Abi.PICKING.offset("adjusted");
  private static final int LISTED = Abi.PICKING.offset("listed");
  private static final int REPEAT = Abi.PICKING.offset("repeat");
  private static final int ADJUSTMENTS = Abi.PICKING.offset("adjustments");
  private static final int LIST = Abi.PICKING.offset("list");

  private final Gpu gpu;
  private final long logits;
  private final int vocabulary;
  private final Watchdog watchdog;
  private final long module;
  private final MemorySegment jobs;
  private final MemorySegment reports;
  private final int[][] lists;
  private Gpu.@Nullable Kernel kernel;
  private MemorySegment entries;
  private int launched;

  Picks(Gpu gpu, long logits, int vocabulary, int outputs, Watchdog watchdog) {
    this.gpu = gpu;
    this.logits = logits;
    this.vocabulary = vocabulary;
    this.watchdog = watchdog;
    module =
        gpu.module(
            new Sources()
                .define("HALF_IS_BF16", false)
                .constant("MOST_ATTEMPTS", Choice.ATTEMPTS)
                .constant("MOST_RANKED", Choice.MOST_RANKED)
                .include("pick.cu")
                .toString());
    jobs = gpu.allocateHost((long) Abi.PICKING.bytes() * outputs);
    reports = gpu.allocateHost((long) REPORT_BYTES * outputs);
    entries = gpu.allocateHost(1 << 16);
    lists = new int[outputs][];
    for (int output = 0; output < outputs; output++) {
      long report = reports.address() + reportAt(output);
      jobs.asSlice(jobAt(output))
          .copyFrom(
              Abi.PICKING
                  .create()
                  .set("drawn", report)
                  .set("likeliest", report + LIKELIEST_AT)
                  .set("logits", report + LOGITS_AT)
                  .bytes());
    }
  }

  private static long jobAt(int output) {
    return (long) Abi.PICKING.bytes() * output;
  }

  private static long reportAt(int output) {
    return (long) REPORT_BYTES * output;
  }

  /** Returns an output's choice if the megakernel can make it, and else null. */
  static @Nullable Choice simpleChoice(@Nullable Draw draw) {
    return draw != null && draw.isPlain() && draw.choice().isRanked() && draw.shortlist() == null
        ? draw.choice()
        : null;
  }

  /** Forgets the last batch's reports. */
  void clear() {
    launched = 0;
  }

  /** Queues the choice of every output's token, or of those that the megakernel has left. */
  void launch(Batch batch, boolean afterMegakernel) {
    int wanted = 0;
    int shortlists = 0;
    for (int output = 0; output < batch.outputs(); output++) {
      Draw draw = batch.draw(output);
      boolean takes =
          draw != null
              && draw.alternatives() <= MOST_ALTERNATIVES
              && !(afterMegakernel && simpleChoice(draw) != null);
      boolean constrained = draw != null && draw.shortlist() != null;
      jobs.set(JAVA_INT, jobAt(output) + ATTEMPTS, !takes ? 0 : constrained ? Choice.ATTEMPTS : 1);
      if (takes) wanted = output + 1;
      if (constrained) shortlists++;
    }
    if (wanted == 0) return;
    // The device is still at work on the layers, so this costs no time.
    IntStream outputs = IntStream.range(0, wanted);
    reserve(
        (shortlists < FEWEST_LISTED_IN_PARALLEL ? outputs : outputs.parallel())
            .mapToLong(output -> prepare(batch.draw(output), output))
            .sum());
    long at = 0;
    for (int output = 0; output < wanted; output++) {
      if (attempts(output) > 0)
        at =
            write(
                requireNonNull(batch.draw(output)),
                batch.position(batch.outputRow(output)),
                output,
                at);
    }
    if (kernel == null) kernel = gpu.kernel(module, "pick", 0).eagerOn(gpu.card());
    gpu.launch(
        kernel,
        wanted,
        1,
        THREADS,
        logits,
        jobs.address(),
        watchdog.signals().address() + 4,
        vocabulary);
    launched = wanted;
  }

  // Returns the bytes of an output's entries.
  private long prepare(@Nullable Draw draw, int output) {
    if (draw == null) return 0;
    lists[output] = draw.shortlist() == null ? new int[0] : draw.shortlist().get();
    return draw.adjustments().entries().byteSize() + 4L * lists[output].length;
  }

  private void reserve(long bytes) {
    if (bytes <= entries.byteSize()) return;
    MemorySegment outgrown = entries;
    entries = gpu.allocateHost(2 * bytes);
    gpu.free(outgrown.address());
  }

  private long write(Draw draw, int position, int output, long from) {
    long job = jobAt(output);
    MemorySegment adjustments = draw.adjustments().entries();
    long list = from + adjustments.byteSize();
    DeviceChoices.writeAny(draw.choice(), position, jobs, job + CHOICE);
    jobs.set(JAVA_INT, job + KEY, draw.choice().key(position + 1));
    jobs.set(JAVA_INT, job + ALTERNATIVES, draw.alternatives());
    jobs.set(JAVA_FLOAT, job + REPEAT, draw.adjustments().repeat());
    jobs.set(JAVA_INT, job + ADJUSTED, (int) (adjustments.byteSize() / Adjustments.ENTRY.bytes()));
    jobs.set(JAVA_LONG, job + ADJUSTMENTS, entries.address() + from);
    jobs.set(JAVA_INT, job + LISTED, lists[output].length);
    jobs.set(JAVA_LONG, job + LIST, entries.address() + list);
    MemorySegment.copy(adjustments, 0, entries, from, adjustments.byteSize());
    MemorySegment.copy(lists[output], 0, entries, JAVA_INT, list, lists[output].length);
    return list + 4L * lists[output].length;
  }

  private int attempts(int output) {
    return jobs.get(JAVA_INT, jobAt(output) + ATTEMPTS);
  }

  /** Returns what the last launch found for an output, if it chose the token. */
  Optional<Drawn> report(int output) {
    if (output >= launched || attempts(output) == 0 || watchdog.token(output) < 0)
      return Optional.empty();
    MemorySegment report = reports.asSlice(reportAt(output));
    int alternatives = Math.max(0, jobs.get(JAVA_INT, jobAt(output) + ALTERNATIVES));
    return Optional.of(
        new Drawn(
            report.asSlice(0, 4L * attempts(output)).toArray(JAVA_INT),
            entries
                .asSlice(
                    jobs.get(JAVA_LONG, jobAt(output) + LIST) - entries.address(),
                    4L * lists[output].length)
                .toArray(JAVA_FLOAT),
            report.get(JAVA_FLOAT, LOGITS_AT),
            report.get(JAVA_FLOAT, LOGITS_AT + 4),
            report.asSlice(LIKELIEST_AT, 4L * alternatives).toArray(JAVA_INT),
            report.asSlice(LOGITS_AT + 8, 4L * alternatives).toArray(JAVA_FLOAT)));
  }
}
