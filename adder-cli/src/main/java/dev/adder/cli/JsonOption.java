package dev.adder.cli;

import picocli.CommandLine.Option;

/** The switch to machine-readable output. */
final class JsonOption {
  @Option(names = "--json", description = "Print one JSON document and nothing else.")
  boolean wanted;
}
