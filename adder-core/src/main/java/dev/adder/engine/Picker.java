package dev.adder.engine;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import dev.adder.backend.Draw;
import dev.adder.backend.Drawn;
import dev.adder.backend.Runner;
import dev.adder.backend.Sampler;
import dev.adder.grammar.Constraint;
import dev.adder.job.JobOutput;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Chooses each job's next token from a step's output. It takes what the device has found, and
 * fetches the logits only for the rest. It keeps its buffers, so it serves one thread.
 */
final class Picker {
  private static final int WAYWARD_TOKENS = 32;
  private static final int[] NO_TOKENS = {};

  private final Runner runner;
  private final Sampler sampler = new Sampler();
  private final Sampler others = new Sampler();
  private final float[] logits;
  private final float[] raw;
  private boolean fetched;

  Picker(Runner runner, int vocabulary) {
    this.runner = runner;
    logits = new float[vocabulary];
    raw = new float[vocabulary];
  }

  /** Asks the device for the token of a batch's last row, which may follow guessed tokens. */
  static void ask(Job job, Batch batch, boolean followsGuesses) {
    Task task = job.task;
    if (followsGuesses && task.penalties().dependOnTokens()) return;
    Constraint constraint = followsGuesses || job.count >= job.wayward ? null : task.constraint();
    batch.choose(
        new Draw(
            task.choice(),
            job.adjustments(),
            task.alternatives(),
            constraint == null ? null : () -> constraint.few().orElse(NO_TOKENS)));
  }

  JobOutput.Token pick(Job job, int output) {
    fetched = false;
    Drawn drawn = runner.drawn(output).orElse(null);
    int first = runner.token(output);
    if (first < 0) first = weighed(job, output).draw(job.task.choice(), job.count, 0);
    int token = allows(job.task, first) ? first : pickAgain(job, output, drawn);
    if (job.task.alternatives() < 0) return new JobOutput.Token(token, Double.NaN, List.of());
    if (drawn != null && token == first)
      return withProbabilities(
          token,
          drawn.firstLogit(),
          drawn.logTotal(),
          drawn.likeliest(),
          i -> drawn.likeliestLogits()[i]);
    weighed(job, output);
    return scored(token, raw, job.task.alternatives(), others);
  }

  /** Gives a token its log probability, and some alternatives theirs. */
  static JobOutput.Token scored(int token, float[] logits, int alternatives, Sampler sampler) {
    int[] likeliest = sampler.likeliest(logits, alternatives);
    return withProbabilities(
        token, logits[token], sampler.logTotal(logits), likeliest, i -> logits[likeliest[i]]);
  }

  private static JobOutput.Token withProbabilities(
      int token, float logit, double logTotal, int[] likeliest, IntToDoubleFunction nthLogit) {
    return new JobOutput.Token(
        token,
        logit - logTotal,
        IntStream.range(0, likeliest.length)
            .mapToObj(
                i ->
                    new JobOutput.Token(
                        likeliest[i], nthLogit.applyAsDouble(i) - logTotal, List.of()))
            .toList());
  }

  private static boolean allows(Task task, int token) {
    return !task.suppressed().contains(token)
        && (task.constraint() == null || task.constraint().allows(token));
  }

  private Sampler weighed(Job job, int output) {
    if (fetched) return sampler;
    fetched = true;
    runner.logits(output, logits);
    if (job.task.alternatives() >= 0) System.arraycopy(logits, 0, raw, 0, raw.length);
    job.adjustments().apply(logits);
    sampler.weigh(logits, job.task.choice());
    return sampler;
  }

  // Most tokens that a model wants are allowed, so the constraint is asked only about those drawn.
  private int pickAgain(Job job, int output, @Nullable Drawn drawn) {
    Task task = job.task;
    job.wayward = job.count + WAYWARD_TOKENS;
    int[] few = task.constraint() == null ? null : task.constraint().few().orElse(null);
    if (few != null) return pickAmong(job, output, few, drawn);
    for (int attempt = 1; attempt < Choice.ATTEMPTS && !task.choice().isGreedy(); attempt++) {
      int token =
          drawn == null || attempt >= drawn.attempts().length ? -1 : drawn.attempts()[attempt];
      if (token < 0) token = weighed(job, output).draw(task.choice(), job.count, attempt);
      if (allows(task, token)) return token;
    }
    weighed(job, output);
    // A negative position gives a draw that owes nothing to those refused.
    return others.pick(logits, task.choice(), -job.count, token -> allows(task, token));
  }

  private int pickAmong(Job job, int output, int[] few, @Nullable Drawn drawn) {
    if (IntStream.of(few).allMatch(job.task.suppressed()::contains))
      throw Status.UNSUPPORTED.error(
          "The model has no token that can continue the answer as the schema demands. Loosen the"
              + " schema.");
    boolean listed = drawn != null && drawn.shortlistLogits().length == few.length;
    float[] among = listed ? requireNonNull(drawn).shortlistLogits() : new float[few.length];
    if (!listed) weighed(job, output);
    for (int i = 0; i < few.length; i++) {
      if (job.task.suppressed().contains(few[i])) among[i] = Float.NEGATIVE_INFINITY;
      else if (!listed) among[i] = logits[few[i]];
    }
    return few[others.pick(among, job.task.choice(), -job.count)];
  }
}
