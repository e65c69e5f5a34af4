package dev.adder.quantise;

import dev.adder.Status;
import dev.adder.tensor.Halves;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;

/** Reads every weight before a conversion starts. */
final class WeightCheck {
  private WeightCheck() {}

  /** Refuses weights that are not finite, and says whether the formats would change any. */
  static boolean rounds(List<Tensor> tensors, Map<String, WeightFormat> formats, Trials trials) {
    var rounds = new AtomicBoolean();
    Pieces.forEach(
        tensors,
        trials.threads(),
        (done, total) -> trials.listener().working("checking", done, total),
        (tensor, first, rows) -> {
          WeightFormat format = formats.getOrDefault(tensor.name(), tensor.format());
          var decoder = new RowDecoder(rows);
          float[] values = new float[rows.columns()];
          float[] marks = new float[values.length];
          for (int row = 0; row < rows.rows(); row++) {
            decoder.decode(row, values);
            markUnlessFinite(marks, values);
            if (format != tensor.format() && !rounds.get() && !areHeld(values, format))
              rounds.set(true);
          }
          for (int row = 0; !areFinite(marks); row++) {
            decoder.decode(row, values);
            if (!areFinite(values))
              throw Status.CORRUPT_MODEL.error(
                  "The tensor %s holds NaN or infinity, in row %d. Download the model again, or use"
                      + " another copy of it.",
                  tensor.name(), first + row);
          }
        });
    return rounds.get();
  }

  // Unlike a search, this loop is vectorised. Zero times infinity is NaN.
  private static void markUnlessFinite(float[] marks, float[] values) {
    for (int i = 0; i < marks.length; i++) marks[i] += 0 * values[i];
  }

  private static boolean areFinite(float[] values) {
    for (float value : values) {
      if (!Float.isFinite(value)) return false;
    }
    return true;
  }

  private static boolean areHeld(float[] values, WeightFormat format) {
    if (format.isQuantised() || format == WeightFormat.F32) return !format.isQuantised();
    for (float value : values) {
      if (value
          != (format == WeightFormat.F16
              ? Float.float16ToFloat(Halves.toF16(value))
              : Halves.fromBf16(Halves.toBf16(value)))) return false;
    }
    return true;
  }
}
