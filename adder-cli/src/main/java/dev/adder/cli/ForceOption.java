package dev.adder.cli;

import dev.adder.io.Outputs;
import java.nio.file.Path;
import java.util.function.Predicate;
import picocli.CommandLine.Option;

/** Leave to replace a file that is not the command's own. An input is never replaced. */
final class ForceOption {
  @Option(
      names = "--force",
      description = "Replace a model, or a file of another kind, that is in the way.")
  boolean given;

  void check(Path output, Predicate<String> isOwnStart) {
    if (!given) Outputs.refuseOthers(output, isOwnStart);
  }
}
