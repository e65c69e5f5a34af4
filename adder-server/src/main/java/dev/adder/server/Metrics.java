package dev.adder.server;

import dev.adder.chat.Answer;
import dev.adder.job.Occupancy;
import io.prometheus.metrics.core.metrics.Counter;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import io.prometheus.metrics.core.metrics.Histogram;
import io.prometheus.metrics.expositionformats.PrometheusTextFormatWriter;
import io.prometheus.metrics.model.registry.PrometheusRegistry;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.function.ToIntFunction;
import java.util.stream.Stream;

/** What Prometheus is told. No label holds anything that a client chose. */
final class Metrics {
  private final PrometheusRegistry registry = new PrometheusRegistry();
  private final Counter requests =
      counter("requests", "Requests answered; 499 means that the client left.", "route", "status");
  private final Counter promptTokens = counter("prompt_tokens", "Tokens of prompts.", "model");
  private final Counter cachedTokens =
      counter("cached_tokens", "Tokens of prompts that were not computed again.", "model");
  private final Counter generatedTokens =
      counter("generated_tokens", "Tokens of answers.", "model");
  private final Histogram firstToken =
      Histogram.builder()
          .name("adder_time_to_first_token_seconds")
          .help("The wait for an answer's first token.")
          .labelNames("model")
          .classicOnly()
          .classicExponentialUpperBounds(0.01, 2, 15)
          .withoutExemplars()
          .register(registry);
  private final Catalogue catalogue;

  Metrics(Catalogue catalogue) {
    this.catalogue = catalogue;
    gauge("answers_running", "Answers being computed.", Occupancy::running);
    gauge("answers_waiting", "Answers waiting for a place or for pages.", Occupancy::waiting);
    gauge("kv_pages_used", "Pages of 64 positions that answers hold.", Occupancy::usedPages);
    gauge(
        "kv_pages_cached",
        "Pages that are kept in case a prompt starts alike.",
        Occupancy::cachedPages);
    gauge("kv_pages_limit", "Pages that memory allows.", Occupancy::pages);
    CounterWithCallback.builder()
        .name("adder_preemptions")
        .help("Answers that gave up their pages to older ones.")
        .labelNames("model")
        .callback(
            out ->
                catalogue
                    .pool()
                    .held()
                    .forEach(
                        held ->
                            out.call((double) held.occupancy().preemptions(), held.offer().id())))
        .register(registry);
    for (String id : catalogue.offers().declared())
      Stream.of(promptTokens, cachedTokens, generatedTokens)
          .forEach(counter -> counter.initLabelValues(id));
  }

  void countRequest(String route, int status) {
    requests.labelValues(route, Integer.toString(status)).inc();
  }

  void countPrompt(String model, long tokens) {
    promptTokens.labelValues(model).inc(tokens);
  }

  void count(String model, Answer answer) {
    countPrompt(model, answer.promptTokens());
    cachedTokens.labelValues(model).inc(answer.cachedTokens());
    generatedTokens.labelValues(model).inc(answer.tokens().size());
    if (!answer.tokens().isEmpty())
      firstToken.labelValues(model).observe(answer.timeToFirstToken().toNanos() / 1e9);
  }

  void send(Exchange exchange) {
    var text = new ByteArrayOutputStream();
    try {
      PrometheusTextFormatWriter.create().write(text, registry.scrape());
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    exchange.send(200, PrometheusTextFormatWriter.CONTENT_TYPE, text.toByteArray());
  }

  private Counter counter(String name, String help, String... labels) {
    return Counter.builder()
        .name("adder_" + name)
        .help(help)
        .labelNames(labels)
        .withoutExemplars()
        .register(registry);
  }

  private void gauge(String name, String help, ToIntFunction<Occupancy> value) {
    GaugeWithCallback.builder()
        .name("adder_" + name)
        .help(help)
        .labelNames("model")
        .callback(
            out ->
                catalogue
                    .pool()
                    .held()
                    .forEach(
                        held -> out.call(value.applyAsInt(held.occupancy()), held.offer().id())))
        .register(registry);
  }
}
