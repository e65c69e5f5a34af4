package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.chat.Event;
import dev.adder.chat.Infill;
import dev.adder.chat.Options;
import dev.adder.chat.Prompt;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import dev.adder.job.JobOutput;
import java.io.ByteArrayOutputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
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
  // For each choice, the prompt's tokens that are still to be reported.
  private final List<List<JobOutput.Token>> echoed = new ArrayList<>();

  private Completions(Work work, boolean reportsTokens, int perPrompt) {
    this.work = work;
    this.reportsTokens = reportsTokens;
    choices = new Choices(work, "cmpl-", perPrompt);
    offsets = new int[work.replies().size()];
  }

  static void answer(Work work) {
    Fields body = work.body;
    body.refuse("tools", "messages");
    int count = Requests.answers(body);

    if (!body.flag("add_special_tokens", true)) throw body.unsupportedValue("add_special_tokens");
    boolean streams = body.flag("stream", false);
    boolean echoes = body.flag("echo", false);
    int alternatives = body.integer("logprobs", 0, Requests.MAX_ALTERNATIVES, -1);
    String suffix = body.text("suffix", "");
    if (!suffix.isEmpty()) body.refuse("echo", "response_format");
    Options options =
        Requests.options(work, Requests.maxTokens(body, 0, DEFAULT_TOKENS), alternatives);
    Object schema = Requests.schema(body, body.object("response_format"));
    TextModel model = work.model();
    int most = Requests.MAX_ANSWERS / count;
    List<Prompt> made =
        suffix.isEmpty()
            ? body.inputs("prompt", most, model::formattedTokens, ids -> ids).stream()
                .map(tokens -> Prompt.plain(tokens, schema))
                .toList()
            : List.of(Infill.prompt(model, body.text("prompt", ""), suffix, List.of()));
    made.forEach(prompt -> work.start(prompt, options, count));
    List<String> prompts =
        suffix.isEmpty()
            ? body.inputs("prompt", most, text -> text, ids -> decode(model, ids))
            : List.of(body.text("prompt", ""));
    var writer = new Completions(work, alternatives >= 0, count);
    boolean scores = echoes && alternatives >= 0;
    if (streams) work.exchange.onSilence(work.exchange::comment);
    for (Prompt prompt : made)
      writer.echoed.addAll(
          Collections.nCopies(
              count, scores ? scored(work, prompt.tokens(), alternatives) : List.of()));
    Arrays.setAll(writer.offsets, i -> scores ? 0 : prompts.get(i / count).length());
    IntFunction<String> echo = i -> echoes ? prompts.get(i / count) : "";
    if (streams) writer.stream(echo);
    else
      writer.choices.sendWhole(
          OBJECT, i -> writer.choice(i, echo.apply(i) + work.replies().get(i).message().content()));
  }

  // Nothing comes before the first token, so it has no probability.
  private static List<JobOutput.Token> scored(Work work, int[] tokens, int alternatives) {
    return Stream.concat(
            Stream.of(new JobOutput.Token(tokens[0], Double.NaN, List.of())),
            work.model().score(tokens, alternatives, work.caller()).stream())
        .toList();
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
    List<JobOutput.Token> tokens =
        Stream.concat(echoed.set(index, List.of()).stream(), choices.newTokens(index).stream())
            .toList();
    var logs = new ArrayList<@Nullable Double>();
    var starts = new ArrayList<Integer>();
    var tops = new ArrayList<@Nullable Map<String, Double>>();
    for (JobOutput.Token token : tokens) {
      starts.add(offsets[index]);
      offsets[index] += text(token).length();
      var top = new LinkedHashMap<String, Double>();
      Stream.concat(token.alternatives().stream(), Stream.of(token))
          .forEach(each -> top.putIfAbsent(text(each), each.logProbability()));
      boolean isFirst = Double.isNaN(token.logProbability());
      tops.add(isFirst ? null : top);
      logs.add(isFirst ? null : token.logProbability());
    }
    return Json.object(
        "tokens",
        tokens.stream().map(this::text).toList(),
        "token_logprobs",
        logs,
        "top_logprobs",
        tops,
        "text_offset",
        starts);
  }

  private String text(JobOutput.Token token) {
    return new String(work.model().spelling(token.id()), UTF_8);
  }
}
