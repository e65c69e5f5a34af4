package dev.adder.chat;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Status;
import dev.adder.backend.Sampler;
import dev.adder.engine.Engine;
import dev.adder.engine.Job;
import dev.adder.job.JobOutput;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Turns texts into unit vectors with an encoder, as sentence-transformers does. Where that would
 * cut a text, this reads it in windows, and takes the mean of their vectors, weighted by length.
 */
public final class Embedder {

  // A long list joins the queue a part at a time, so that it does not hold others up.
  private static final int STARTED_TOGETHER = 256;

  /** A text's tokens without those around them, and whether it had more. */
  public record Input(int[] tokens, boolean cut) {}

  private record Result(float[] vector, int tokens, boolean truncated) implements Embedding {}

  private record Window(int text, int length, int[] tokens) {}

  private final Engine engine;
  private final Tokenizer tokenizer;
  private final EncoderProfile profile;
  private final int[] opening;
  private final int[] closing;

  Embedder(Engine engine, Tokenizer tokenizer, EncoderProfile profile) {
    this.engine = engine;
    this.tokenizer = tokenizer;
    this.profile = profile;
    opening = tokenizer.opening();
    closing = tokenizer.closing();
  }

  /** Returns the most tokens that are read together, with those around them. */
  public int window() {
    return Math.min(profile.window(), engine.context());
  }

  public Input read(String text, EmbeddingOptions options) {
    // Text so far on cannot be among the tokens that are kept, unless nearly all before it is
    // blank.
    String read =
        options.truncate() ? text.substring(0, Math.min(text.length(), 1000 * window())) : text;
    int[] tokens =
        tokenizer.encode(
            Text.foreign(profile.lowercases() ? read.toLowerCase(Locale.ROOT) : read), false);
    return input(tokens, read.length() < text.length(), options);
  }

  /** Takes a text that the caller has tokenised, with the tokens around it. */
  public Input read(int[] ids, EmbeddingOptions options) {
    int end = ids.length - closing.length;
    if (end < opening.length
        || !Arrays.equals(ids, 0, opening.length, opening, 0, opening.length)
        || !Arrays.equals(ids, end, ids.length, closing, 0, closing.length))
      throw Status.INVALID_ARGUMENT.error(
          "The token ids do not start with %s and end with %s, so they are not from this model's"
              + " tokenizer. Send text; in LangChain's OpenAIEmbeddings, set"
              + " check_embedding_ctx_length=False.",
          Arrays.toString(opening), Arrays.toString(closing));
    return input(Arrays.copyOfRange(ids, opening.length, end), false, options);
  }

  private Input input(int[] tokens, boolean cut, EmbeddingOptions options) {
    return options.truncate() && tokens.length > room()
        ? new Input(Arrays.copyOf(tokens, room()), true)
        : new Input(tokens, cut);
  }

  private int room() {
    return Math.max(1, window() - opening.length - closing.length);
  }

  /** Embeds each input, unless the reader is found to be gone. */
  public List<Embedding> embed(List<Input> inputs, BooleanSupplier readerIsGone) {
    var windows = new ArrayList<Window>();
    for (int text = 0; text < inputs.size(); text++)
      addWindows(text, inputs.get(text).tokens, windows);
    var jobs = new ArrayDeque<Job>();
    var results = new ArrayList<Embedding>();
    double[] sum = new double[width()];
    int tokens = 0;
    try {
      for (int done = 0, started = 0; done < windows.size(); ) {
        if (jobs.size() < STARTED_TOGETHER && started < windows.size()) {
          jobs.addAll(
              engine.encode(
                  windows
                      .subList(started, Math.min(windows.size(), started + STARTED_TOGETHER))
                      .stream()
                      .map(Window::tokens)
                      .toList()));
          started = done + jobs.size();
        }
        float[] vector = unit(await(jobs.removeFirst(), readerIsGone));
        Window window = windows.get(done++);
        for (int i = 0; i < sum.length; i++)
          sum[i] += (double) Math.max(1, window.length) * vector[i];
        tokens += window.tokens.length;
        if (done < windows.size() && windows.get(done).text == window.text) continue;
        results.add(
            new Result(
                tokens == window.tokens.length ? vector : unit(sum),
                tokens,
                inputs.get(window.text).cut));
        Arrays.fill(sum, 0);
        tokens = 0;
      }
    } finally {
      jobs.forEach(Job::cancel);
    }
    return List.copyOf(results);
  }

  private static double[] await(Job job, BooleanSupplier readerIsGone) {
    return switch (job.next(readerIsGone)) {
      case JobOutput.Pooled pooled -> pooled.values();
      case JobOutput.Failure failure -> throw failure.unchecked();
      default ->
          throw Status.CANCELLED.error("The work was interrupted before all texts were embedded.");
    };
  }

  private void addWindows(int text, int[] tokens, List<Window> windows) {
    int room = room();
    for (int from = 0; from < Math.max(1, tokens.length); from += room) {
      int[] own = Arrays.copyOfRange(tokens, from, Math.min(tokens.length, from + room));
      int[] framed = Stream.of(opening, own, closing).flatMapToInt(IntStream::of).toArray();
      if (framed.length == 0)
        throw Status.INVALID_ARGUMENT.error("An input has no tokens. Leave it out.");
      engine.check(framed, 0, framed.length);
      windows.add(new Window(text, own.length, framed));
    }
  }

  public int width() {
    return engine.program().outputRows().getFirst().width();
  }

  private static float[] unit(double[] sums) {
    double length = Math.sqrt(Arrays.stream(sums).map(sum -> sum * sum).sum());
    if (Double.isNaN(length)) throw Sampler.notANumber();
    float[] unit = new float[sums.length];
    for (int i = 0; i < unit.length; i++) unit[i] = (float) (sums[i] / Math.max(length, 1e-12));
    return unit;
  }
}
