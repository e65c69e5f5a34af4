package dev.adder.quantise;

import static java.util.Objects.requireNonNull;

import dev.adder.model.GgufNames;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Measures what rounding each matrix to each format would add to a model's error. */
final class Sensitivity {
  // Beyond this many multiplications, neighbouring layers are tried together.
  private static final double WORK = 4e12;
  private static final int FEWEST_BANDS = 3;
  private static final int TOKENS = 256;
  private static final int SAMPLED_ROWS = 64;

  private Sensitivity() {}

  /**
   * Rounds one matrix at a time to about four bits and runs the model, so a looped matrix counts in
   * every pass. Other formats cost more or less by the error in the outputs of a sample of rows.
   */
  static Map<String, Map<WeightFormat, Double>> measure(
      SourceModel model,
      Map<String, List<WeightFormat>> choices,
      Calibration calibration,
      Trials trials) {
    // Feedback hides errors on the text that it was fitted to, so this one is another.
    int[] window =
        trials.windows(Trials.builtIn("weighing.txt"), model.program(), TOKENS).getFirst();
    float[][] reference = trials.outputs(model.program(), window);
    List<List<Tensor>> probes = probes(model, choices);
    var costs = new HashMap<String, Map<WeightFormat, Double>>();
    for (int i = 0; i < probes.size(); i++) {
      trials.listener().working("weighing", i, probes.size());
      try (Arena arena = Arena.ofShared()) {
        var rounded = new HashMap<String, Tensor>();
        for (Tensor tensor : probes.get(i))
          rounded.put(
              tensor.name(),
              Pieces.materialise(
                  calibration.round(tensor, probeFormat(tensor)), arena, trials.threads()));
        double distance =
            trials.distance(
                reference,
                model.programWith(tensor -> rounded.getOrDefault(tensor.name(), tensor)),
                window);
        for (Tensor tensor : probes.get(i))
          costs.put(
              tensor.name(),
              costs(
                  tensor,
                  requireNonNull(choices.get(tensor.name())),
                  calibration.feedback(tensor),
                  distance / rounded.size()));
      }
    }
    trials.listener().working("weighing", probes.size(), probes.size());
    return costs;
  }

  private static List<List<Tensor>> probes(
      SourceModel model, Map<String, List<WeightFormat>> choices) {
    var roles = new LinkedHashMap<String, List<Tensor>>();
    for (Tensor tensor : model.tensors()) {
      if (choices.getOrDefault(tensor.name(), List.of()).size() > 1)
        roles.computeIfAbsent(GgufNames.role(tensor.name()), _ -> new ArrayList<>()).add(tensor);
    }
    long bands =
        Math.max(
            FEWEST_BANDS,
            (long) (WORK / TOKENS / model.program().work() / Math.max(1, roles.size())));
    var probes = new ArrayList<List<Tensor>>();
    for (List<Tensor> layers : roles.values()) {
      int count = (int) Math.min(bands, layers.size());
      for (int band = 0; band < count; band++)
        probes.add(
            layers.subList(band * layers.size() / count, (band + 1) * layers.size() / count));
    }
    return probes;
  }

  // Rounding to the format that a matrix has already would show nothing.
  private static WeightFormat probeFormat(Tensor tensor) {
    return tensor.format() == WeightFormat.Q4_0 ? WeightFormat.IQ4_NL : WeightFormat.Q4_0;
  }

  private static Map<WeightFormat, Double> costs(
      Tensor tensor, List<WeightFormat> formats, Feedback feedback, double probed) {
    int rows = Math.min(SAMPLED_ROWS, tensor.rows());
    Tensor sample =
        tensor
            .picked(rows, row -> (int) ((long) row * tensor.rows() / rows))
            .piece(0, rows, Arena.ofAuto());
    double unit =
        probed / (squaredError(sample, probeFormat(tensor), feedback) + Double.MIN_NORMAL);
    return formats.stream()
        .collect(
            Collectors.toMap(
                format -> format, format -> unit * squaredError(sample, format, feedback)));
  }

  private static double squaredError(Tensor sample, WeightFormat format, Feedback feedback) {
    Tensor rounded =
        Rounding.apply(sample, format, feedback).piece(0, sample.rows(), Arena.ofAuto());
    double sum = 0;
    for (int row = 0; row < sample.rows(); row++) {
      float[] before = sample.slice(row, 1).values();
      float[] after = rounded.slice(row, 1).values();
      for (int i = 0; i < before.length; i++) before[i] -= after[i];
      sum += feedback.cost(before);
    }
    return sum;
  }
}
