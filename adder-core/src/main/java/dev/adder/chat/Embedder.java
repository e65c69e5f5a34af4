package dev.adder.chat;

import dev.adder.Embedding;
import dev.adder.Status;
import dev.adder.backend.Sampler;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.model.Config;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/** Turns texts into unit vectors with an encoder, as sentence-transformers does. */
public final class Embedder {
  private static final int GGUF_MEAN = 1;
  private static final int GGUF_FIRST = 2;

  /** A text's tokens, and whether it had more. */
  public record Input(int[] tokens, boolean cut) {}

  private record Result(float[] vector, int tokens, boolean truncated) implements Embedding {}

  private final Engine engine;
  private final Tokenizer tokenizer;
  private final boolean firstOnly;
  private final int longest;
  private final EncoderQueue queue;

  /**
   * @param firstOnly whether a text's vector is its first token's state, rather than the mean of
   *     all
   * @param longest the tokens at which a text is cut
   */
  private Embedder(Engine engine, Tokenizer tokenizer, boolean firstOnly, int longest) {
    this.engine = engine;
    this.tokenizer = tokenizer;
    this.firstOnly = firstOnly;
    this.longest = longest;
    queue = new EncoderQueue(engine::encode);
  }

  static Embedder of(Checkpoint checkpoint, Engine engine, Tokenizer tokenizer) {
    Metadata pooling = checkpoint.sidecars().json("1_Pooling/config.json");
    int type =
        checkpoint
            .metadata()
            .integer(new Config(checkpoint).architecture() + ".pooling_type", 0, 99, GGUF_MEAN);
    List<String> modes =
        pooling.keys().stream()
            .filter(key -> key.startsWith("pooling_mode_") && pooling.flag(key, false))
            .toList();
    String mode =
        pooling.text(
            "pooling_mode",
            modes.isEmpty()
                ? "mean"
                : String.join("+", modes)
                    .replace("pooling_mode_", "")
                    .replaceFirst("_tokens?$", ""));
    if (type > GGUF_FIRST || !List.of("mean", "cls").contains(mode))
      throw Status.UNSUPPORTED.error(
          "%s pools its tokens neither by their mean nor by the first. Use another embedding"
              + " model.",
          checkpoint.path());
    int longest =
        checkpoint
            .sidecars()
            .json("sentence_bert_config.json")
            .integer("max_seq_length", 4, 1 << 24, Integer.MAX_VALUE);
    return new Embedder(engine, tokenizer, type == GGUF_FIRST || mode.equals("cls"), longest);
  }

  public Input read(String text) {
    int most = Math.min(longest, engine.context());
    // Text so far on cannot be among the tokens that are kept, unless nearly all before it is
    // blank.
    String start = text.substring(0, Math.min(text.length(), 1000 * most));
    int[] tokens = tokenizer.encode(Text.foreign(start), true);
    if (tokens.length <= most) return new Input(tokens, start.length() < text.length());
    int[] kept = Arrays.copyOf(tokens, most);
    if (tokenizer.isControl(tokens[tokens.length - 1])) kept[most - 1] = tokens[tokens.length - 1];
    return new Input(kept, true);
  }

  /** Returns a vector for each text; or fewer, if the reader is found to be gone. */
  public List<float[]> embed(List<int[]> texts, BooleanSupplier readerIsGone) {
    for (int[] tokens : texts) {
      if (tokens.length == 0)
        throw Status.INVALID_ARGUMENT.error("An input has no tokens. Leave it out.");
      engine.check(tokens, 0, tokens.length);
    }
    var vectors = new ArrayList<float[]>();
    while (vectors.size() < texts.size() && !readerIsGone.getAsBoolean())
      queue
          .encode(texts.subList(vectors.size(), texts.size()))
          .forEach(states -> vectors.add(pool(states)));
    return vectors;
  }

  List<Embedding> embed(List<String> texts) {
    List<Input> inputs = texts.stream().map(this::read).toList();
    List<float[]> vectors =
        embed(inputs.stream().map(Input::tokens).toList(), Thread.currentThread()::isInterrupted);
    if (vectors.size() < inputs.size())
      throw Status.CANCELLED.error("The thread was interrupted before all texts were embedded.");
    return IntStream.range(0, inputs.size())
        .<Embedding>mapToObj(
            i -> new Result(vectors.get(i), inputs.get(i).tokens.length, inputs.get(i).cut))
        .toList();
  }

  public int width() {
    return engine.program().vocabulary();
  }

  private float[] pool(float[][] states) {
    double[] sums = new double[states[0].length];
    for (int row = 0; row < (firstOnly ? 1 : states.length); row++) {
      for (int i = 0; i < sums.length; i++) sums[i] += states[row][i];
    }
    double length = Math.sqrt(Arrays.stream(sums).map(sum -> sum * sum).sum());
    if (Double.isNaN(length)) throw Sampler.notANumber();
    float[] unit = new float[sums.length];
    for (int i = 0; i < unit.length; i++) unit[i] = (float) (sums[i] / Math.max(length, 1e-12));
    return unit;
  }
}
