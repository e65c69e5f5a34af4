package dev.adder.cli;

import dev.adder.format.Checkpoint;
import dev.adder.io.Json;
import dev.adder.model.Architecture;
import dev.adder.model.Config;
import dev.adder.model.EncoderSettings;
import dev.adder.model.Whisper;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.quantise.Quality;
import dev.adder.tensor.Tensor;
import dev.adder.text.TextProfile;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "inspect", description = "Describe a model without loading it.")
final class InspectCommand implements Runnable {
  @Parameters(paramLabel = "MODEL", description = ModelOptions.MODEL)
  String model = "";

  @Option(names = "--tensors", description = "List every tensor too.")
  boolean listTensors;

  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    try (Checkpoint checkpoint = ModelOptions.checkpoint(model)) {
      Map<String, @Nullable Object> facts = describe(checkpoint);
      Collection<Tensor> tensors = listTensors ? checkpoint.tensors().values() : List.of();
      if (json.wanted) {
        if (listTensors)
          facts.put(
              "tensor_list",
              tensors.stream()
                  .map(
                      t ->
                          Json.object(
                              "name",
                              t.name(),
                              "type",
                              t.format(),
                              "shape",
                              List.of(t.rows(), t.columns())))
                  .toList());
        Console.printJson(facts);
        return;
      }
      Console.printTable(
          facts.entrySet().stream()
              .map(fact -> List.of(fact.getKey().replace('_', ' '), show(fact.getValue())))
              .toList());
      Console.printTable(
          tensors.stream()
              .map(t -> List.of(t.name(), t.format().name(), t.rows() + " x " + t.columns()))
              .toList());
    }
  }

  private static Map<String, @Nullable Object> describe(Checkpoint checkpoint) {
    Collection<Tensor> tensors = checkpoint.tensors().values();
    Map<String, @Nullable Object> facts =
        Json.object(
            "path", checkpoint.path(),
            "format", checkpoint.kind().name().toLowerCase(Locale.ROOT),
            "architecture", new Config(checkpoint).architecture(),
            "parameters", checkpoint.parameters(),
            "bytes", tensors.stream().mapToLong(Tensor::bytes).sum(),
            "tensors", tensors.size(),
            "types",
                tensors.stream()
                    .collect(
                        Collectors.groupingBy(
                            tensor -> tensor.format().name(),
                            TreeMap::new,
                            Collectors.counting())));
    // A vocabulary alone has no program.
    if (tensors.isEmpty() && checkpoint.unreadable().isEmpty()) {
      facts.put("vocabulary", TextProfile.of(checkpoint).tokenizer().size());
      return facts;
    }
    if (Whisper.isOf(checkpoint)) {
      var whisper = new Whisper(checkpoint);
      Program encoder = whisper.encoder();
      facts.putAll(
          Json.object(
              "encoder_layers",
              encoder.attentions().size(),
              "decoder_layers",
              whisper.decoderLayers(),
              "hidden_size",
              encoder.hiddenSize(),
              "mel_bands",
              whisper.melBands(),
              "vocabulary",
              whisper.decoder().vocabulary(),
              "context",
              whisper.textPositions()));
      return facts;
    }
    Program program = Architecture.programOf(checkpoint, matrix -> matrix);
    Heads heads = program.attentions().getFirst().heads();
    facts.putAll(
        Json.object(
            "layers",
            new Config(checkpoint).layers(),
            "kv_slots",
            program.isCausal() ? program.slots().size() : 0,
            "hidden_size",
            program.hiddenSize(),
            "heads",
            heads.queries(),
            "kv_heads",
            heads.keys(),
            "head_size",
            heads.size(),
            "vocabulary",
            program.embeddedTokens(),
            "context",
            program.givesLogits()
                ? program.maxPositions()
                : EncoderSettings.of(checkpoint).window(program),
            "kv_bytes_per_token",
            program.cacheBytesPerPosition(),
            "weight_bytes_per_token",
            program.bytesRead(0)));
    Quality.of(checkpoint)
        .ifPresent(
            quality -> {
              facts.put("rounded_to", quality.rounding());
              facts.putAll(new TreeMap<>(quality.loss().figures()));
            });
    return facts;
  }

  private static String show(@Nullable Object value) {
    return switch (value) {
      case Double number -> Console.format("%.4g", number);
      case Number number -> Console.format("%,d", number.longValue());
      case Map<?, ?> counts -> Console.counts(counts);
      case null, default -> String.valueOf(value);
    };
  }
}
