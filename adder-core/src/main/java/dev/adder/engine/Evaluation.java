package dev.adder.engine;

import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.backend.Sampler;
import dev.adder.io.Parallel;
import dev.adder.quantise.Divergence;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Scores a text as llama-perplexity does: in separate windows, each starting with BOS if the model
 * has one, of which only the second half counts.
 */
public final class Evaluation {
  private static final int POSITIONS_AT_ONCE = 64;

  /** The figures; the divergence is empty unless there was a reference. */
  public record Result(
      double perplexity,
      int windows,
      int scored,
      double referencePerplexity,
      Optional<Divergence> divergence) {}

  private final int[] tokens;
  private final int window;
  private final int start;

  public Evaluation(Tokenizer tokenizer, String text, int window) {
    this.window = window;
    tokens = encode(tokenizer, text);
    int[] frame = tokenizer.encode(Text.EMPTY, true);
    start = frame.length == 0 ? -1 : frame[0];
    if (window < 4)
      throw Status.INVALID_ARGUMENT.error(
          "A window of %d tokens has nothing to score. Raise --context.", window);
    if (tokens.length < window)
      throw Status.INVALID_ARGUMENT.error(
          "The text has %,d tokens, fewer than one window of %,d. Give more text, or lower"
              + " --context.",
          tokens.length, window);
  }

  // llama-perplexity drops one last line end.
  private static int[] encode(Tokenizer tokenizer, String text) {
    return tokenizer.encode(
        Text.foreign(text.endsWith("\n") ? text.substring(0, text.length() - 1) : text), true);
  }

  public boolean hasSameTokens(Evaluation other) {
    return Arrays.equals(tokens, other.tokens);
  }

  public Result run(
      Engine model, @Nullable Engine reference, int mostWindows, int threads, Listener listener) {
    int windows = Math.min(mostWindows, tokens.length / window);
    int half = window - 1 - window / 2;
    double[] surprise = new double[2];
    var divergence = new Divergence();
    var sequence = new Sequence();
    var referenceSequence = new Sequence();
    for (int w = 0; w < windows; w++) {
      int[] ids = Arrays.copyOfRange(tokens, w * window, (w + 1) * window);
      if (start >= 0) ids[0] = start;
      for (int from = window / 2; from < window - 1; from += POSITIONS_AT_ONCE) {
        int first = from;
        List<float[]> logits = logits(model, sequence, ids, first);
        List<float[]> expected =
            reference == null ? List.of() : logits(reference, referenceSequence, ids, first);
        double[][] each = new double[2][logits.size()];
        Parallel.forEach(
            threads,
            logits.size(),
            i -> {
              each[0][i] = surprise(logits.get(i), ids[first + i + 1]);
              if (expected.isEmpty()) return;
              each[1][i] = surprise(expected.get(i), ids[first + i + 1]);
              divergence.add(expected.get(i), logits.get(i));
            });
        Arrays.setAll(surprise, which -> surprise[which] + Arrays.stream(each[which]).sum());
      }
      listener.working("evaluating", w + 1L, windows);
    }
    return new Result(
        Math.exp(surprise[0] / windows / half),
        windows,
        windows * half,
        Math.exp(surprise[1] / windows / half),
        Optional.of(divergence).filter(_ -> reference != null));
  }

  private List<float[]> logits(Engine engine, Sequence sequence, int[] ids, int first) {
    var rows = new ArrayList<float[]>();
    engine.evaluate(
        sequence,
        ids,
        Math.min(window - 1, first + POSITIONS_AT_ONCE),
        first,
        () -> false,
        row -> rows.add(row.clone()));
    return rows;
  }

  private static double surprise(float[] logits, int token) {
    if (token >= logits.length) throw Engine.outsideVocabulary(token, logits.length);
    double surprise = Divergence.logTotal(logits) - logits[token];
    if (Double.isNaN(surprise)) throw Sampler.notANumber();
    return surprise;
  }
}
