package dev.adder.engine;

import dev.adder.backend.Choice;
import dev.adder.job.JobOutput;
import java.util.ArrayList;
import java.util.List;

/** Lets tests in other packages get tokens from a model that has no tokenizer. */
public final class Answers {
  private Answers() {}

  public static List<Integer> greedy(Engine engine, int[] prompt, int length) {
    Job job =
        engine.start(Task.plain(prompt, length, new Choice(0, 0, 1, 0, 0), Penalties.NONE), null);
    var tokens = new ArrayList<Integer>();
    JobOutput output = job.next(() -> false);
    for (; output instanceof JobOutput.Token token; output = job.next(() -> false))
      tokens.add(token.id());
    if (output instanceof JobOutput.Failure failure) throw failure.unchecked();
    return tokens;
  }
}
