package dev.adder.server;

import dev.adder.chat.Answer;
import dev.adder.chat.Event;
import dev.adder.chat.Infill;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import dev.adder.chat.Reply;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Ollama's /api/chat and /api/generate. */
final class OllamaAnswers {
  private final Work work;
  private final boolean isChat;
  private int reportedTokens;

  private OllamaAnswers(Work work, boolean isChat) {
    this.work = work;
    this.isChat = isChat;
  }

  static void chat(Work work) {
    List<Message> messages = OllamaRequests.messages(work.body);
    Options options = OllamaRequests.options(work);
    if (messages.isEmpty()) new OllamaAnswers(work, true).loadOrUnload();
    else
      new OllamaAnswers(work, true).answer(OllamaRequests.prompt(work, messages, options), options);
  }

  static void generate(Work work) {
    Fields body = work.body;
    body.refuse("template");
    Options options = OllamaRequests.options(work);
    if (body.text("prompt", "").isEmpty()
        && body.text("suffix", "").isEmpty()
        && body.texts("images").isEmpty()) new OllamaAnswers(work, false).loadOrUnload();
    else new OllamaAnswers(work, false).answer(prompt(work, options).after(context(work)), options);
  }

  private static int[] context(Work work) {
    int[] tokens = Tokens.ids(work.body, "context");
    int pad = work.model().picturePad();
    if (pad >= 0 && IntStream.of(tokens).anyMatch(token -> token == pad))
      throw work.body.wrong(
          "context", "is of a prompt with pictures, which tokens cannot carry. Use /api/chat");
    return tokens;
  }

  private static Prompt prompt(Work work, Options options) {
    Fields body = work.body;
    String text = body.text("prompt", "");
    if (!body.text("suffix", "").isEmpty()) {
      body.refuse("format", "system", "images");
      return Infill.prompt(work.model(), text, body.text("suffix"), List.of());
    }
    if (body.flag("raw", false) || !work.model().hasChatTemplate()) {
      body.refuse("system", "images");
      return Prompt.plain(work.model().formattedTokens(text), OllamaRequests.schema(body));
    }
    String system = body.text("system", "");
    Message question = Message.of("user", text).after(Content.images(body));
    return OllamaRequests.prompt(
        work,
        system.isEmpty() ? List.of(question) : List.of(Message.of("system", system), question),
        options);
  }

  private void loadOrUnload() {
    boolean unloads = work.body.has("keep_alive") && work.keepAlive().isZero();
    if (unloads) work.catalogue.pool().expire(work.offer());
    else work.model();
    Map<String, @Nullable Object> answer = part("", "", List.of());
    answer.putAll(Json.object("done", true, "done_reason", unloads ? "unload" : "load"));
    if (work.body.flag("stream", true)) work.exchange.line(answer);
    else work.exchange.send(200, answer);
  }

  private void answer(Prompt prompt, Options options) {
    boolean streams = work.body.flag("stream", true);
    work.start(prompt, options, 1);
    Reply reply = work.replies().getFirst();
    if (streams) work.exchange.onSilence(() -> work.exchange.line(part("", "", List.of())));
    work.read(
        (_, _, events) -> {
          if (streams) stream(reply, events);
        });
    Message said = reply.message();
    Map<String, @Nullable Object> last =
        streams
            ? part("", "", List.of())
            : part(said.content(), said.reasoning(), wholeCalls(reply));
    addTokens(last, reply);
    Answer answer = reply.answer();
    long first = answer.timeToFirstToken().toNanos();
    last.putAll(
        Json.object(
            "done",
            true,
            "done_reason",
            reply.isCutShort() ? "length" : "stop",
            "total_duration",
            work.nanos(),
            "load_duration",
            work.loadNanos(),
            "prompt_eval_count",
            answer.promptTokens(),
            "prompt_eval_duration",
            first,
            "eval_count",
            answer.tokens().size(),
            "eval_duration",
            answer.tokensPerSecond() > 0
                ? (long) (1e9 * answer.tokens().size() / answer.tokensPerSecond())
                : first));
    if (!isChat && !work.body.flag("raw", false))
      last.put(
          "context",
          IntStream.concat(IntStream.of(prompt.tokens()), IntStream.of(answer.ids())).toArray());
    if (streams) work.exchange.line(last);
    else work.exchange.send(200, last);
  }

  private void stream(Reply reply, List<Event> events) {
    Function<Class<?>, String> text =
        kind ->
            events.stream().filter(kind::isInstance).map(Event::text).collect(Collectors.joining());
    String content = text.apply(Event.Content.class);
    String thinking = text.apply(Event.Reasoning.class);
    List<Object> calls = reply.hasEnded() ? wholeCalls(reply) : List.of();
    if (content.isEmpty() && thinking.isEmpty() && calls.isEmpty()) return;
    Map<String, @Nullable Object> part = part(content, thinking, calls);
    addTokens(part, reply);
    work.exchange.line(part);
  }

  // A call's arguments are an object here, so one that the limit has cut short cannot be given.
  private List<Object> wholeCalls(Reply reply) {
    List<Message.Call> all = reply.message().calls();
    return IntStream.range(0, all.size())
        .filter(
            i ->
                i + 1 < all.size()
                    || !reply.isCutShort()
                    || !all.get(i).parsedArguments().isEmpty())
        .<Object>mapToObj(
            i ->
                Json.object(
                    "id",
                    "call_" + all.get(i).id(),
                    "function",
                    Json.object(
                        "index",
                        i,
                        "name",
                        all.get(i).name(),
                        "arguments",
                        all.get(i).parsedArguments())))
        .toList();
  }

  private void addTokens(Map<String, @Nullable Object> part, Reply reply) {
    List<JobOutput.Token> all = reply.answer().tokens();
    if (work.body.flag("logprobs", false) && reportedTokens < all.size())
      part.put(
          "logprobs",
          Choices.logProbabilities(work.model(), all.subList(reportedTokens, all.size())));
    reportedTokens = all.size();
  }

  private Map<String, @Nullable Object> part(String content, String thinking, List<Object> calls) {
    Map<String, @Nullable Object> part =
        Json.object(
            "model",
            work.body.text("model", work.modelId()),
            "created_at",
            Instant.now(),
            "done",
            false);
    Map<String, @Nullable Object> said =
        isChat
            ? Json.object("role", "assistant", "content", content)
            : Json.object("response", content);
    if (!thinking.isEmpty()) said.put("thinking", thinking);
    if (!calls.isEmpty()) said.put("tool_calls", calls);
    part.putAll(isChat ? Json.object("message", said) : said);
    return part;
  }
}
