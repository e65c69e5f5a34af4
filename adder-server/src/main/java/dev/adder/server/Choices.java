package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.chat.Answer;
import dev.adder.chat.Reply;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** What OpenAI's two completion protocols have in common in their answers. */
final class Choices {
  private final Work work;
  private final String idPrefix;
  private final int perPrompt;
  private final boolean streamsUsage;
  private final int[] reported;

  Choices(Work work, String idPrefix, int perPrompt) {
    this.work = work;
    this.idPrefix = idPrefix;
    this.perPrompt = perPrompt;
    streamsUsage = work.body.object("stream_options").flag("include_usage", false);
    reported = new int[work.replies().size()];
  }

  /** Returns the tokens of a reply that no earlier call gave. */
  List<JobOutput.Token> newTokens(int index) {
    List<JobOutput.Token> all = work.replies().get(index).answer().tokens();
    List<JobOutput.Token> fresh = all.subList(reported[index], all.size());
    reported[index] = all.size();
    return fresh;
  }

  void sendChunk(String object, Map<String, @Nullable Object> choice) {
    Map<String, @Nullable Object> chunk = frame(object, List.of(choice));
    if (streamsUsage) chunk.put("usage", null);
    work.exchange.event("", chunk);
  }

  void endStream(String object) {
    if (streamsUsage) work.exchange.event("", withUsage(frame(object, List.of())));
    work.exchange.event("", "[DONE]");
  }

  /** Reads the replies, and sends them all at once. */
  void sendWhole(String object, IntFunction<Map<String, @Nullable Object>> choice) {
    work.read((_, _, _) -> {});
    work.exchange.send(
        200,
        withUsage(frame(object, IntStream.range(0, reported.length).mapToObj(choice).toList())));
  }

  static @Nullable String finishReason(Reply reply) {
    if (!reply.hasEnded()) return null;
    return reply.isCutShort()
        ? "length"
        : reply.message().calls().isEmpty() ? "stop" : "tool_calls";
  }

  /** Describes tokens with their log probabilities, as chats and responses do. */
  static List<?> logProbabilities(TextModel model, List<JobOutput.Token> tokens) {
    return tokens.stream()
        .map(
            token -> {
              Map<String, @Nullable Object> entry = describe(model, token);
              entry.put(
                  "top_logprobs",
                  token.alternatives().stream().map(other -> describe(model, other)).toList());
              return entry;
            })
        .toList();
  }

  private static Map<String, @Nullable Object> describe(TextModel model, JobOutput.Token token) {
    byte[] bytes = model.spelling(token.id());
    return Json.object(
        "token",
        new String(bytes, UTF_8),
        "logprob",
        token.logProbability(),
        "bytes",
        IntStream.range(0, bytes.length).map(i -> bytes[i] & 0xff).toArray());
  }

  private Map<String, @Nullable Object> frame(String object, List<?> choices) {
    return Json.object(
        "id",
        work.id(idPrefix),
        "object",
        object,
        "created",
        work.created,
        "model",
        work.modelId(),
        "choices",
        choices);
  }

  // A prompt counts once, however many answers it has.
  private Map<String, @Nullable Object> withUsage(Map<String, @Nullable Object> frame) {
    List<Answer> firsts =
        IntStream.range(0, reported.length / perPrompt)
            .mapToObj(i -> work.replies().get(i * perPrompt).answer())
            .toList();
    int prompt = firsts.stream().mapToInt(Answer::promptTokens).sum();
    int generated = work.replies().stream().mapToInt(reply -> reply.answer().tokens().size()).sum();
    frame.put(
        "usage",
        Json.object(
            "prompt_tokens",
            prompt,
            "completion_tokens",
            generated,
            "total_tokens",
            prompt + generated,
            "prompt_tokens_details",
            Map.of("cached_tokens", firsts.stream().mapToInt(Answer::cachedTokens).sum()),
            "completion_tokens_details",
            Map.of(
                "reasoning_tokens",
                work.replies().stream().mapToInt(Reply::reasoningTokens).sum())));
    return frame;
  }
}
