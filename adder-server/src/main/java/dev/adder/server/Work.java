package dev.adder.server;

import dev.adder.chat.Caller;
import dev.adder.chat.ChatRequest;
import dev.adder.chat.Embedder;
import dev.adder.chat.Event;
import dev.adder.chat.KeepAlive;
import dev.adder.chat.ModelPool;
import dev.adder.chat.Offer;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import dev.adder.chat.Reply;
import dev.adder.chat.Reranker;
import dev.adder.chat.SpeechModel;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import dev.adder.job.Sharing;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.UUID;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One request for a model's work. Closing it ends whatever is still being generated. */
final class Work implements AutoCloseable {
  final Exchange exchange;
  final Fields body;
  final long created = System.currentTimeMillis() / 1000;
  final String apiKey;
  final Catalogue catalogue;
  final Remarks remarks;
  private final long began = System.nanoTime();
  private final Metrics metrics;
  private final @Nullable Path upload;
  private final String id = UUID.randomUUID().toString().replace("-", "");
  private final List<Reply> replies = new ArrayList<>();
  private @Nullable Offer offer;
  private ModelPool.@Nullable Lease lease;
  private @Nullable TextModel model;
  private long loadNanos;

  /** Hears what one of the replies has made certain; at its end it is called even with nothing. */
  interface Reader {
    void read(int index, Reply reply, List<Event> events);
  }

  Work(
      Exchange exchange,
      Fields body,
      @Nullable Path upload,
      String apiKey,
      Catalogue catalogue,
      Metrics metrics,
      Remarks remarks) {
    this.remarks = remarks;
    this.apiKey = apiKey;
    this.exchange = exchange;
    this.body = body;
    this.upload = upload;
    this.catalogue = catalogue;
    this.metrics = metrics;
  }

  String id(String prefix) {
    return prefix + id;
  }

  /** Returns the model, once it is loaded. It stays so until this is closed. */
  TextModel model() {
    return model(TextModel.Use.TEXT);
  }

  String modelId() {
    return offer().id();
  }

  Offer offer() {
    return offer(TextModel.Use.TEXT);
  }

  Embedder embedder() {
    return model(TextModel.Use.EMBEDDINGS).embedder();
  }

  Reranker reranker() {
    return model(TextModel.Use.RERANKING).reranker();
  }

  SpeechModel speech() {
    return lease(TextModel.Use.SPEECH).speech();
  }

  /** Returns the file that came with a form. */
  Path upload() {
    return Objects.requireNonNull(upload);
  }

  /** Returns how long the request wants its model to stay loaded. */
  Duration keepAlive() {
    return body.has("keep_alive") ? KeepAlive.parse(body.get("keep_alive")) : offer().keepAlive();
  }

  long nanos() {
    return System.nanoTime() - began;
  }

  long loadNanos() {
    return loadNanos;
  }

  /**
   * Renders a conversation after what the model's name brings, and drops its first turns only if
   * that is asked for.
   */
  Prompt prompt(ChatRequest request, Options options, boolean truncates) {
    return truncates
        ? model().truncated(withPreset(request), options.sampling().maxTokens())
        : model().prompt(withPreset(request), ChatRequest.today());
  }

  ChatRequest withPreset(ChatRequest request) {
    return request.withMessages(offer().preset().applyTo(request.messages()));
  }

  Caller caller() {
    return new Caller(sharing(), exchange::isGone);
  }

  /** Returns whose pages this may reuse: those of the same key, salt and end user. */
  Sharing sharing() {
    List<String> owner =
        Stream.of(
                apiKey,
                body.get("cache_salt"),
                body.get("user"),
                body.get("safety_identifier"),
                body.object("metadata").get("user_id"))
            .map(part -> Objects.toString(part, ""))
            .toList();
    return new Sharing(
        owner.stream().allMatch(String::isEmpty) ? "" : Json.write(owner),
        body.flag("store", true));
  }

  void countPrompt(long tokens) {
    metrics.countPrompt(modelId(), tokens);
  }

  /** Starts some answers to a prompt. */
  void start(Prompt prompt, Options options, int count) {
    for (int i = 0; i < count; i++) replies.add(model().reply(prompt, options.variant(i)));
  }

  List<Reply> replies() {
    return replies;
  }

  /** Reads every reply to its end, a token of each in turn. */
  void read(Reader reader) {
    while (!replies.stream().allMatch(Reply::hasEnded)) {
      for (int i = 0; i < replies.size(); i++) {
        exchange.flush();
        if (!replies.get(i).hasEnded())
          reader.read(i, replies.get(i), replies.get(i).next(exchange::isGone));
      }
    }
  }

  @Override
  public void close() {
    try {
      replies.forEach(reply -> reply.answer().cancel());
      replies.forEach(reply -> metrics.count(modelId(), reply.answer()));
    } finally {
      if (lease != null) lease.close();
    }
  }

  private TextModel model(TextModel.Use use) {
    if (model == null) model = lease(use).model();
    return model;
  }

  private ModelPool.Lease lease(TextModel.Use use) {
    if (lease == null) {
      lease = catalogue.pool().acquire(offer(use), keepAlive(), exchange::isGone);
      loadNanos = nanos();
    }
    return lease;
  }

  private Offer offer(TextModel.Use use) {
    if (offer == null) offer = catalogue.select(body.text("model", ""), use);
    return offer;
  }
}
