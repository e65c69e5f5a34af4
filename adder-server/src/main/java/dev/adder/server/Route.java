package dev.adder.server;

import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;

/**
 * A route that takes a body: JSON, or else a form with a file.
 *
 * @param ownOptions the names that have a meaning here, though elsewhere they are refused
 */
record Route(Protocol protocol, Consumer<Work> handler, Set<String> ownOptions, boolean takesForm) {
  private Route(Protocol protocol, Consumer<Work> handler, String... ownOptions) {
    this(protocol, handler, Set.of(ownOptions), false);
  }

  private static Route forSpeech(boolean translates) {
    return new Route(
        Protocol.OPENAI, work -> Transcriptions.answer(work, translates), Set.of(), true);
  }

  /** Returns each by its path. */
  static Map<String, Route> all(boolean allowsPull) {
    var responses = new ResponseStore();
    var reranking = new Route(Protocol.OPENAI, Reranking::answer, "documents");
    return Map.ofEntries(
        Map.entry("/v1/chat/completions", new Route(Protocol.OPENAI, ChatCompletions::answer)),
        Map.entry("/v1/completions", new Route(Protocol.OPENAI, Completions::answer)),
        Map.entry(
            "/v1/responses",
            new Route(Protocol.RESPONSES, work -> Responses.answer(work, responses))),
        Map.entry("/v1/embeddings", new Route(Protocol.OPENAI, Embeddings::answer)),
        Map.entry("/v1/audio/transcriptions", forSpeech(false)),
        Map.entry("/v1/audio/translations", forSpeech(true)),
        Map.entry("/rerank", reranking),
        Map.entry("/v1/rerank", reranking),
        Map.entry("/v2/rerank", reranking),
        Map.entry("/v1/messages", new Route(Protocol.ANTHROPIC, Messages::answer)),
        Map.entry("/v1/messages/count_tokens", new Route(Protocol.ANTHROPIC, Messages::count)),
        Map.entry("/tokenize", new Route(Protocol.OPENAI, Tokens::tokenize)),
        Map.entry("/detokenize", new Route(Protocol.OPENAI, Tokens::detokenize)),
        Map.entry(
            "/infill",
            new Route(Protocol.OPENAI, Infilling::answer, "n_indent", "t_max_predict_ms")),
        Map.entry("/api/chat", new Route(Protocol.OLLAMA, OllamaAnswers::chat, "format")),
        Map.entry(
            "/api/generate",
            new Route(Protocol.OLLAMA, OllamaAnswers::generate, "format", "images")),
        Map.entry("/api/embed", new Route(Protocol.OLLAMA, Embeddings::answerOllama)),
        Map.entry("/api/embeddings", new Route(Protocol.OLLAMA, Embeddings::answerOneForOllama)),
        Map.entry("/api/show", new Route(Protocol.OLLAMA, OllamaModels::show)),
        Map.entry(
            "/api/pull", new Route(Protocol.OLLAMA, work -> OllamaModels.pull(work, allowsPull))));
  }
}
