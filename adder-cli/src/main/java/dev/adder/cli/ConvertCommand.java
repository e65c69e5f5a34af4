package dev.adder.cli;

import dev.adder.Settings;
import dev.adder.engine.Backends;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import dev.adder.io.Json;
import dev.adder.io.Outputs;
import dev.adder.io.Sizes;
import dev.adder.io.TextFile;
import dev.adder.quantise.Budget;
import dev.adder.quantise.Container;
import dev.adder.quantise.Conversion;
import dev.adder.quantise.Mix;
import dev.adder.quantise.Precision;
import dev.adder.text.TextFiles;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "convert",
    sortOptions = false,
    abbreviateSynopsis = true,
    description =
        "Write a model as .gguf, .safetensors or .viper, rounded if you allow it, and measure what"
            + " that costs.",
    footer = {
      "",
      "Types for .gguf: F32, F16, BF16, Q8_0, Q6_K, Q5_K_M, Q4_K_M, Q4_0, IQ4_XS,",
      "Q3_K_M, Q3_K_S, Q2_K, IQ3_S, IQ3_XXS, IQ2_M, IQ2_S, IQ2_XS, IQ2_XXS.",
      "For .safetensors, also W8_G32, Q6_G64, Q5_G64, Q4_G64. For .viper, Q4_G64.",
      "auto gives each tensor the format that loses least within --max-memory."
    })
final class ConvertCommand implements Runnable {
  @Parameters(paramLabel = "MODEL", description = ModelOptions.MODEL)
  String model = "";

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "FILE",
      description = "Where to write; the extension says what kind of file.")
  Path output = Path.of("");

  @Option(
      names = "--calibrate",
      paramLabel = "TEXT",
      description =
          "A file of text like what the model will read, in place of the built-in one; or none,"
              + " which is quicker and loses more.")
  @Nullable String calibration;

  @Mixin ForceOption force = new ForceOption();
  @Mixin ModelOptions options = new ModelOptions();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    Container container = Container.of(output);
    Settings settings = options.settings();
    boolean auto =
        Precision.isAuto(settings)
            || settings.qualityLossy() && options.weights == null && options.maxMemory != null;
    Optional<Mix> mix = settings.weights().filter(_ -> !auto).map(Mix::named);
    mix.ifPresent(container::check);
    Optional<String> text =
        Optional.ofNullable(calibration)
            .filter(name -> !name.equalsIgnoreCase("none"))
            .map(name -> TextFile.read(Path.of(name)));
    try (Checkpoint source = ModelOptions.checkpoint(model)) {
      TextFiles files = Engine.textFiles(source, settings);
      var inputs = new ArrayList<>(source.paths());
      inputs.addAll(files.files().paths());
      if (calibration != null) inputs.add(Path.of(calibration));
      Outputs.refuseInputs(output, inputs);
      force.check(output, _ -> false);
      var conversion = new Conversion(source, files, container, settings);
      if (calibration != null) conversion.calibrateOn(text);
      mix.or(() -> Optional.of(conversion.usual()).filter(_ -> settings.qualityLossy() && !auto))
          .ifPresent(type -> conversion.use(type, false));
      if (auto) conversion.fit(budget(settings));
      Conversion.Result result = conversion.write(output);
      if (!files.hasTokenizer())
        Console.note(
            "The model has no tokenizer, so it was not calibrated. --tokenizer names one to use and"
                + " include.");
      if (source.metadata().has("vision_config"))
        Console.note(
            "Only the language model is converted. To show it pictures, name the original's folder"
                + " with --mmproj.");

      report(result);
    }
  }

  // The file may be meant for another machine, so a stated limit counts even if less is free here.
  private static Budget budget(Settings settings) {
    List<Backends.Target> targets = Backends.choose(settings);
    return settings.maxMemoryMb().isPresent()
        ? new Budget(
            targets.getLast().backend(), settings.maxMemoryMb().getAsLong() << 20, settings)
        : Backends.budget(targets, settings);
  }

  private void report(Conversion.Result result) {
    result.quality().ifPresent(quality -> Console.note(quality.warning("weights")));
    if (json.wanted) {
      Map<String, @Nullable Object> facts =
          Json.object(
              "path",
              output,
              "bytes",
              result.bytes(),
              "types",
              result.tensors(),
              "lossless",
              result.quality().isEmpty());
      result.quality().ifPresent(quality -> facts.putAll(quality.asJson()));
      Console.printJson(facts);
    } else {
      Console.print(
          Console.format(
              "%s: %s, with %s tensors\n",
              output, Sizes.megabytes(result.bytes()), Console.counts(result.tensors())));
    }
  }
}
