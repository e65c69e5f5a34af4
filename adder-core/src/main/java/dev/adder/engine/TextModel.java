package dev.adder.engine;

import dev.adder.text.TextFiles;

import dev.adder.Chat;
import dev.adder.Listener;
import dev.adder.Model;
import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.hub.Hub;
import dev.adder.model.Config;
import dev.adder.template.Template;
import dev.adder.text.Text;
import dev.adder.text.TextProfile;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** An engine with the model's tokenizer, template and advice on sampling. */
public final class TextModel implements Model {
  private static final int COUNTED_PAST_CONTEXT = 100_000;

  private final Engine engine;
  private final TextProfile profile;
  private final SamplingDefaults defaults;
  private final Listener listener;

  private TextModel(
      Engine engine, TextProfile profile, SamplingDefaults defaults, Listener listener) {
    this.engine = engine;
    this.profile = profile;
    this.defaults = defaults;
    this.listener = listener;
  }

  /** Opens a model and reads its weights. */
  public static TextModel load(String model, Settings settings) {
    TextModel opened = open(model, settings);
    try {
      opened.engine.load();
      return opened;
    } catch (RuntimeException e) {
      opened.close();
      throw e;
    }
  }

  /** Opens a model, leaving its weights until the first answer is read. */
  public static TextModel open(String model, Settings settings) {
    var hub = new Hub(System.getenv(), settings.listener());
    Checkpoint checkpoint = Checkpoint.open(hub.locate(model, false));
    var engine = new Engine(checkpoint, settings);
    try {
      engine.loadIfQuick();
      TextProfile profile = TextProfile.of(textFiles(checkpoint, settings));var defaults =
          new SamplingDefaults(
              profile.sampling(), new Config(checkpoint).architecture().equals("nanbeige"));
      return new TextModel(engine, profile, defaults, settings.listener());
    } catch (RuntimeException e) {
      engine.close();
      throw e;
    }
  }

  /** Finds the tokenizer that the settings name, or else the checkpoint's own. */
public static TextFiles textFiles(Checkpoint checkpoint, Settings settings) {
 return settings.tokenizer().map(source -> TextFiles.at(new Hub(System.getenv(), settings.listener()).locate(source, true))).orElseGet(() -> TextFiles.of(checkpoint));
}

/** Returns what transformers gives every template, in a map that may be added to. */
  public static Map<String, @Nullable Object> templateVariables(TextProfile profile) {
    var variables = new HashMap<String, @Nullable Object>();
    profile
        .tokenizer()
        .namedTokens()
        .forEach((name, token) -> variables.put(name, Text.trusted(token)));
    variables.put("tools", null);
    variables.put("documents", null);
    variables.put("add_generation_prompt", false);
    return variables;
  }

  public Engine engine() {
    return engine;
  }

  public TextProfile profile() {
    return profile;
  }

  SamplingDefaults defaults() {
    return defaults;
  }

  @Override
  public Chat chat() {
    return conversation(null);
  }

  @Override
  public Chat chat(String system) {
    return conversation(system);
  }

  public Conversation conversation(@Nullable String system) {
    if (profile.template() == null)
      throw Status.UNSUPPORTED.error(
          "The model has no chat template. Have it continue plain text, or use its instruct"
              + " version.");
    return new Conversation(this, new Template(profile.template()), system);
  }

  @Override
  public Stream<String> complete(String prompt, Sampling sampling) {
    return continuation(Text.foreign(prompt), sampling).pieces();
  }

  /** Continues text with no template. */
  public Answer continuation(Text prompt, Sampling sampling) {
    checkPlausible(prompt.length());
    return answer(new Sequence(), encode(prompt, true), sampling, false);
  }

  @Override
  public void close() {
    engine.close();
  }

  Answer answer(Sequence sequence, int[] prompt, Sampling sampling, boolean isTurn) {
    if (prompt.length == 0)
      throw Status.INVALID_ARGUMENT.error("The prompt is empty. Give some text to continue.");
    engine.checkFits(prompt.length);
    return new Answer(this, sequence, prompt, sampling, isTurn);
  }

  /** Refuses, without the cost of reading it, text too long to fit however it is tokenised. */
  void checkPlausible(int characters) {
    int fewest = characters / Math.max(1, profile.tokenizer().longestToken());
    if (fewest > engine.context() + COUNTED_PAST_CONTEXT / 10)
      throw engine.tooLong(String.format(Locale.ROOT, "over %,d", fewest));
  }

  int[] encode(Text text, boolean framed) {
    int limit = 2 * engine.context() + COUNTED_PAST_CONTEXT;
    IntStream.Builder tokens = IntStream.builder();
    var count = new AtomicInteger();
    profile
        .tokenizer()
        .encode(
            text,
            framed,
            token -> {
              if (count.incrementAndGet() > limit)
                throw engine.tooLong(String.format(Locale.ROOT, "over %,d", limit));
              tokens.add(token);
            });
    return tokens.build().toArray();
  }

  @SuppressWarnings("AnnotateFormatMethod")
  void notice(String format, Object... arguments) {
    listener.notice(String.format(Locale.ROOT, format, arguments));
  }
}
