package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import dev.adder.program.Output;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.nio.FloatBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/**
 * How close a program's routers come to a tie on the reference. Only there may rounding pick other
 * experts.
 */
public final class Routes {
  // For each position, the least gap between a router's last expert and its next, over the spread
  // of its scores.
  private final double[] margins;

  public Routes(Program program, int length) {
    margins = new double[length];
    Arrays.fill(margins, Double.POSITIVE_INFINITY);
    List<Step.Experts> steps = program.stepsOf(Step.Experts.class);
    if (steps.isEmpty()) return;
    List<Output> scores =
        steps.stream().<Output>map(step -> new Output.Rows(step.scores())).toList();
    List<float[]> rows =
        Runs.onReference(
            new Program(program.inputs(), program.steps(), scores, program.maxPositions(), null),
            length);
    for (int position = 0; position < length; position++) {
      FloatBuffer all = FloatBuffer.wrap(rows.get(position));
      for (Step.Experts step : steps)
        margins[position] = Math.min(margins[position], margin(step.mixture(), all));
    }
  }

  private static double margin(Mixture mixture, FloatBuffer scores) {
    Mixture.Routing routing = mixture.routing();
    int count = mixture.experts().size();
    float[] preferences =
        routing.preferences() == null ? new float[count] : routing.preferences().values();
    double[] ranks =
        IntStream.range(0, count)
            .mapToDouble(
                i ->
                    routing.sigmoid()
                        ? Activation.SIGMOID.apply(scores.get()) + preferences[i]
                        : scores.get())
            .sorted()
            .toArray();
    if (count == mixture.used()) return Double.POSITIVE_INFINITY;
    double mean = DoubleStream.of(ranks).sum() / count;
    return (ranks[count - mixture.used()] - ranks[count - mixture.used() - 1])
        / Math.sqrt(
            DoubleStream.of(ranks).map(rank -> (rank - mean) * (rank - mean)).sum() / count);
  }

  /**
   * Holds every row to a bound, but for those whose router was within that bound of a tie, which
   * must be few.
   */
  public void assertClose(List<float[]> actual, List<float[]> expected, double bound, String what) {
    double[] errors =
        IntStream.range(0, actual.size())
            .mapToDouble(i -> Fixtures.worstError(List.of(actual.get(i)), List.of(expected.get(i))))
            .toArray();
    int[] beyond = IntStream.range(0, errors.length).filter(i -> !(errors[i] < bound)).toArray();
    assertThat(
            IntStream.of(beyond)
                .filter(i -> margins[i] >= bound || Double.isNaN(errors[i]))
                .mapToObj(
                    i ->
                        String.format(
                            Locale.ROOT, "row %d: %.4f, margin %.3f", i, errors[i], margins[i])))
        .as("errors beyond %s, %s", bound, what)
        .isEmpty();
    assertThat(beyond.length)
        .as("rows excused, %s", what)
        .isLessThanOrEqualTo(Math.ceilDiv(errors.length, 5));
  }
}
