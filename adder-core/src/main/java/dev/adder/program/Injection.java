package dev.adder.program;

import java.util.ArrayList;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Rewrites a language model's program to take pictures, so that no family's forward pass knows of
 * them.
 *
 * @param deepStack after how many of the first layers a further part of a picture's values is added
 * @param block the most rows of a picture, if they see each other; otherwise zero
 * @param onlyInWindows whether they do so only in the layers that have a window
 * @param sections empty, or how many rotary pairs turn by a row's time, line and column; these take
 *     turns
 */
public record Injection(int deepStack, int block, boolean onlyInWindows, List<Integer> sections) {
  public static final Injection PLAIN = new Injection(0, 0, false, List.of());

  public Program applyTo(Program program) {
    var steps = new ArrayList<Step>();
    var rotaries = new IdentityHashMap<Rotary, Rotary>();
    int layer = 0;
    for (Step step : program.steps()) {
      if (step instanceof Step.Attention it) {
        // A layer starts with the projection just before its attention.
        if (layer > 0 && layer <= deepStack)
          steps.add(
              steps.size() - 1,
              new Step.Inject(
                  layer * program.hiddenSize(), true, steps.getLast().reads().getFirst()));
        layer++;
        boolean looksAhead = !onlyInWindows || it.heads().window() != Heads.NO_WINDOW;
        steps.add(
            it.with(
                it.heads().withBlock(looksAhead ? block : 0),
                it.rotary() == null
                    ? null
                    : rotaries.computeIfAbsent(it.rotary(), this::withAxes)));
      } else {
        steps.add(step);
      }
    }
    steps.add(1, new Step.Inject(0, false, steps.getFirst().writes().getFirst()));
    return new Program(
        program.inputs(),
        List.copyOf(steps),
        program.outputs(),
        program.maxPositions(),
        program.roundedCache());
  }

  private Rotary withAxes(Rotary rotary) {
    return sections.isEmpty()
        ? rotary
        : new Rotary(
            rotary.frequencies(),
            rotary.interleaved(),
            rotary.magnitude(),
            IntStream.range(0, rotary.pairs())
                .map(pair -> pair / 3 < sections.get(pair % 3) ? pair % 3 : Rotary.TIME)
                .toArray());
  }
}
