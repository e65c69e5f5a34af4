package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.chat.Event;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * OpenAI's /v1/completions. The caller has formatted the prompt, so control tokens in it count as
 * such.
 */
final class Completions {
  private static final String OBJECT = "text_completion";
  private static final int DEFAULT_TOKENS = 16;

  private final Work work;
  private final boolean reportsTokens;
  private final Choices choices;
  private final int[] offsets;

  private Completions(Work work, boolean reportsTokens, int perPrompt) {
    this.work = work;
    this.reportsTokens = reportsTokens;
    choices = new Choices(work, "cmpl-", perPrompt);
    offsets = new int[work.replies().size()];
  }

  static void answer(Work work) {
    Fields body = work.body;
    body.refuse("suffix", "tools", "messages");
    int count = Requests.answers(body);

    if (!body.flag("add_special_tokens", true)) throw body.unsupportedValue("add_special_tokens");
    boolean streams = body.flag("stream", false);
    boolean echoes = body.flag("echo", false);
    int alternatives = body.integer("logprobs", 0, Requests.MAX_ALTERNATIVES, -1);
    if (echoes && alternatives >= 0)
      throw body.wrong(
          "echo",
          "cannot be used with logprobs, since Adder does not score a prompt's tokens here");
    Options options =
        Requests.options(work, Requests.maxTokens(body, 0, DEFAULT_TOKENS), alternatives);
    Object schema = Requests.schema(body, body.object("response_format"));
    TextModel model = work.model();
    int most = Requests.MAX_ANSWERS / count;
    for (int[] tokens : body.inputs("prompt", most, model::formattedTokens, ids -> ids))
      work.start(Prompt.plain(tokens, schema), options, count);
    List<String> prompts = body.inputs("prompt", most, text -> text, ids -> decode(model, ids));
    var writer = new Completions(work, alternatives >= 0, count);
    Arrays.setAll(writer.offsets, i -> prompts.get(i / count).length());
    IntFunction<String> echo = i -> echoes ? prompts.get(i / count) : "";
    if (streams) writer.stream(echo);
    else
      writer.choices.sendWhole(
          OBJECT, i -> writer.choice(i, echo.apply(i) + work.replies().get(i).message().content()));
  }

  private static String decode(TextModel model, int[] ids) {
    var bytes = new ByteArrayOutputStream();
    for (int id : ids) bytes.writeBytes(model.bytes(id, false));
    return bytes.toString(UTF_8);
  }

  private void stream(IntFunction<String> echo) {
    for (int i = 0; i < offsets.length; i++) {
      if (!echo.apply(i).isEmpty()) choices.sendChunk(OBJECT, choice(i, echo.apply(i)));
    }
    work.read(
        (index, reply, events) -> {
          String text =
              events.stream()
                  .map(event -> event instanceof Event.Content(String part) ? part : "")
                  .collect(Collectors.joining());
          if (!text.isEmpty() || reply.hasEnded()) choices.sendChunk(OBJECT, choice(index, text));
        });
    choices.endStream(OBJECT);
  }

  private Map<String, @Nullable Object> choice(int index, String text) {
    return Json.object(
        "index",
        index,
        "text",
        text,
        "logprobs",
        reportsTokens ? logProbabilities(index) : null,
        "finish_reason",
        Choices.finishReason(work.replies().get(index)));
  }

  private Object logProbabilities(int index) {
    List<JobOutput.Token> tokens = choices.newTokens(index);
    var starts = new ArrayList<Integer>();
    var tops = new ArrayList<Map<String, Double>>();
    for (JobOutput.Token token : tokens) {
      starts.add(offsets[index]);
      offsets[index] += text(token).length();
      var top = new LinkedHashMap<String, Double>();
      Stream.concat(token.alternatives().stream(), Stream.of(token))
          .forEach(each -> top.putIfAbsent(text(each), each.logProbability()));
      tops.add(top);
    }
    return Json.object(
        "tokens",
        tokens.stream().map(this::text).toList(),
        "token_logprobs",
        tokens.stream().map(JobOutput.Token::logProbability).toList(),
        "top_logprobs",
        tops,
        "text_offset",
        starts);
  }

  private String text(JobOutput.Token token) {
    return new String(work.model().spelling(token.id()), UTF_8);
  }
}
