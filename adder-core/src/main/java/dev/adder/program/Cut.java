package dev.adder.program;

import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;

/**
 * A place in a program where only the residual stream passes, so that another device can go on from
 * there.
 *
 * @param steps how many steps come before it
 */
public record Cut(Program whole, int steps, Buffer stream) {
  /** Returns the cuts that leave an attention on each side, in order. */
  public static List<Cut> all(Program program) {
    int first = program.steps().indexOf(program.slots().getFirst());
    int last = program.steps().indexOf(program.slots().getLast());
    var cuts = new ArrayList<Cut>();
    for (int step = first; step < last; step++) {
      List<Buffer> live = program.liveAfter(step);
      if (live.size() == 1) cuts.add(new Cut(program, step + 1, live.getFirst()));
    }
    return cuts;
  }

  /** Returns the first steps, which give the stream in place of logits. */
  public Program before(int maxPositions) {
    return new Program(whole.steps().subList(0, steps), stream, maxPositions, whole.roundedCache());
  }

  /** Returns the others, for which a token is the number of a row of the stream. */
  public Program after(Tensor rows) {
    var rest = new ArrayList<Step>(List.of(new Step.Embed(rows, null, 1, stream)));
    rest.addAll(whole.steps().subList(steps, whole.steps().size()));
    return new Program(
        List.copyOf(rest), whole.logits(), whole.maxPositions(), whole.roundedCache());
  }
}
