package dev.adder.quantise;

import dev.adder.io.Metadata;
import java.math.BigDecimal;
import java.math.MathContext;
import java.util.Locale;
import java.util.Map;

/** How far a rounded model's outputs are from its source's. */
public sealed interface Loss {
  /** Returns its figures, by the names that files and the command's JSON have for them. */
  Map<String, Double> figures();

  String phrase();

  static Loss in(Metadata keys) {
    if (keys.has("cosine_mean")) return new OfVectors(keys.number("cosine_mean", 0));
    if (keys.has("logit_error_mean")) return new OfScores(keys.number("logit_error_mean", 0));
    return new OfPredictions(
        keys.number("kl_mean", Double.NaN), keys.number("top1_agreement", Double.NaN));
  }

  private static String rounded(double figure) {
    return new BigDecimal(figure).round(new MathContext(3)).toPlainString();
  }

  record OfPredictions(double klMean, double top1Agreement) implements Loss {
    @Override
    public Map<String, Double> figures() {
      return Map.of("kl_mean", klMean, "top1_agreement", top1Agreement);
    }

    @Override
    public String phrase() {
      return String.format(
          Locale.ROOT,
          "KL divergence is %s and top-1 agreement %.1f%%",
          rounded(klMean),
          100 * top1Agreement);
    }
  }

  record OfVectors(double cosineMean) implements Loss {
    @Override
    public Map<String, Double> figures() {
      return Map.of("cosine_mean", cosineMean);
    }

    @Override
    public String phrase() {
      return String.format(Locale.ROOT, "the vectors' mean cosine is %.6f", cosineMean);
    }
  }

  record OfScores(double logitErrorMean) implements Loss {
    @Override
    public Map<String, Double> figures() {
      return Map.of("logit_error_mean", logitErrorMean);
    }

    @Override
    public String phrase() {
      return "a logit is off by " + rounded(logitErrorMean) + " on average";
    }
  }
}
