package dev.adder.cli;

import dev.adder.Status;
import dev.adder.text.Text;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

@Command(name = "tokenize", description = "Print the token ids of some text.")
final class TokenizeCommand implements Runnable {
  @Parameters(
      index = "0",
      paramLabel = "MODEL",
      description = "A model, a tokenizer.json or a tokenizer.model.")
  String model = "";

  @Parameters(
      index = "1",
      arity = "0..1",
      paramLabel = "TEXT",
      description = "Default: the standard input.")
  @Nullable String text;

  @Option(
      names = {"-f", "--file"},
      paramLabel = "FILE",
      description = "Read the text from a file.")
  @Nullable Path file;

  @Option(
      names = "--batch",
      paramLabel = "FILE",
      description = "Tokenise each string of a JSON array, exactly as it is written.")
  @Nullable Path batch;

  @Option(names = "--no-bos", description = "Add no BOS, nor any other token around the text.")
  boolean noBos;

  @Option(
      names = "--no-special",
      description = "Read control tokens as text. User-defined tokens still match.")
  boolean noSpecial;

  @Option(
      names = "--tokenizer",
      paramLabel = "SOURCE",
      description = "Take the tokenizer from here instead.")
  @Nullable String source;

  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    if (Stream.of(text, file, batch).filter(Objects::nonNull).count() > 1)
      throw Status.INVALID_ARGUMENT.error("Give only one of TEXT, --file and --batch.");
    Tokenizer tokenizer =
        TextProfile.open(Reporter.hub().locate(source == null ? model : source, true)).tokenizer();
    List<int[]> ids =
        texts().stream()
            .map(
                each ->
                    tokenizer.encode(noSpecial ? Text.foreign(each) : Text.trusted(each), !noBos))
            .toList();
    if (json.wanted) {
      Console.printJson(Map.of("ids", batch == null ? ids.getFirst() : ids));
      return;
    }
    for (int[] line : ids) {
      var joined = new StringBuilder();
      for (int id : line) joined.append(joined.isEmpty() ? "" : " ").append(id);
      Console.print(joined.append('\n').toString());
    }
  }

  private List<String> texts() {
    if (batch == null)
      return List.of(text != null ? text : file != null ? Input.text(file) : Input.standardInput());
    if (Input.json(batch) instanceof List<?> items
        && items.stream().allMatch(String.class::isInstance))
      return items.stream().map(String::valueOf).toList();
    throw Status.INVALID_ARGUMENT.error(
        "%s should hold a JSON array of strings, such as [\"one\", \"two\"].", batch);
  }
}
