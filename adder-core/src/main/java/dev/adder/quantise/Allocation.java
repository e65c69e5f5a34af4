package dev.adder.quantise;

import static java.util.Objects.requireNonNull;

import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Predicate;

/** Spends a budget of memory on the formats that lower a model's error most for each byte. */
final class Allocation {
  private Allocation() {}

  /**
   * Starts from formats that fit, and takes the best upgrade that still does until none is left.
   *
   * @param costs the error of each format that a tensor may take
   */
  static Map<String, WeightFormat> spend(
      List<Tensor> tensors,
      Map<String, WeightFormat> smallest,
      Map<String, Map<WeightFormat, Double>> costs,
      Predicate<Map<String, WeightFormat>> fits) {
    record Upgrade(String name, WeightFormat format) {}
    var chosen = new HashMap<>(smallest);
    var tooLarge = new HashSet<Upgrade>();
    while (true) {
      Upgrade best = null;
      double bestGain = 0;
      for (Tensor tensor : tensors) {
        Map<WeightFormat, Double> errors = costs.get(tensor.name());
        if (errors == null) continue;
        WeightFormat now = requireNonNull(chosen.get(tensor.name()));
        for (var other : new TreeMap<>(errors).entrySet()) {
          long bytes = other.getKey().bytes(tensor.weights()) - now.bytes(tensor.weights());
          double gain = (requireNonNull(errors.get(now)) - other.getValue()) / Math.max(1, bytes);
          var upgrade = new Upgrade(tensor.name(), other.getKey());
          if (bytes >= 0 && gain > bestGain && !tooLarge.contains(upgrade)) {
            best = upgrade;
            bestGain = gain;
          }
        }
      }
      if (best == null) return chosen;
      WeightFormat before = requireNonNull(chosen.put(best.name, best.format));
      if (!fits.test(chosen)) {
        chosen.put(best.name, before);
        tooLarge.add(best);
      }
    }
  }
}
