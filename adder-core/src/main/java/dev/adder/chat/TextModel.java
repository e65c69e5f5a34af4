package dev.adder.chat;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Chat;
import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Listener;
import dev.adder.Ranked;
import dev.adder.Request;
import dev.adder.Response;
import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import dev.adder.backend.NativeAccess;
import dev.adder.engine.Adapter;
import dev.adder.engine.Engine;
import dev.adder.engine.ModelFinder;
import dev.adder.engine.Sequence;
import dev.adder.engine.Task;
import dev.adder.format.Checkpoint;
import dev.adder.grammar.Constraint;
import dev.adder.grammar.Lexicon;
import dev.adder.io.Bisection;
import dev.adder.io.Json;
import dev.adder.io.Lazy;
import dev.adder.job.JobOutput;
import dev.adder.job.Occupancy;
import dev.adder.model.Config;
import dev.adder.model.EncoderSettings;
import dev.adder.program.Readout;
import dev.adder.text.Text;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.io.ByteArrayOutputStream;
import java.nio.file.Path;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Gatherers;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** An engine with the model's tokenizer, template and advice on sampling. */
public final class TextModel implements PooledModel {
  private static final int COUNTED_PAST_CONTEXT = 100_000;

  /** What a model is for. */
  public enum Use {
    TEXT,
    EMBEDDINGS,
    RERANKING,
    SPEECH
  }

  private final Engine engine;
  private final WholePictures wholePictures = new WholePictures();
  private final Adapter adapter;
  private final TextProfile profile;
  private final SamplingDefaults defaults;
  private final Listener listener;
  private final Optional<Embedder> embedder;
  private final Optional<Reranker> reranker;
  private final Set<Integer> markers;
  private final Lazy<ChatFormat> format;
  private final Lazy<Lexicon> lexicon;

  private TextModel(Checkpoint checkpoint, Engine engine, Settings settings) {
    this.engine = engine;
    listener = settings.listener();
    profile = TextProfile.of(Engine.textFiles(checkpoint, settings));
    defaults = new SamplingDefaults(new Config(checkpoint).advice(profile.sampling()));
    Optional<Readout> readout = engine.program().readout();
    embedder =
        readout
            .filter(it -> !it.scores())
            .map(
                it ->
                    new Embedder(
                        engine, it, profile.tokenizer(), EncoderSettings.of(checkpoint), listener));
    reranker =
        readout
            .filter(Readout::scores)
            .map(
                it -> {
                  var own = EncoderSettings.of(checkpoint);
                  return new Reranker(
                      engine, it, PairFormat.of(checkpoint, engine.program(), profile, own), own);
                });
    markers =
        ToolSyntax.MARKERS.stream()
            .map(profile.tokenizer()::id)
            .filter(profile.tokenizer()::isControl)
            .collect(Collectors.toSet());
    adapter = engine.adapter("");
    format =
        new Lazy<>(
            () -> new ChatFormat(requireNonNull(profile.template()), templateVariables(profile)));
    lexicon =
        new Lazy<>(() -> new Lexicon(engine.program().vocabulary(), token -> bytes(token, true)));
  }

  private TextModel(TextModel base, Adapter adapter) {
    this.adapter = adapter;
    engine = base.engine;
    profile = base.profile;
    defaults = base.defaults;
    listener = base.listener;
    embedder = base.embedder;
    reranker = base.reranker;
    markers = base.markers;
    format = base.format;
    lexicon = base.lexicon;
  }

  /** Opens a model and reads its weights. */
  public static TextModel load(String model, Settings settings) {
    return open(model, settings).loaded();
  }

  TextModel loaded() {
    try {
      engine.load();
      return this;
    } catch (RuntimeException e) {
      close();
      throw e;
    }
  }

  /** Opens a model, leaving its weights until the first answer starts. */
  public static TextModel open(String model, Settings settings) {
    NativeAccess.check(settings.listener());
    return open(ModelFinder.openForText(model, settings), settings);
  }

  static TextModel open(Checkpoint checkpoint, Settings settings) {
    var engine = new Engine(checkpoint, settings);
    try {
      engine.loadIfQuick();
      return new TextModel(checkpoint, engine, settings);
    } catch (RuntimeException e) {
      engine.close();
      throw e;
    }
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

  @Override
  public TextModel withAdapter(String name) {
    return new TextModel(this, engine.adapter(name));
  }

  public Engine engine() {
    return engine;
  }

  @Override
  public String device() {
    return engine.load();
  }

  @Override
  public int places() {
    return use() == Use.TEXT ? parallel() : 1;
  }

  @Override
  public long heldBytes() {
    return engine.heldBytes();
  }

  @Override
  public Occupancy occupancy() {
    return engine.currentLoad();
  }

  /** Returns how many answers run at once. */
  public int parallel() {
    return engine.parallel();
  }

  @Override
  public Optional<AdderException> damage() {
    return engine.damage();
  }

  /**
   * Returns the token that stands for each of a picture's in a prompt, or -1 if the model has none.
   */
  public int picturePad() {
    int pad = sees() ? profile.tokenizer().id(engine.sight().tower().markers().pad()) : -1;
    return pad < engine.program().tokens() ? pad : -1;
  }

  @Override
  public boolean sees() {
    return engine.sight().sees();
  }

  public boolean hasChatTemplate() {
    return profile.template() != null;
  }

  /** Returns a token's text, which for a control token is its name. */
  public byte[] spelling(int token) {
    byte[] bytes = bytes(token, false);
    return bytes.length > 0 ? bytes : profile.tokenizer().piece(token).getBytes(UTF_8);
  }

  /**
   * Returns the tokens of a prompt that the caller has formatted, in which control tokens count as
   * such.
   */
  public int[] formattedTokens(String text) {
    return tokens(Text.trusted(text));
  }

  /** Returns the tokens of text in which control tokens count as such, however many they are. */
  public int[] tokenize(String text, boolean framed) {
    return profile.tokenizer().encode(Text.trusted(text), framed);
  }

  /** Returns the text of some tokens, with control tokens by their names. */
  public String detokenize(int[] tokens) {
    var bytes = new ByteArrayOutputStream();
    for (int token : tokens) {
      if (token < 0 || token >= profile.tokenizer().size())
        throw Status.INVALID_ARGUMENT.error(
            "Token %d is outside the model's vocabulary of %,d.",
            token, profile.tokenizer().size());
      bytes.writeBytes(spelling(token));
    }
    return bytes.toString(UTF_8);
  }

  /** Gives each of a prompt's tokens but the first its log probability. */
  public List<JobOutput.Token> score(int[] tokens, int alternatives, Caller caller) {
    requireDecoder();
    return engine.score(tokens, adapter, alternatives, caller.isGone());
  }

  Listener listener() {
    return listener;
  }

  public TextProfile profile() {
    return profile;
  }

  public Use use() {
    return embedder.isPresent() ? Use.EMBEDDINGS : reranker.isPresent() ? Use.RERANKING : Use.TEXT;
  }

  /** Returns what makes embeddings, or throws if the model is of another kind. */
  public Embedder embedder() {
    return embedder.orElseThrow(
        () ->
            Status.UNSUPPORTED.error(
                "The model %s, and gives no embeddings. Use an embedding model, such as"
                    + " sentence-transformers/all-MiniLM-L6-v2.",
                reranker.isPresent() ? "is a reranker" : "writes text"));
  }

  /** Returns what scores documents, or throws if the model is of another kind. */
  public Reranker reranker() {
    return reranker.orElseThrow(
        () ->
            Status.UNSUPPORTED.error(
                "The model %s, and scores no documents. Use a reranker, such as"
                    + " cross-encoder/ms-marco-MiniLM-L6-v2.",
                embedder.isPresent() ? "gives embeddings" : "writes text"));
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
    format();
    return new Conversation(this, system);
  }

  @Override
  public Stream<String> complete(String prompt, Sampling sampling) {
    return continuation(Text.foreign(prompt), sampling, null).pieces();
  }

  @Override
  public Response answer(Request request) {
    return new Reading(question(request).start(this));
  }

  @Override
  public int countTokens(Request request) {
    return question(request).count(this);
  }

  private static Question question(Request request) {
    if (request instanceof Question question) return question;
    throw Status.INVALID_ARGUMENT.error("The request is not Adder's own. Make it with Request.of.");
  }

  @Override
  public Stream<Response> answerAll(Stream<Request> requests) {
    requireDecoder();
    // More are in hand than run, so that one long answer does not leave the batch empty.
    return requests
        .sequential()
        .gather(
            Gatherers.mapConcurrent(
                4 * engine.parallel(), request -> Reading.whole(() -> answer(request))));
  }

  @Override
  public List<Embedding> embed(List<String> texts) {
    return embed(texts, EmbeddingOptions.defaults());
  }

  @Override
  public List<Embedding> embed(List<String> texts, EmbeddingOptions options) {
    try (Stream<Embedding> all = embedAll(texts.stream(), options)) {
      return all.toList();
    }
  }

  @Override
  public Stream<Embedding> embedAll(Stream<String> texts, EmbeddingOptions options) {
    Embedder encoder = embedder();
    return encoder.embed(texts.map(text -> encoder.read(text, options)), options, Caller.READER);
  }

  @Override
  public List<Ranked> rerank(String query, List<String> documents) {
    try (Stream<Ranked> all =
        reranker().score(query, documents.stream(), Integer.MAX_VALUE, Caller.READER)) {
      return all.sorted(Reranker.BEST_FIRST).toList();
    }
  }

  @Override
  public Transcript transcribe(Path recording, TranscriptionOptions options) {
    throw SpeechModel.cannotHear();
  }

  @Override
  public Transcript transcribe(byte[] recording, TranscriptionOptions options) {
    throw SpeechModel.cannotHear();
  }

  @Override
  public Transcript transcribe(float[] samples, TranscriptionOptions options) {
    throw SpeechModel.cannotHear();
  }

  @Override
  public int context() {
    return embedder
        .map(Embedder::window)
        .or(() -> reranker.map(Reranker::window))
        .orElseGet(engine::context);
  }

  /** Continues text with no template, in JSON if there is a schema. */
  public Answer continuation(Text text, Sampling sampling, @Nullable Object schema) {
    return answer(Prompt.plain(tokens(text), schema), Options.of(sampling), null);
  }

  /** Returns the tokens of text that is to be continued. */
  public int[] tokens(Text text) {
    checkPlausible(text.length());
    return encode(text, Tokenizer.Frame.WHOLE);
  }

  /**
   * Renders a conversation. A schema is shown to the model too, unless it would crowd out the rest.
   */
  public Prompt prompt(ChatRequest request, LocalDateTime now) {
    Rendered rendered = Rendered.of(format(), withSchemaShown(request), now, this);
    checkPlausible(rendered.characters());
    if (rendered.pictureTokens() > engine.context())
      throw Status.CONTEXT_FULL.error(
          "The pictures take %,d tokens, but the context holds %,d. Leave some out, or lower"
              + " --image-tokens.",
          rendered.pictureTokens(), engine.context());
    Rendered.Tokens tokens = rendered.encode(this::encode);
    Text text = rendered.end();
    return new Prompt(
        tokens.ids(),
        true,
        format().endsInThought(text),
        request.tools(),
        format().syntax(request),
        format().thoughts(),
        format().rule(request, text),
        request.schema() != null || request.tools().required(),
        request.thinkingBudget(),
        tokens.spans());
  }

  private ChatRequest withSchemaShown(ChatRequest request) {
    String schema = Json.write(request.schema());
    var messages = new ArrayList<>(request.messages());
    int question = messages.stream().map(Message::role).toList().lastIndexOf("user");
    if (request.schema() == null
        || schema.length() >= engine.context() / 2
        || request.continues()
        || question < 0) return request;
    // Small models would copy a schema that says no more than this.
    String wish =
        Map.of("type", "object").equals(request.schema())
            ? "Answer in JSON."
            : "Answer in JSON that follows this schema: " + schema;
    // It stays beside the question, whatever calls and results have come since.
    messages.add(question + 1, Message.of("user", wish));
    return request.withMessages(messages);
  }

  /** Returns a prompt, unless it has more than some tokens. */
  public static Optional<Prompt> fitting(int tokens, Supplier<Prompt> prompt) {
    try {
      return Optional.of(prompt.get()).filter(made -> made.tokens().length <= tokens);
    } catch (AdderException e) {
      if (e.status() != Status.CONTEXT_FULL) throw e;
      return Optional.empty();
    }
  }

  /**
   * Renders a conversation without as many of its first turns as leave room for an answer. No
   * result is left without its call.
   */
  public Prompt truncated(ChatRequest request, int maxTokens) {
    List<Message> all = request.messages();
    int[] turns =
        IntStream.range(0, all.size())
            .filter(i -> i == 0 || all.get(i).role().equals("user"))
            .toArray();
    IntFunction<Prompt> without =
        dropped ->
            prompt(
                request.withMessages(
                    IntStream.range(0, all.size())
                        .filter(i -> i >= turns[dropped] || all.get(i).role().equals("system"))
                        .mapToObj(all::get)
                        .toList()),
                ChatRequest.today());
    int room = context() - Math.min(maxTokens, context() / 8);
    return fitting(room, () -> without.apply(0))
        .orElseGet(() -> without.apply(fewestDropped(turns.length - 1, room, without)));
  }

  /** Returns the fewest of some turns without which a prompt is within some tokens, or else all. */
  public static int fewestDropped(int turns, int tokens, IntFunction<Prompt> without) {
    return Bisection.first(
        0, turns, dropped -> fitting(tokens, () -> without.apply(dropped)).isPresent());
  }

  /** Counts a conversation's tokens, even if they are more than the context holds. */
  public int count(ChatRequest request, LocalDateTime now) {
    return Rendered.of(format(), withSchemaShown(request), now, this).count(this::count);
  }

  int count(Text text, Tokenizer.Frame frame) {
    var count = new AtomicInteger();
    profile.tokenizer().encode(text, frame, _ -> count.incrementAndGet());
    return count.get();
  }

  public Reply reply(Prompt prompt, Options options) {
    return new Reply(answer(prompt, options, null));
  }

  /**
   * Returns a token's text. In a chat, the markers of reasoning and of calls have theirs even as
   * control tokens.
   */
  public byte[] bytes(int token, boolean inChat) {
    return inChat && markers.contains(token)
        ? profile.tokenizer().piece(token).getBytes(UTF_8)
        : profile.tokenizer().bytes(token);
  }

  @Override
  public void warmUp() {
    engine.warmUp();
    if (use() != Use.TEXT) return;
    lexicon.get();
    if (profile.template() != null) format();
  }

  @Override
  public void close() {
    engine.close();
  }

  Answer answer(Prompt prompt, Options options, @Nullable Sequence kept) {
    requireDecoder();
    int[] tokens = prompt.tokens();
    if (tokens.length == 0)
      throw Status.INVALID_ARGUMENT.error("The prompt is empty. Give some text to continue.");
    engine.check(tokens, 0, tokens.length);
    prompt
        .spans()
        .pictures()
        .forEach(picture -> wholePictures.check(picture, options.sharing().owner()));
    int vocabulary = engine.program().vocabulary();
    if (options.bias().keySet().stream().anyMatch(token -> token < 0 || token >= vocabulary))
      throw Status.INVALID_ARGUMENT.error(
          "logit_bias names a token outside the model's vocabulary of %,d.", vocabulary);
    Sampling sampling = options.sampling();
    Constraint constraint =
        prompt.rule() == null
            ? null
            : new Constraint(
                lexicon.get(), profile.endTokens(), prompt.rule(), prompt.thinkingBudget());
    var task =
        new Task(
            tokens,
            sampling.maxTokens(),
            options.endless() && constraint == null ? Set.of() : profile.endTokens(),
            defaults.choice(sampling),
            sampling.seed().isPresent(),
            defaults.penalties(sampling, tokens.length, options.bias()),
            constraint,
            options.alternatives(),
            profile.suppressedTokens(),
            options.sharing(),
            prompt.spans());
    return new Answer(
        this,
        prompt,
        sampling.maxTokens() == 0 ? null : engine.start(task, kept, adapter),
        prompt.isJson() ? List.of() : sampling.stop());
  }

  private void requireDecoder() {
    if (use() != Use.TEXT) throw engine.givesNoText();
  }

  private ChatFormat format() {
    requireDecoder();
    if (profile.template() == null)
      throw Status.UNSUPPORTED.error(
          "The model has no chat template. Have it continue plain text, or use its instruct"
              + " version.");
    return format.get();
  }

  /** Refuses, without the cost of reading it, text too long to fit however it is tokenised. */
  void checkPlausible(int characters) {
    int fewest = characters / Math.max(1, profile.tokenizer().longestToken());
    if (fewest > engine.context() + COUNTED_PAST_CONTEXT / 10)
      throw engine.tooLong(String.format(Locale.ROOT, "over %,d", fewest));
  }

  private int[] encode(Text text, Tokenizer.Frame frame) {
    int limit = 2 * engine.context() + COUNTED_PAST_CONTEXT;
    IntStream.Builder tokens = IntStream.builder();
    var count = new AtomicInteger();
    profile
        .tokenizer()
        .encode(
            text,
            frame,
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
