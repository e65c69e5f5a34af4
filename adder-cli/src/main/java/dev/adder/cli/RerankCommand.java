package dev.adder.cli;

import dev.adder.Ranked;
import dev.adder.Status;
import dev.adder.chat.Caller;
import dev.adder.chat.TextModel;
import dev.adder.io.Json;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(
    name = "rerank",
    sortOptions = false,
    abbreviateSynopsis = true,
    description = "Score documents against a query, and list them best first.")
final class RerankCommand implements Runnable {
  @Parameters(index = "0", paramLabel = "MODEL", description = ModelOptions.MODEL)
  String model = "";

  @Parameters(index = "1", paramLabel = "QUERY", description = "What the documents should answer.")
  String query = "";

  @Parameters(
      index = "2..*",
      paramLabel = "DOCUMENT",
      description = "Default: each line of the standard input.")
  List<String> documents = new ArrayList<>();

  @Option(
      names = {"-f", "--file"},
      paramLabel = "FILE",
      description = "Score each line of a file.")
  @Nullable Path file;

  @Option(names = "--top", paramLabel = "N", description = "List only the best N.")
  int top = Integer.MAX_VALUE;

  @Mixin ModelOptions options = new ModelOptions();
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    if (top < 1) throw Status.INVALID_ARGUMENT.error("--top is %d. Make it 1 or more.", top);
    try (var ranking = new Ranking(top)) {
      try (var lines = new Lines(documents, file, "reranking", true);
          TextModel loaded = TextModel.open(model, options.settings());
          Stream<Ranked> all =
              loaded.reranker().score(query, lines.stream(), Integer.MAX_VALUE, Caller.READER)) {
        all.forEachOrdered(
            each -> {
              lines.advance();
              ranking.add(each, !json.wanted);
            });
      }
      if (json.wanted) Console.print("{\"results\":[");
      String separator = "";
      for (Ranked each : ranking.bestFirst()) {
        Console.print(
            json.wanted
                ? separator
                    + Json.write(
                        Json.object(
                            "index",
                            each.index(),
                            "relevance_score",
                            each.score(),
                            "logit",
                            each.logit()))
                : Console.format(
                    "%.6f\t%d\t%s\n",
                    each.score(), each.index(), each.document().replaceAll("\\R", " ")));
        separator = ",";
      }
      if (json.wanted) Console.print("]}\n");
    }
  }
}
