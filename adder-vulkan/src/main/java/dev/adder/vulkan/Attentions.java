package dev.adder.vulkan;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Scoring;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import java.util.List;

/** Turns attention steps into dispatches. */
record Attentions(Parts parts, Cache cache, Description.Shape shape, List<Command> commands) {
  // Enough workgroups to fill a large GPU.
  private static final int WANTED_GROUPS = 512;
  private static final int MOST_SPLITS = 64;
  static final int LARGEST_BUNDLE = 64;
  private static final int THREADS = 128;

  /** Returns the queries of a bundle in attend.slang: two while a GPU has more room than work. */
  static int bundled(Heads heads, int rows, int sequences, int pages) {
    int most = (long) rows * heads.queries() * pages <= 2 * WANTED_GROUPS ? 2 : bundled(heads);
    return rows == sequences ? Math.min(most, heads.group()) : most;
  }

  static int bundled(Heads heads) {
    return Math.min(8, 2048 / Buffer.padded(heads.size()));
  }

  /** Says whether a batch's sequences have enough queries for flash.slang. */
  static boolean flashes(
      Traits traits, WeightFormat cacheType, Heads heads, int rows, int sequences) {
    return traits.hasTilesFor(cacheType)
        && heads.size() <= 128
        && rows > Products.FEW
        && rows * heads.group() >= 16 * sequences;
  }

  static int splits(Heads heads, int bundles, int pages) {
    return Math.clamp(WANTED_GROUPS / bundles / heads.keys(), 1, Math.min(pages, MOST_SPLITS));
  }

  static long partialBytes(Program program, Heads heads, int rows) {
    long queries = (long) rows * heads.queries();
    long split = Math.min(queries * MOST_SPLITS, (long) WANTED_GROUPS * LARGEST_BUNDLE);
    return 4 * (Buffer.padded(heads.size()) + 4L) * Math.max(split, isMixed(program) ? queries : 0);
  }

  private static boolean isMixed(Program program) {
    return program.roundedCache() == WeightFormat.Q4_0;
  }

  /** Adds a step; or with {@code attends} false, only its keys and values to the cache. */
  void add(Step.Attention step, long turns, boolean attends) {
    boolean fused = attends && isFusable(step);
    if (!fused) appendKv(step, turns);
    if (attends) attend(step, turns, fused);
  }

  /** Its bundles say which pages it sees. */
  void addAcross(Step.CrossAttention step) {
    attend(step.likeness(), 0, false);
  }

  // At short contexts, a dispatch of its own would take nearly as long as attention does.
  private boolean isFusable(Step.Attention step) {
    Description.Bundles bundles = requireNonNull(shape.bundles().get(step.heads()));
    return parts.traits().subgroup() > 0
        && bundles.single()
        && !bundles.flash()
        && bundles.queries() <= 2
        && step.heads().size() <= Heads.MAX_SIZE
        && step.queryNorm() == null
        && step.keyNorm() == null
        && !parts.cacheType().isQuantised()
        && (step.rotary() == null || step.rotary().pairs() % 4 == 0);
  }

  // Both kinds of job have these fields.
  private Struct.Value withHeads(Struct job, Step.Attention step, long turns) {
    Rotary rotary = step.rotary();
    ArenaLayout layout = parts.layout();
    return job.create()
        .set("queries", layout.value(step.queries()))
        .set("keys", layout.value(step.keys()))
        .set("values", layout.value(step.values()))
        .set(
            "places",
            cache.layout().place(step.slot()).slides() ? shape.windowPlaces() : shape.places())
        .set("turns", turns)
        .set("pairs", rotary == null ? 0 : rotary.pairs())
        .set("interleaved", rotary != null && rotary.interleaved());
  }

  private void appendKv(Step.Attention step, long turns) {
    Vectors vectors = parts.vectors();
    Struct.Value job =
        withHeads(Abi.HEADS, step, turns)
            .set("queryNorm", vectors.norm(step.queryNorm()))
            .set("keyNorm", vectors.norm(step.keyNorm()))
            .set("valueNorm", vectors.norm(step.valueNorm()));
    Heads heads = step.heads();
    int together = THREADS / (Buffer.padded(heads.size()) / 8);
    commands.add(new Command.Barrier("attention: heads"));
    commands.add(
        new Command.Dispatch(
            kernel("heads", step, 0),
            cache.of(step),
            job,
            Math.ceilDiv(heads.queries() + 2 * heads.keys(), together),
            shape.rows(),
            1,
            0));
  }

  private void attend(Step.Attention step, long turns, boolean appends) {
    Heads heads = step.heads();
    Description.Bundles bundles = requireNonNull(shape.bundles().get(heads));
    boolean merges = bundles.splits() > 1 || isMixed(parts.program());
    Struct.Value job =
        withHeads(Abi.ATTENTION, step, turns)
            .set("output", parts.layout().value(step.output()))
            .set("bundles", bundles.at())
            .set("splits", bundles.splits())
            .set("window", heads.window())
            .setFloat("scale", heads.scale())
            .setFloat("cap", heads.scoring().cap())
            .setFloat("growth", heads.scoring().growth())
            .set("period", heads.scoring().period())
            .set("partials", merges ? parts.layout().partials() : 0)
            .set("sinks", parts.vectors().offset(step.sinks()))
            .set("biases", parts.vectors().offset(step.distanceBias()));
    Command.Kernel kernel =
        bundles.flash()
            ? kernel(parts.traits().withTiles("flash", parts.cacheType()), step, 0)
            : kernel(
                appends ? "attend-appending" : parts.traits().widest("attend"),
                step,
                bundles.queries());
    Gpu.Storage slot = cache.of(step);
    commands.add(new Command.Barrier("attention"));
    commands.add(
        new Command.Dispatch(
            kernel,
            slot,
            job,
            heads.keys(),
            bundles.count(),
            bundles.splits(),
            2L * shape.rows() * step.queries().width() * bundles.pages() * Batch.PAGE));
    if (!merges) return;
    commands.add(new Command.Barrier("attention: merge"));
    commands.add(
        new Command.Dispatch(
            kernel("merge", step, 0), slot, job, heads.queries(), shape.rows(), 1, 0));
  }

  private Command.Kernel kernel(String name, Step.Attention step, int queries) {
    Heads heads = step.heads();
    WeightFormat type = parts.cacheType();
    return new Command.Kernel(
        name,
        List.of(
            heads.size(),
            heads.group(),
            heads.keys(),
            Cache.bits(type),
            type == WeightFormat.BF16 ? 1 : 0,
            queries,
            step.biasReach(),
            heads.scoring().equals(Scoring.PLAIN) ? 0 : 1));
  }
}
