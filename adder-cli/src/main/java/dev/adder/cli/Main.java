package dev.adder.cli;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.ArrayList;
import java.util.List;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;

/** Picks the subcommand, and turns failures into one line and an exit status. */
@Command(
    name = "adder",
    synopsisSubcommandLabel = "COMMAND",
    description = "Runs open models on this machine.",
    footer = {
      "",
      "Try:  adder run HuggingFaceTB/SmolLM2-135M-Instruct \"Why is the sky blue?\"",
      "",
      "Viper's command line works too:",
      "  adder --load PATH [--prompt TEXT] [--max-iters N] [--max-tokens N]",
      "        [--max-memory MB] [--quality-lossy] [--tokenizer PATH]"
    })
public final class Main {
  private static final List<Class<?>> COMMANDS =
      List.of(
          RunCommand.class,
          ServeCommand.class,
          PsCommand.class,
          EmbedCommand.class,
          RerankCommand.class,
          TranscribeCommand.class,
          ReconstructCommand.class,
          HubCommands.Pull.class,
          HubCommands.ListModels.class,
          HubCommands.Remove.class,
          InspectCommand.class,
          TokenizeCommand.class,
          TemplateCommand.class,
          LogitsCommand.class,
          ConvertCommand.class,
          EvalCommand.class,
          PlanCommand.class,
          BenchCommand.class,
          DevicesCommand.class,
          CompletionCommand.class);
  private static final int BAD_INPUT = 2;
  private static final int REFUSED = 3;

  @Option(
      names = {"-h", "--help"},
      usageHelp = true,
      scope = CommandLine.ScopeType.INHERIT,
      description = "Show this help.")
  boolean help;

  @Option(
      names = {"-V", "--version"},
      versionHelp = true,
      description = "Show the version.")
  boolean version;

  private Main() {}

  public static void main(String[] arguments) {

    int status;
    try {
      status = run(arguments);
    } catch (RuntimeException | OutOfMemoryError e) {
      status = report(e);
    }
    System.exit(status);
  }

  static int run(String... given) {
    var arguments = new ArrayList<>(List.of(given));
    if (given.length > 0
        && given[0].startsWith("-")
        && arguments.stream().anyMatch(word -> word.matches("(?s)--load(=.*)?")))
      arguments.addFirst("run");
    if (given.length > 0 && given[0].equals("help")) arguments.add("--" + arguments.removeFirst());
    var line = new CommandLine(new Main());
    // Describing every command would add to each start.
    List<Class<?>> named =
        COMMANDS.stream()
            .filter(
                type ->
                    !arguments.isEmpty()
                        && type.getAnnotation(Command.class).name().equals(arguments.getFirst()))
            .filter(type -> type != CompletionCommand.class)
            .toList();
    if (arguments.stream().allMatch(word -> word.matches("-[hV]|--help|--version")))
      COMMANDS.forEach(type -> line.addSubcommand(summary(type.getAnnotation(Command.class))));
    else (named.isEmpty() ? COMMANDS : named).forEach(line::addSubcommand);
    line.getCommandSpec().version("adder " + Main.class.getPackage().getImplementationVersion());
    line.setCaseInsensitiveEnumValuesAllowed(true);
    line.setExpandAtFiles(false).setOverwrittenOptionsAllowed(true).setUsageHelpWidth(100);
    line.setExecutionExceptionHandler((e, _, _) -> report(e));
    line.setParameterExceptionHandler(
        (e, _) -> {
          String problem = String.valueOf(e.getMessage()).replaceFirst("\\.$", "");
          return report(
              Status.INVALID_ARGUMENT.error(
                  "%s. See `%s --help`.",
                  problem, e.getCommandLine().getCommandSpec().qualifiedName()));
        });
    if (!arguments.isEmpty()) return line.execute(arguments.toArray(String[]::new));
    line.usage(System.err);
    return BAD_INPUT;
  }

  private static CommandSpec summary(Command command) {
    CommandSpec spec = CommandSpec.create().name(command.name()).aliases(command.aliases());
    spec.usageMessage().description(command.description());
    return spec;
  }

  private static int report(Throwable failure) {
    if (System.getenv("ADDER_DEBUG") != null) failure.printStackTrace(System.err);
    if (failure instanceof Console.ClosedOutput) return 1;
    AdderException error =
        switch (failure) {
          case AdderException known -> known;
          case OutOfMemoryError _ ->
              Status.OUT_OF_MEMORY.error(
                  "Java ran out of heap. Use a smaller input, or raise it, as in"
                      + " JAVA_OPTS=-Xmx4g.");
          default ->
              Status.DEVICE_ERROR.error(
                  "Unexpected failure: %s. Please report it, with the output under ADDER_DEBUG=1.",
                  failure);
        };
    Console.note("adder: " + error.getMessage());
    return switch (error.status()) {
      case INVALID_ARGUMENT, NOT_FOUND, CORRUPT_MODEL, UNSUPPORTED, CONTEXT_FULL -> BAD_INPUT;
      case OUT_OF_MEMORY, TIMEOUT, OVERHEATED -> REFUSED;
      case CANCELLED -> 130;
      case DEVICE_ERROR -> 1;
    };
  }
}
