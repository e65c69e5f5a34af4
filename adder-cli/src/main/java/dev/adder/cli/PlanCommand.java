package dev.adder.cli;

import static java.util.Objects.requireNonNull;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.backend.Footprint;
import dev.adder.backend.MemoryBudget;
import dev.adder.engine.Machine;
import dev.adder.format.Checkpoint;
import dev.adder.io.Json;
import dev.adder.io.Sizes;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;
import dev.adder.quantise.Mix;
import dev.adder.quantise.Precision;
import dev.adder.quantise.SourceModel;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "plan",
    sortOptions = false,
    abbreviateSynopsis = true,
    description =
        "Say what memory a model needs, what fits, and how fast it could decode. It fetches only a"
            + " model's headers.")
final class PlanCommand implements Runnable {
  private static final List<Integer> CONTEXTS = List.of(512, 4096, 32_768);
  private static final List<Mix> TYPES =
      List.of(Mix.BF16, Mix.W8_G32, Mix.Q6_G64, Mix.Q5_G64, Mix.Q4_K_M, Mix.Q4_G64);
  private static final String STORED = "as stored";

  @Parameters(arity = "0..1", paramLabel = "MODEL", description = ModelOptions.MODEL)
  @Nullable String model;

  @Option(
      names = "--synthetic",
      paramLabel = "SHAPE",
      description = "In place of MODEL, a shape that `adder bench` knows, in BF16.")
  @Nullable String shape;

  @Option(
      names = "--target",
      paramLabel = "NAME",
      description =
          "Plan for other hardware: h100, rtx-3070-ti-laptop, laptop-ddr5, sambanova-rdu and more."
              + " A wrong name lists them.")
  @Nullable String target;

  @Mixin ModelOptions options = new ModelOptions();
  @Mixin JsonOption json = new JsonOption();

  private record Row(String weights, Program program, Footprint footprint, Machine machine) {
    long megabytes(int context) {
      return Math.ceilDiv(footprint.bytes(context) + machine.runtimeBytes(), 1 << 20);
    }

    long longestContext() {
      return Math.clamp(footprint.pagesIn(machine.room()) * Batch.PAGE, 0, program.maxPositions());
    }

    double ceiling(int context) {
      return machine.ceiling(program, context, 1);
    }
  }

  @Override
  public void run() {
    if ((model == null) == (shape == null))
      throw Status.INVALID_ARGUMENT.error("Give either MODEL or --synthetic SHAPE.");
    Settings settings = options.settings();
    Machine machine = target == null ? Machine.here(settings) : Machine.named(target, settings);
    Consumer<Checkpoint> plan =
        opened -> {
          try (opened) {
            plan(new SourceModel(opened), machine, settings);
          }
        };
    if (model != null)
      Reporter.hub()
          .withOutline(
              model, Checkpoint::hasWholeHeader, path -> plan.accept(Checkpoint.open(path)));
    else plan.accept(SyntheticModel.named(requireNonNull(shape)).checkpoint("BF16"));
  }

  private void plan(SourceModel source, Machine machine, Settings settings) {
    int most = source.program().maxPositions();
    if (settings.context().orElse(0) > most)
      throw MemoryBudget.beyondModel(most, settings.context().getAsInt());
    var programs = new LinkedHashMap<String, Program>();
    settings
        .weights()
        .filter(_ -> !Precision.isAuto(settings))
        .map(Mix::named)
        .ifPresent(mix -> programs.put(mix.name(), source.programIn(mix.formats(source))));
    programs.put(STORED, source.program());
    for (Mix mix : TYPES) {
      if (source.program().mixtures().isEmpty()
          && source.bytesIn(mix.formats(source)) < 0.98 * source.bytesIn(Map.of()))
        programs.put(mix.name(), source.programIn(mix.formats(source)));
    }
    var rows = new ArrayList<Row>();
    programs.forEach(
        (name, plain) -> {
          Program program = plain.withRoundedCache(Precision.cacheType(settings));
          rows.add(new Row(name, program, machine.footprint(program, settings), machine));
        });
    int context = settings.context().orElse(Math.min(most, CONTEXTS.getFirst()));
    List<Integer> contexts =
        Stream.concat(CONTEXTS.stream(), Stream.of(context, most))
            .filter(each -> each <= most)
            .distinct()
            .sorted()
            .toList();
    if (json.wanted) printJson(rows, contexts, context);
    else print(rows, contexts, context);
  }

  private static void printJson(List<Row> rows, List<Integer> contexts, int context) {
    Machine machine = rows.getFirst().machine;
    Map<String, @Nullable Object> facts =
        Json.object(
            "target",
            machine.name(),
            "description",
            machine.description(),
            "estimate",
            !machine.measured(),
            "source",
            machine.source(),
            "available_mb",
            machine.room() >> 20,
            "bandwidth_gb_s",
            machine.bandwidth() / 1e9,
            "runtime_mb",
            machine.runtimeBytes() >> 20,
            "kv_bytes_per_token",
            rows.getFirst().program.cacheBytesPerPosition(),
            "weights",
            rows.getFirst().weights);
    facts.putAll(cell(rows.getFirst(), context));
    facts.put(
        "formats",
        rows.stream()
            .map(
                row -> {
                  Map<String, @Nullable Object> format =
                      Json.object(
                          "weights",
                          row.weights,
                          "weight_bytes_per_token",
                          row.program.bytesRead(0),
                          "longest_context",
                          row.longestContext(),
                          "contexts",
                          contexts.stream().map(each -> cell(row, each)).toList());
                  if (machine.onChipBytes() > 0)
                    format.putAll(
                        Json.object(
                            "chips_for_stationary_weights",
                            machine.chipsFor(row.program),
                            "stationary_ceiling_tok_s",
                            machine.ceiling(row.program, context, machine.chipsFor(row.program))));
                  return format;
                })
            .toList());
    Console.printJson(facts);
  }

  private static Map<String, @Nullable Object> cell(Row row, int context) {
    return Json.object(
        "context",
        context,
        "memory_mb",
        row.megabytes(context),
        "fits",
        context <= row.longestContext(),
        "ceiling_tok_s",
        row.ceiling(context));
  }

  private static void print(List<Row> rows, List<Integer> contexts, int context) {
    Machine machine = rows.getFirst().machine;
    Console.print(
        Console.format(
            "%s: %s for a model, and %,.0f GB/s (%s).\n%s\n",
            machine.description(),
            Sizes.megabytes(Math.max(0, machine.room())),
            machine.bandwidth() / 1e9,
            machine.source(),
            machine.measured()
                ? ""
                : "Adder has not measured this hardware: every figure is an estimate.\n"));
    var table = new ArrayList<List<String>>();
    var heading = new ArrayList<>(List.of("weights"));
    contexts.forEach(each -> heading.add(Console.format("%,d tokens", each)));
    heading.addAll(List.of("longest that fits", "ceiling"));
    if (machine.onChipBytes() > 0) heading.add("with all weights on chip");
    table.add(heading);
    for (Row row : rows) {
      var cells = new ArrayList<>(List.of(row.weights));
      contexts.forEach(
          each ->
              cells.add(
                  Console.format(
                      "%,d MB%s", row.megabytes(each), each <= row.longestContext() ? "" : " *")));
      cells.addAll(
          List.of(
              row.longestContext() == 0 ? "none" : Console.format("%,d", row.longestContext()),
              Console.format("%,.1f tok/s", row.ceiling(context))));
      if (machine.onChipBytes() > 0)
        cells.add(
            Console.format(
                "%,.0f tok/s on %d chips",
                machine.ceiling(row.program, context, machine.chipsFor(row.program)),
                machine.chipsFor(row.program)));
      table.add(cells);
    }
    Console.printTable(table);
    Console.print(
        Console.format(
            "\n"
                + "* does not fit.%s The ceiling is the bandwidth over the bytes that a token reads"
                + " at position %,d.\n",
            machine.runtimeBytes() == 0
                ? ""
                : " Sizes include "
                    + Sizes.megabytes(machine.runtimeBytes())
                    + " for Java, which --max-memory does not count.",
            context));
    if (rows.stream()
        .noneMatch(row -> row.weights.equals(STORED) && row.longestContext() >= context))
      Console.print(
          "To get the best that fits: --quality-lossy --weights auto, with `run` or `convert`.\n");
  }
}
