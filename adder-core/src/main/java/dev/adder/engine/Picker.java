package dev.adder.engine;

import dev.adder.Status;
import dev.adder.backend.Choice;
import dev.adder.backend.Runner;
import dev.adder.backend.Sampler;
import dev.adder.grammar.Constraint;
import dev.adder.job.JobOutput;
import dev.adder.quantise.Divergence;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Chooses each job's next token from a step's output. It keeps its buffers, so it serves one
 * thread.
 */
final class Picker {
  private final Sampler sampler = new Sampler();
  private final float[] logits;
  private final float[] raw;

  Picker(int vocabulary) {
    logits = new float[vocabulary];
    raw = new float[vocabulary];
  }

  /** Says whether a device that can choose a token needs nothing from the host to do so. */
  static boolean leavesToDevice(Task task) {
    return task.penalties().isNone() && task.alternatives() < 0;
  }

  /**
   * Most tokens that a model wants are allowed, so the constraint is asked only about the one
   * drawn.
   */
  JobOutput.Token pick(Job job, Runner runner, int output) {
    Task task = job.task;
    Constraint constraint = task.constraint();
    int token = leavesToDevice(task) ? runner.token(output) : -1;
    boolean suppressed = task.suppressed().contains(token);
    if (token < 0 || suppressed || constraint != null && !constraint.allows(token)) {
      runner.logits(output, logits);
      if (task.alternatives() >= 0) System.arraycopy(logits, 0, raw, 0, raw.length);
      task.penalties().apply(logits, job.tokens, job.count);
      for (int never : task.suppressed()) {
        if (never < logits.length) logits[never] = Float.NEGATIVE_INFINITY;
      }
      if (suppressed) token = sampler.pick(logits, task.choice(), Integer.MIN_VALUE + job.count);
      if (token < 0) token = sampler.pick(logits, task.choice(), job.count);
      // A negative position gives a draw that owes nothing to the one refused.
      if (constraint != null && !constraint.allows(token))
        token = pickAllowed(constraint, task.choice(), -job.count);
    }
    if (task.alternatives() < 0) return new JobOutput.Token(token, Double.NaN, List.of());
    double total = Divergence.logTotal(raw);
    return new JobOutput.Token(
        token,
        raw[token] - total,
        IntStream.of(sampler.likeliest(raw, task.alternatives()))
            .mapToObj(id -> new JobOutput.Token(id, raw[id] - total, List.of()))
            .toList());
  }

  private int pickAllowed(Constraint constraint, Choice choice, int position) {
    int[] few = constraint.few().orElse(null);
    if (few == null) return sampler.pick(logits, choice, position, constraint::allows);
    if (few.length == 0)
      throw Status.UNSUPPORTED.error(
          "The model has no token that can continue the answer as the schema demands. Loosen the"
              + " schema.");
    float[] among = new float[few.length];
    for (int i = 0; i < few.length; i++) among[i] = logits[few[i]];
    return few[sampler.pick(among, choice, position)];
  }
}
