package dev.adder.cuda;

import dev.adder.program.Buffer;
import dev.adder.program.Step;
import java.util.function.IntUnaryOperator;

/** Plans the phases of adapt.cuh. */
record AdapterPhases(Layout layout, Channels channels) {
  /** The columns that a block shrinks. */
  static final int PART_COLUMNS = 2048;

  static String kindOf(Step.Shrink step) {
    return DecodePlan.template("Shrink", step.input().width(), step.output().width());
  }

  static String kindOf(Step.Shrink shrink, Step.Expand step) {
    IntUnaryOperator width =
        i -> i < step.targets().size() ? step.targets().get(i).sums().width() : 0;
    return DecodePlan.template(
        "Expand",
        shrink.input().width(),
        step.rank(),
        shrink.isNormed(),
        step.activation(),
        step.gated(),
        width.applyAsInt(0),
        width.applyAsInt(1),
        width.applyAsInt(2));
  }

  PhaseWords wordsOf(Step.Shrink step) {
    return new PhaseWords()
        .put(PhaseWords.Common.INPUT, channels.read(step.input()))
        .put(PhaseWords.Common.OUTPUT, channels.write(partials(step)))
        .at(PhaseWords.Shrink.DOWN, layout.vector(step.down()));
  }

  PhaseWords wordsOf(Step.Shrink shrink, Step.Expand step) {
    PhaseWords words =
        new PhaseWords()
            .put(PhaseWords.Common.INPUT, channels.read(partials(shrink)))
            .number(PhaseWords.Common.EPSILON, shrink.epsilon());
    for (int i = 0; i < step.targets().size(); i++) {
      Step.Expand.Target target = step.targets().get(i);
      words.addProduct(
          i,
          new PhaseWords()
              .at(PhaseWords.Target.UP, layout.vector(target.up()))
              .put(PhaseWords.Target.SUMS, channels.read(target.sums()))
              .put(
                  PhaseWords.Target.RESULT,
                  i < step.writes().size() ? channels.write(target.sums()) : () -> 0)
              .number(PhaseWords.Target.RESULT_SCALE, step.scale()));
    }
    return words;
  }

  private static Buffer partials(Step.Shrink step) {
    return new Buffer(
        -1 - step.output().id(),
        Math.ceilDiv(step.input().width(), PART_COLUMNS) * (step.output().width() + 1));
  }
}
