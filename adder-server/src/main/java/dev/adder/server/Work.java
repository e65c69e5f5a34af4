package dev.adder.server;

import dev.adder.chat.Caller;
import dev.adder.chat.Embedder;
import dev.adder.chat.Event;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import dev.adder.chat.Reply;
import dev.adder.chat.Reranker;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import dev.adder.job.Sharing;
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
  private final String apiKey;
  private final Catalogue catalogue;
  private final Metrics metrics;
  private final String id = UUID.randomUUID().toString().replace("-", "");
  private final List<Reply> replies = new ArrayList<>();
  private Catalogue.@Nullable Entry entry;

  /** Hears what one of the replies has made certain; at its end it is called even with nothing. */
  interface Reader {
    void read(int index, Reply reply, List<Event> events);
  }

  Work(Exchange exchange, Fields body, String apiKey, Catalogue catalogue, Metrics metrics) {
    this.apiKey = apiKey;
    this.exchange = exchange;
    this.body = body;
    this.catalogue = catalogue;
    this.metrics = metrics;
  }

  String id(String prefix) {
    return prefix + id;
  }

  TextModel model() {
    return entry(TextModel.Use.TEXT).model();
  }

  String modelId() {
    return entry(TextModel.Use.TEXT).id();
  }

  Embedder embedder() {
    return modelFor(
            TextModel.Use.EMBEDDINGS,
            "gives no embeddings. Serve an encoder too, such as"
                + " sentence-transformers/all-MiniLM-L6-v2")
        .embedder();
  }

  Reranker reranker() {
    return modelFor(
            TextModel.Use.RERANKING,
            "scores no documents. Serve a reranker too, such as"
                + " cross-encoder/ms-marco-MiniLM-L6-v2")
        .reranker();
  }

  private TextModel modelFor(TextModel.Use use, String lack) {
    TextModel model = entry(use).model();
    if (model.use() == use) return model;
    String does =
        switch (model.use()) {
          case TEXT -> "generates text";
          case EMBEDDINGS -> "gives embeddings";
          case RERANKING -> "is a reranker";
        };
    throw body.wrong("model", does + ", and " + lack);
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
    replies.forEach(reply -> reply.answer().cancel());
    replies.forEach(reply -> metrics.count(modelId(), reply.answer()));
  }

  private Catalogue.Entry entry(TextModel.Use use) {
    if (entry == null) entry = catalogue.select(body, use);
    return entry;
  }
}
