package dev.adder.quantise;

import static java.util.Objects.requireNonNull;

import dev.adder.io.Parallel;
import dev.adder.program.Mixture;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;

/** What a model's matrices are multiplied by on some text, as feedback for rounding each. */
final class Calibration {
  static final Calibration NONE = new Calibration(Map.of());

  private static final int WIDEST_SPAN = 1024;
  private static final int NARROWEST_SPAN = IndexedRounding.UNIT;
  private static final long MOST_BYTES = 1500 << 20;
  private static final int MOST_WINDOWS = 256;

  private final Map<String, Feedback> byName;

  private Calibration(Map<String, Feedback> byName) {
    this.byName = byName;
  }

  static Calibration of(Program program, String text, Trials trials) {
    // No token is so long that more text than this could be used.
    List<int[]> windows =
        trials.windows(
            text.substring(0, Math.min(text.length(), 16 * MOST_WINDOWS * Trials.WINDOW)),
            program,
            Trials.WINDOW);

    if (windows.size() > MOST_WINDOWS)
      trials
          .listener()
          .notice(
              String.format(
                  Locale.ROOT,
                  "Calibration uses the first %,d tokens of the text.",
                  MOST_WINDOWS * Trials.WINDOW));
    // Every pass of a loop adds to the same sums.
    var widths = new LinkedHashMap<List<String>, Integer>();
    program.linears().forEach(step -> widths.put(names(step), step.input().width()));
    int span = span(widths.values().stream().mapToLong(width -> width).sum());
    var moments = new LinkedHashMap<List<String>, InputMoments>();
    widths.forEach((names, width) -> moments.put(names, new InputMoments(width, span)));
    int count = Math.min(windows.size(), MOST_WINDOWS);
    for (int i = 0; i < count; i++) {
      trials.listener().working("calibrating", i, count + 1L);
      trials.watch(program, windows.get(i), step -> Optional.ofNullable(moments.get(names(step))));
    }
    var byName = new ConcurrentHashMap<String, Feedback>();
    var all = List.copyOf(moments.entrySet());
    Parallel.forEach(
        trials.threads(),
        all.size(),
        i -> {
          Feedback feedback = all.get(i).getValue().factorise();
          all.get(i).getKey().forEach(name -> byName.put(name, feedback));
        });
    // What a router reads is what its experts are drawn from.
    for (Step.Experts step : program.stepsOf(Step.Experts.class)) {
      Step before = program.steps().get(program.steps().indexOf(step) - 1);
      if (!(before instanceof Step.Linear router) || !step.norm().equals(router.norm())) continue;
      Feedback shared = requireNonNull(byName.get(names(router).getFirst()));
      for (Mixture.Expert expert : step.mixture().experts())
        Stream.of(expert.gate(), expert.up())
            .forEach(each -> byName.put(each.weight().storedName(), shared));
    }
    trials.listener().working("calibrating", count + 1L, count + 1L);
    return new Calibration(byName);
  }

  Feedback feedback(Tensor tensor) {
    return Optional.ofNullable(byName.get(tensor.name()))
        .orElseGet(() -> Feedback.none(tensor.columns(), 1));
  }

  Tensor round(Tensor tensor, WeightFormat format) {
    return Rounding.apply(tensor, format, feedback(tensor));
  }

  private static int span(long columns) {
    int span = WIDEST_SPAN;
    while (span > NARROWEST_SPAN
        && 2 * columns * span > Math.min(MOST_BYTES, Runtime.getRuntime().maxMemory() / 2))
      span /= 2;
    return span;
  }

  private static List<String> names(Step.Linear step) {
    return step.matrices().stream().map(Tensor::storedName).distinct().toList();
  }
}
