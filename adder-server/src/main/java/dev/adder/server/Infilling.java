package dev.adder.server;

import dev.adder.chat.Answer;
import dev.adder.chat.Infill;
import dev.adder.chat.Options;
import dev.adder.chat.Reply;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** llama-server's /infill, which editors call as one types. */
final class Infilling {
  private final Work work;
  private final Pattern shallowLine;
  private final long mostNanos;
  private final StringBuilder text = new StringBuilder();
  private long firstNanos;
  private int sent;

  private Infilling(Work work) {
    this.work = work;
    int indent = work.body.integer("n_indent", 0, 1000, 0);
    shallowLine =
        Pattern.compile(indent == 0 ? "(?!)" : "(?<=\\n)[ \\t]{0," + (indent - 1) + "}\\S");
    int millis = work.body.integer("t_max_predict_ms", -1, Integer.MAX_VALUE, 0);
    mostNanos = millis > 0 ? 1_000_000L * millis : Long.MAX_VALUE;
  }

  static void answer(Work work) {
    Fields body = work.body;
    boolean streams = body.flag("stream", false);
    int most = Requests.maxTokens(body, 0, Requests.UNSTATED);
    // With no tokens wanted, one is drawn and dropped, so that the prompt is cached.
    Options options = Requests.options(work, most == 0 ? 1 : most, -1);
    var infilling = new Infilling(work);
    List<Infill.Extra> extras =
        body.objects("input_extra").stream()
            .map(extra -> new Infill.Extra(extra.text("filename", ""), extra.text("text")))
            .toList();
    work.start(
        Infill.prompt(
            work.model(),
            body.text("input_prefix") + body.text("prompt", ""),
            body.text("input_suffix"),
            extras),
        options,
        1);
    if (streams) work.exchange.onSilence(work.exchange::comment);
    boolean limited = infilling.read(streams && most != 0);
    Map<String, @Nullable Object> last =
        infilling.summary(most == 0 ? "" : infilling.text.substring(infilling.sent), limited);
    if (streams) work.exchange.event("", last);
    else work.exchange.send(200, last);
  }

  // Says whether a limit ended the answer.
  private boolean read(boolean streams) {
    Reply reply = work.replies().getFirst();
    while (!reply.hasEnded()) {
      reply.next(work.exchange::isGone).forEach(event -> text.append(event.text()));
      if (firstNanos == 0) firstNanos = work.nanos();
      Matcher shallow = shallowLine.matcher(text);
      if (shallow.find(sent)) {
        text.setLength(shallow.start());
        return true;
      }
      if (text.indexOf("\n") >= 0 && work.nanos() - firstNanos > mostNanos) return true;
      // The blanks that start a line wait until it is known to stay.
      int certain = text.toString().stripTrailing().length();
      if (streams && certain > sent) {
        work.exchange.event(
            "", Json.object("content", text.substring(sent, certain), "stop", false));
        work.exchange.flush();
        sent = certain;
      }
    }
    return reply.isCutShort();
  }

  private Map<String, @Nullable Object> summary(String content, boolean limited) {
    Answer answer = work.replies().getFirst().answer();
    int computed = answer.promptTokens() - answer.cachedTokens();
    double promptMillis = answer.timeToFirstToken().toNanos() / 1e6;
    return Json.object(
        "content",
        content,
        "stop",
        true,
        "model",
        work.modelId(),
        "stop_type",
        limited ? "limit" : answer.stop().isPresent() ? "word" : "eos",
        "stopping_word",
        answer.stop().orElse(""),
        "truncated",
        false,
        "tokens_predicted",
        answer.tokens().size(),
        "tokens_evaluated",
        answer.promptTokens(),
        "tokens_cached",
        answer.cachedTokens(),
        "timings",
        Json.object(
            "prompt_n",
            computed,
            "prompt_ms",
            promptMillis,
            "prompt_per_second",
            1000 * computed / Math.max(promptMillis, 1e-3),
            "predicted_n",
            answer.tokens().size(),
            "predicted_ms",
            (work.nanos() - firstNanos) / 1e6,
            "predicted_per_second",
            answer.tokensPerSecond()));
  }
}
