package dev.adder.cli;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.AutoComplete;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Spec;

@Command(
    name = "completion",
    description = "Prints a completion script for Bash and Zsh.",
    footer = {"", "Add to ~/.bashrc or ~/.zshrc:  source <(adder completion)"})
final class CompletionCommand implements Runnable {
  @Spec @Nullable CommandSpec spec;

  @Override
  public void run() {
    Console.print(AutoComplete.bash("adder", Objects.requireNonNull(spec).root().commandLine()));
  }
}
