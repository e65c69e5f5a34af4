package dev.adder.cli;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.HostMemory;
import dev.adder.engine.Benchmark;
import dev.adder.engine.Engine;
import dev.adder.engine.Sequence;
import dev.adder.format.Checkpoint;
import dev.adder.io.Json;
import dev.adder.io.Sizes;
import dev.adder.model.SyntheticModel;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalDouble;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "bench",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Measure prefill and decode speed, counted as llama-bench counts them.")
final class BenchCommand implements Runnable {
  private static final int MOST_SEQUENCES = 1024;

  @Parameters(arity = "0..1", paramLabel = "MODEL", description = ModelOptions.MODEL)
  @Nullable String model;

  @Option(
      names = "--synthetic",
      paramLabel = "SHAPE",
      description =
          "In place of MODEL, seeded weights of any --weights type (default BF16): nanbeige3b,"
              + " llama1b, llama8b, qwen9b or tiny.")
  @Nullable String shape;

  @Option(names = "-p", paramLabel = "TOKENS", description = "The prompt's length. Default: 512.")
  int prompt = 512;

  @Option(names = "-n", paramLabel = "TOKENS", description = "The tokens to decode. Default: 128.")
  int generated = 128;

  @Option(
      names = {"-d", "--depth"},
      paramLabel = "TOKENS",
      description = "The tokens already in the context. Default: 0.")
  int depth;

  @Option(
      names = {"-r", "--repeat"},
      paramLabel = "N",
      description = "The runs to average. Default: 3.")
  int repeats = 3;

  @Option(
      names = "--sample",
      description = "Sample each token (temperature 0.6, top-k 20, top-p 0.95) and feed it back.")
  boolean sample;

  @Option(
      names = "--sequences",
      paramLabel = "N",
      split = ",",
      description =
          "Decode this many sampled answers together, as a server does, and give their total."
              + " Several numbers run in turn.")
  List<Integer> sequences = new ArrayList<>();

  @Option(
      names = "--guesses",
      paramLabel = "N",
      description =
          "With --sequences, let the model's draft head guess this many tokens in every step."
              + " Seeded weights miss them all, which shows what they cost.")
  int guesses;

  @Option(names = "--profile", description = "Give the time of each kind of step too.")
  boolean profile;

  @Mixin ModelOptions options = new ModelOptions();
  @Mixin AdapterOption adapter = new AdapterOption();
  @Mixin JsonOption json = new JsonOption();

  private record Result(String name, int tokens, List<Double> speeds, Map<String, Long> nanos) {
    double mean() {
      return speeds.stream().mapToDouble(speed -> speed).average().orElse(0);
    }

    Map<String, Double> millisPerToken() {
      var millis = new LinkedHashMap<String, Double>();
      if (tokens > 0)
        nanos.forEach((step, time) -> millis.put(step, time / 1e6 / tokens / speeds.size()));
      return millis;
    }
  }

  @Override
  public void run() {
    if (prompt < 0
        || generated < 0
        || depth < 0
        || repeats < 1
        || sequences.stream().anyMatch(count -> count < 1 || count > MOST_SEQUENCES))
      throw Status.INVALID_ARGUMENT.error(
          "-p, -n and --depth must not be negative, --repeat must be at least 1, and --sequences"
              + " from 1 to %d.",
          MOST_SEQUENCES);
    if (guesses < 0 || guesses > 0 && sequences.isEmpty())
      throw Status.INVALID_ARGUMENT.error(
          "--guesses takes a number from 0 up, and needs --sequences. Add --sequences 1.");
    if (profile) System.setProperty("adder.profile", "true");
    long longest = (long) depth + Math.max(prompt, generated);
    Checkpoint checkpoint = checkpoint();
    Settings settings = adapter.applyTo(options.settingsFor(checkpoint, longest));
    if (guesses > 0) settings = settings.withDraft(Settings.DRAFT_MTP);
    try (var engine =
        new Engine(
            checkpoint,
            sequences.isEmpty() ? settings : settings.withParallel(Collections.max(sequences)))) {
      engine.checkFits((int) Math.min(longest, Integer.MAX_VALUE));
      String backend = engine.load();
      engine.alwaysGuess(guesses);
      var benchmark = new Benchmark(engine, depth, sample);
      var sequence = new Sequence();
      var prefill =
          new Result(
              "prefill",
              prompt,
              benchmark.prefill(sequence, prompt, repeats),
              engine.takeProfile());
      engine.release(sequence);
      var decodes = new ArrayList<Result>();
      if (sequences.isEmpty())
        decodes.add(
            new Result(
                "decode",
                generated,
                benchmark.decode(sequence, generated, repeats),
                engine.takeProfile()));

      if (generated > 0 && !sequences.isEmpty()) benchmark.warmUpTogether(sequences, generated);
      for (int count : sequences)
        decodes.add(
            new Result(
                count + " decodes",
                generated,
                benchmark.decodeTogether(count, generated, repeats),
                engine.takeProfile()));
      report(
          prefill,
          decodes,
          engine.program().bytesRead(depth + generated / 2L)
              * decodes.getFirst().mean()
              / (sequences.isEmpty() ? 1 : sequences.getFirst())
              / 1e9,
          engine.measureBandwidth() / 1e9,
          engine.program().mixtures().isEmpty()
              ? OptionalDouble.empty()
              : OptionalDouble.of(engine.takeHitRate()),
          backend);
    }
  }

  private Checkpoint checkpoint() {
    if (shape == null && model != null) return ModelOptions.checkpoint(model);
    if (shape == null || model != null)
      throw Status.INVALID_ARGUMENT.error("Give either MODEL or --synthetic SHAPE.");
    String format =
        Objects.requireNonNullElse(
            options.weights, options.qualityLossy && options.kv == null ? "Q4_G64" : "BF16");
    // The weights are made in that format, so nothing is rounded.
    options.weights = null;
    options.qualityLossy &= options.kv != null;
    return SyntheticModel.named(shape).checkpoint(format);
  }

  private void report(
      Result prefill,
      List<Result> decodes,
      double bandwidth,
      double ceiling,
      OptionalDouble hitRate,
      String backend) {
    long peak = HostMemory.peakResident();
    Result decode = decodes.getFirst();
    if (json.wanted) {
      Map<String, @Nullable Object> figures =
          Json.object(
              "backend",
              backend,
              "synthetic",
              shape != null,
              "prefill_tok_s",
              prefill.mean(),
              "decode_tok_s",
              decode.mean(),
              "bandwidth_gb_s",
              bandwidth,
              "peak_rss_mb",
              peak == 0 ? null : peak >> 20,
              "prefill_runs",
              prefill.speeds,
              "decode_runs",
              decode.speeds);
      if (decodes.size() > 1)
        figures.put("decode_tok_s_by_sequences", decodes.stream().map(Result::mean).toList());
      hitRate.ifPresent(rate -> figures.put("expert_hit_rate", rate));
      if (ceiling > 0) figures.put("device_bandwidth_gb_s", ceiling);
      if (profile)
        figures.put(
            "profile_ms_per_token",
            Json.object("prefill", prefill.millisPerToken(), "decode", decode.millisPerToken()));
      Console.printJson(figures);
      return;
    }
    var rows =
        new ArrayList<>(
            List.of(List.of("back end", backend + (shape == null ? "" : "; synthetic weights"))));
    for (Result result : Stream.concat(Stream.of(prefill), decodes.stream()).toList()) {
      if (result.tokens == 0) continue;
      rows.add(
          List.of(
              result.name + " of " + result.tokens,
              Console.format(
                  "%,.1f tok/s (%,.1f to %,.1f)",
                  result.mean(), Collections.min(result.speeds), Collections.max(result.speeds))));
      if (profile)
        result
            .millisPerToken()
            .forEach(
                (step, millis) ->
                    rows.add(List.of("  " + step, Console.format("%9.4f ms a token", millis))));
    }
    hitRate.ifPresent(
        rate -> rows.add(List.of("experts found in memory", Console.format("%.1f%%", 100 * rate))));
    if (generated > 0) rows.add(List.of("read in decode", Console.format("%,.1f GB/s", bandwidth)));
    if (ceiling > 0)
      rows.add(List.of("the device can read", Console.format("%,.1f GB/s", ceiling)));
    if (peak > 0) rows.add(List.of("peak resident", Sizes.megabytes(peak)));
    Console.printTable(rows);
  }
}
