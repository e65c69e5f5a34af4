package dev.adder.chat;

import dev.adder.Ranked;
import dev.adder.Status;
import dev.adder.backend.Head;
import dev.adder.engine.Engine;
import dev.adder.model.EncoderSettings;
import dev.adder.program.Readout;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Comparator;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * Scores documents against a query. A long document is read in overlapping windows, and gets the
 * score of its best.
 */
public final class Reranker {
  /** Best first, and equals in the order in which they were given. */
  public static final Comparator<Ranked> BEST_FIRST =
      Comparator.comparingDouble(Ranked::logit).reversed().thenComparingInt(Ranked::index);

  // With less, windows would be too many, and too short to mean anything.
  private static final int SMALLEST_SHARE_OF_WINDOW = 8;

  private record Result(int index, String document, double logit, int tokens) implements Ranked {}

  private final Engine engine;
  private final PairFormat format;
  private final EncoderSettings settings;
  private final Head head;

  Reranker(Engine engine, Readout readout, PairFormat format, EncoderSettings settings) {
    this.engine = engine;
    this.format = format;
    this.settings = settings;
    head = new Head(readout);
  }

  /** Returns the most tokens that are read together, with the query's. */
  public int window() {
    return Math.min(settings.window(engine.program()), engine.context());
  }

  /**
   * Scores each document by at most some of its first tokens, and gives them in their own order.
   */
  public Stream<Ranked> score(
      String query, Stream<String> documents, int mostTokens, Caller caller) {
    Function<String, PairFormat.Pair> pairing = format.withQuery(query);
    var inHand = new ArrayDeque<String>();
    var index = new AtomicInteger();
    Stream<Passage> passages =
        documents.map(
            document -> {
              inHand.add(document);
              return passage(pairing.apply(document), mostTokens);
            });
    return PassageReader.read(engine, head, passages, caller)
        .map(
            result ->
                new Result(
                    index.getAndIncrement(),
                    inHand.remove(),
                    result.outputs().stream().mapToDouble(output -> output[0]).max().orElseThrow(),
                    result.passage().tokens()));
  }

  private Passage passage(PairFormat.Pair pair, int mostTokens) {
    int[] document = Arrays.copyOf(pair.document(), Math.min(pair.document().length, mostTokens));
    int room = window() - pair.frame().length();
    if (room < Math.min(document.length, Math.ceilDiv(window(), SMALLEST_SHARE_OF_WINDOW)))
      throw Status.CONTEXT_FULL.error(
          "The query takes %,d of the %,d tokens that the model reads at once, which leaves too few"
              + " for a document. Shorten it.",
          pair.frame().length(), window());
    // A sentence that one window cuts is whole in the next.
    return pair.frame()
        .around(
            document, room, Math.max(1, room - room / 4), document.length < pair.document().length);
  }
}
