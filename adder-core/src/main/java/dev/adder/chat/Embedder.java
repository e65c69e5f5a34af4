package dev.adder.chat;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.backend.Head;
import dev.adder.engine.Engine;
import dev.adder.model.EncoderSettings;
import dev.adder.program.Readout;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.util.Arrays;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Turns texts into unit vectors, as sentence-transformers does. Where that would cut a text, this
 * reads it in windows, and takes the mean of their vectors, weighted by length.
 */
public final class Embedder {
  // Text further on cannot be among the tokens that are kept, unless nearly all before it is blank.
  private static final int MOST_CHARACTERS_PER_TOKEN = 1000;

  private record Result(float[] vector, int tokens, boolean truncated) implements Embedding {}

  private final Engine engine;
  private final Tokenizer tokenizer;
  private final EncoderSettings settings;
  private final Listener listener;
  private final Head head;
  private final int width;
  private final int[] opening;
  private final int[] closing;
  private final AtomicBoolean toldOfNoPrompts = new AtomicBoolean();

  Embedder(
      Engine engine,
      Readout readout,
      Tokenizer tokenizer,
      EncoderSettings settings,
      Listener listener) {
    this.engine = engine;
    this.tokenizer = tokenizer;
    this.settings = settings;
    this.listener = listener;
    head = new Head(readout);
    width = readout.width(engine.program().outputRows().getFirst().width());
    opening = tokenizer.opening();
    closing = tokenizer.closing();
  }

  /** Returns the most tokens that are read together, with those around them. */
  public int window() {
    return Math.min(settings.window(engine.program()), engine.context());
  }

  /**
   * Returns the length of the vectors that some options give, or throws if the model has no such.
   */
  public int width(EmbeddingOptions options) {
    int wanted = options.dimensions().orElse(width);
    if (wanted > width)
      throw Status.INVALID_ARGUMENT.error(
          "The model gives %d dimensions, so it cannot give %d. Ask for no more, or leave the"
              + " number out.",
          width, wanted);
    return wanted;
  }

  public Passage read(String text, EmbeddingOptions options) {
    String prompt = options.inputType().map(this::promptFor).orElseGet(settings::defaultPrompt);
    String kept =
        options.truncate()
            ? text.substring(
                0, (int) Math.min(text.length(), (long) MOST_CHARACTERS_PER_TOKEN * window()))
            : text;
    int[] tokens = tokens(prompt, kept);
    // Some models put nothing around a text, and a vector needs a token.
    if (tokens.length + opening.length + closing.length == 0)
      tokens = new int[] {IntStream.of(tokens("", " ")).findFirst().orElse(0)};
    return passage(tokens(prompt, ""), tokens, kept.length() < text.length(), options);
  }

  /** Takes a text that the caller has tokenised, with the tokens around it. */
  public Passage read(int[] ids, EmbeddingOptions options) {
    int end = ids.length - closing.length;
    if (end < opening.length
        || !Arrays.equals(ids, 0, opening.length, opening, 0, opening.length)
        || !Arrays.equals(ids, end, ids.length, closing, 0, closing.length))
      throw Status.INVALID_ARGUMENT.error(
          "The token ids do not start with %s and end with %s, so they are not from this model's"
              + " tokenizer. Send text; in LangChain's OpenAIEmbeddings, set"
              + " check_embedding_ctx_length=False.",
          Arrays.toString(opening), Arrays.toString(closing));
    int[] prompt = tokens(options.inputType().map(this::promptFor).orElse(""), "");
    return passage(
        prompt,
        Passage.joined(prompt, Arrays.copyOfRange(ids, opening.length, end)),
        false,
        options);
  }

  private String promptFor(EmbeddingOptions.InputType type) {
    String query = settings.prompt("query");
    String document = settings.prompt("document", "passage", "corpus");
    if (query.isEmpty() && document.isEmpty() && !toldOfNoPrompts.getAndSet(true))
      listener.notice(
          "The model's files name no prompt for queries or documents, so none is added. If its card"
              + " asks for one, start each text with it.");
    return type == EmbeddingOptions.InputType.QUERY ? query : document;
  }

  private int[] tokens(String prompt, String text) {
    return tokenizer.encode(
        new Text.Builder().add(cased(prompt)).add(Text.foreign(cased(text))).build(), false);
  }

  private String cased(String text) {
    return settings.lowercases() ? text.toLowerCase(Locale.ROOT) : text;
  }

  // A prompt's last token may have joined the text's first.
  private Passage passage(int[] prompt, int[] tokens, boolean cut, EmbeddingOptions options) {
    int shared = Passage.commonStart(prompt, tokens);
    var frame =
        new Passage.Frame(
            Passage.joined(opening, Arrays.copyOf(tokens, shared)),
            closing,
            prompt.length == 0 ? 0 : opening.length + prompt.length);
    int room = window() - frame.length();
    if (room < 1) throw engine.tooLong("over " + frame.length());
    int end = options.truncate() ? Math.min(tokens.length, shared + room) : tokens.length;
    return frame.around(
        Arrays.copyOfRange(tokens, shared, end), room, room, cut || end < tokens.length);
  }

  public Stream<Embedding> embed(
      Stream<Passage> passages, EmbeddingOptions options, Caller caller) {
    int wanted = width(options);
    return PassageReader.read(engine, head, passages, caller)
        .map(
            result ->
                new Result(
                    Head.unit(mean(result), wanted),
                    result.passage().tokens(),
                    result.passage().cut()));
  }

  private float[] mean(PassageReader.Result result) {
    if (result.outputs().size() == 1) return result.outputs().getFirst();
    double[] sums = new double[width];
    for (int window = 0; window < result.outputs().size(); window++) {
      float[] vector = Head.unit(result.outputs().get(window), width);
      for (int i = 0; i < width; i++)
        sums[i] += (double) result.passage().lengths()[window] * vector[i];
    }
    float[] mean = new float[width];
    for (int i = 0; i < width; i++) mean[i] = (float) sums[i];
    return mean;
  }
}
