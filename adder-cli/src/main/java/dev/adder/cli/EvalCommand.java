package dev.adder.cli;

import dev.adder.Status;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.engine.Engine;
import dev.adder.engine.Evaluation;
import dev.adder.format.Checkpoint;
import dev.adder.io.Json;
import dev.adder.io.TextFile;
import dev.adder.text.TextProfile;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "eval",
    sortOptions = false,
    abbreviateSynopsis = true,
    description =
        "Measure perplexity as llama-perplexity does, in windows of --context tokens (default 512),"
            + " and the distance from another model.")
final class EvalCommand implements Runnable {
  private static final int WINDOW = 512;

  @Parameters(paramLabel = "MODEL", description = ModelOptions.MODEL)
  String model = "";

  @Option(
      names = "--text",
      required = true,
      paramLabel = "FILE",
      description = "The text to score.")
  Path file = Path.of("");

  @Option(
      names = "--against",
      paramLabel = "MODEL",
      description =
          "Give KL divergence and top-1 agreement too. This model runs unrounded, so it may be the"
              + " same one.")
  @Nullable String against;

  @Option(
      names = {"--windows", "--chunks"},
      paramLabel = "N",
      description = "Score only this many windows.")
  int windows = Integer.MAX_VALUE;

  @Mixin ModelOptions options = new ModelOptions();
  @Mixin AdapterOption adapter = new AdapterOption();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    if (windows < 1) throw Status.INVALID_ARGUMENT.error("--windows must be at least 1.");
    String text = TextFile.read(file);
    Checkpoint checkpoint = ModelOptions.checkpoint(model);
    try (Engine engine =
        new Engine(checkpoint, adapter.applyTo(options.settingsFor(checkpoint, WINDOW)))) {
      Evaluation evaluation = evaluation(checkpoint, text, engine.context());
      if (against == null) {
        score(evaluation, engine, null);
        return;
      }
      Checkpoint other = ModelOptions.checkpoint(against);
      try (Engine reference =
          new Engine(other, options.lossless().settingsFor(other, engine.context()))) {
        // A .viper file has no tokenizer, and is read with the same one.
        boolean same =
            !Engine.textFiles(other, options.settings()).hasTokenizer()
                || evaluation.hasSameTokens(evaluation(other, text, engine.context()));
        if (!same || reference.program().vocabulary() != engine.program().vocabulary())
          throw Status.INVALID_ARGUMENT.error(
              "%s and %s have different vocabularies, so their predictions cannot be compared."
                  + " Evaluate each alone.",
              model, against);
        score(evaluation, engine, reference);
      }
    }
  }

  private Evaluation evaluation(Checkpoint checkpoint, String text, int window) {
    return new Evaluation(
        TextProfile.of(Engine.textFiles(checkpoint, options.settings())).tokenizer(), text, window);
  }

  private void score(Evaluation evaluation, Engine engine, @Nullable Engine reference) {
    String backend = engine.load();
    Evaluation.Result result =
        evaluation.run(
            engine, reference, windows, CpuBackend.threads(options.settings()), new Reporter());
    Map<String, @Nullable Object> figures =
        Json.object(
            "perplexity",
            result.perplexity(),
            "windows",
            result.windows(),
            "context",
            engine.context(),
            "tokens",
            result.scored(),
            "backend",
            backend);
    var rows = new ArrayList<List<String>>();
    rows.add(List.of("perplexity", Console.format("%.4f", result.perplexity())));
    result
        .divergence()
        .ifPresent(
            divergence -> {
              figures.putAll(
                  Json.object(
                      "against_perplexity",
                      result.referencePerplexity(),
                      "kl_mean",
                      divergence.klMean(),
                      "top1_agreement",
                      divergence.top1Agreement()));
              rows.add(
                  List.of(
                      "the other's",
                      Console.format(
                          "%.4f (this one's is %+.2f%%)",
                          result.referencePerplexity(),
                          100 * (result.perplexity() / result.referencePerplexity() - 1))));
              rows.add(List.of("KL divergence", Console.format("%.6f", divergence.klMean())));
              rows.add(
                  List.of(
                      "top-1 agreement",
                      Console.format("%.2f%%", 100 * divergence.top1Agreement())));
            });
    rows.add(
        List.of(
            "scored",
            Console.format(
                "%,d tokens, in %,d windows of %,d",
                result.scored(), result.windows(), engine.context())));
    if (json.wanted) Console.printJson(figures);
    else Console.printTable(rows);
  }
}
