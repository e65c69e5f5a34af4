package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.format.Checkpoint;
import dev.adder.io.Sizes;
import dev.adder.model.Architecture;
import dev.adder.program.Program;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** Guesses with a cheaper model, which draws with the job's own random numbers. */
final class ModelDrafter implements Drafter {

  private static final int MOST_PADDING = 1024;
  private static final int KEPT_SEQUENCES = 4;
  private static final double EXPECTED = 0.75;

  private record Idle(Sequence sequence, String owner) {}

  private final Engine engine;
  private final int vocabulary;
  private final double share;
  private final long megabytes;
  private final List<Idle> idle = new ArrayList<>();
  private final StepTimes times = new StepTimes(1);
  // A job starts from what the earlier ones found, but with enough hope to try again now and then.
  private double expected = EXPECTED;

  /** Takes over a checkpoint, and loads its model, or by the name "loop" its first loop. */
  ModelDrafter(String name, Checkpoint checkpoint, Program model, Settings settings) {
    UnaryOperator<Program> part =
        name.equals(Settings.DRAFT_LOOP) ? ModelDrafter::firstLoop : UnaryOperator.identity();
    Settings lossless =
        Settings.defaults()
            .withDraft(Settings.DRAFT_NONE)
            .withDevice(settings.device())
            .withTimeout(settings.timeout())
            .withThreads(CpuBackend.threads(settings))
            .withCelsiusLimits(settings.warnCelsius(), settings.abortCelsius());
    if (settings.reserveMb().isPresent())
      lossless = lossless.withReserveMb(settings.reserveMb().getAsLong());
    try {
      Program program = part.apply(Architecture.programOf(checkpoint, matrix -> matrix));
      if (!program.givesLogits()
          || Math.abs(program.vocabulary() - model.vocabulary()) > MOST_PADDING)
        throw Status.INVALID_ARGUMENT.error(
            "%s cannot draft for this model, since they do not share a vocabulary. Name a smaller"
                + " model of the same family, or use --draft ngram.",
            name);
      int context = Demand.context(program, settings);
      megabytes =
          1
              + (Backends.choose(lossless)
                      .getLast()
                      .backend()
                      .footprint(program, lossless)
                      .bytes(context + Batch.PAGE)
                  >> 20);
      if (megabytes >= settings.maxMemoryMb().orElse(Long.MAX_VALUE))
        throw Status.OUT_OF_MEMORY.error(
            "The draft model alone needs %s, which is all that --max-memory allows. Raise it, or"
                + " use --draft ngram.",
            Sizes.megabytes(megabytes << 20));
      share = (double) program.bytesRead(0) / model.bytesRead(0);
      lossless = lossless.withContext(context).withMaxMemoryMb(megabytes);
    } catch (RuntimeException e) {
      checkpoint.close();
      throw e;
    }
    vocabulary = model.tokens();
    engine = new Engine(checkpoint, lossless, part, null);
    try {
      engine.load();
    } catch (RuntimeException e) {
      engine.close();
      throw e;
    }
  }

  @Override
  public Settings leftOf(Settings settings) {
    return settings.maxMemoryMb().isEmpty()
        ? settings
        : settings.withMaxMemoryMb(settings.maxMemoryMb().getAsLong() - megabytes);
  }

  @Override
  public double nanosPerToken(double stepNanos) {
    return times.isKnown() ? times.of(1) : share * stepNanos;
  }

  @Override
  public Guesser open(Job job) {
    expected += (EXPECTED - expected) / 4;
    return new ModelGuesser(job);
  }

  @Override
  public void close() {
    engine.close();
  }

  private static Program firstLoop(Program program) {
    return program
        .firstLoop()
        .orElseThrow(
            () ->
                Status.INVALID_ARGUMENT.error(
                    "The model has no loop to draft from. Use --draft ngram, or name a smaller"
                        + " model."));
  }

  // The sequence of a chat's last turn has most of what the next needs.
  private Sequence takeClosest(Job job) {
    Optional<Idle> best =
        idle.stream()
            .filter(each -> each.owner.equals(job.task.sharing().owner()))
            .max(
                Comparator.comparingInt(
                    each -> Arrays.mismatch(each.sequence.tokens(), job.tokens)));
    best.ifPresent(idle::remove);
    return best.map(Idle::sequence).orElseGet(Sequence::new);
  }

  private final class ModelGuesser implements Guesser {
    private final Job job;
    private final HitRate rate = new HitRate(expected);
    private @Nullable Sequence sequence;
    private int[] guesses = {};
    private int guessedAt;
    private boolean failed;

    ModelGuesser(Job job) {
      this.job = job;
    }

    @Override
    public double[] chances(int most) {
      HitRate.learn(guesses, guessedAt, job, _ -> rate);
      guesses = new int[0];
      return HitRate.chances(
          failed ? 0 : Math.clamp(engine.context() - job.count, 0, most), _ -> rate);
    }

    @Override
    public int[] guess(int count) {
      if (sequence == null) sequence = takeClosest(job);
      int[] tokens = Arrays.copyOf(job.tokens, job.count + count);
      int end = job.count;
      try {
        for (; end < tokens.length; end++) {
          boolean single = sequence.length() >= end - 1;
          long began = System.nanoTime();
          tokens[end] = engine.next(sequence, tokens, end, job.task.choice(), job::isCancelled);
          if (single) times.record(1, System.nanoTime() - began);
          if (tokens[end] >= vocabulary) break;
        }
      } catch (AdderException e) {
        // The answer does not need the draft, whatever went wrong with it.
        failed = true;
      }
      guessedAt = job.count;
      guesses = Arrays.copyOfRange(tokens, job.count, end);
      return guesses;
    }

    @Override
    public void close() {
      if (sequence == null) return;
      expected = rate.chance();
      idle.add(new Idle(sequence, job.task.sharing().owner()));
      if (idle.size() > KEPT_SEQUENCES) engine.release(idle.removeFirst().sequence);
    }
  }
}
