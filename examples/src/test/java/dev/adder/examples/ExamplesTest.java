package dev.adder.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledIfSystemProperty;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ExamplesTest {
  private static final Path SOURCES = Path.of("src/main/java/dev/adder/examples");

  @ParameterizedTest
  @RealModels.Needed
  @CsvSource(
      delimiter = ';',
      value = {
        "Hello;\\w",
        "Loading;\\((CANCELLED|STOP)\\)",
        "Records;name=Ada.*age=36",
        "Batches;Paris.*Rome.*Tokyo",
        "Embeddings;Alike",
        "WithLangChain4j;Paris"
      })
  void anExampleRuns(String name, String expected) throws Throwable {
    assertThat(
            printedBy(
                () -> Class.forName("dev.adder.examples." + name).getMethod("main").invoke(null)))
        .containsPattern("(?s)" + expected);
  }

  @Test
  @RealModels.Needed
  void aSearchAnswersFromTheFolder(@TempDir Path folder) throws Throwable {
    RealModels.path(RealModels.RERANKER);
    Files.writeString(
        folder.resolve("Shop.TXT"), "The shop sells bread.\r\n\r\nThe shop opens at 7:45.\r\n");
    Files.writeString(
        folder.resolve("zoo.md"),
        "Lions sleep all day.\n\nThe zoo has four lions.\n\nTickets are free.");
    assertThat(
            printedBy(
                () -> Search.main(new String[] {folder.toString(), "When does the shop open?"})))
        .contains("7:45");
    assertThat(Files.readAllLines(SOURCES.resolve("Search.java"))).hasSizeLessThan(60);
  }

  private static String printedBy(Executable example) throws Throwable {
    RealModels.shared(RealModels.CHAT);
    PrintStream before = System.out;
    var printed = new ByteArrayOutputStream();
    System.setOut(new PrintStream(printed, true, UTF_8));
    try {
      example.execute();
    } finally {
      System.setOut(before);
    }
    return printed.toString(UTF_8);
  }

  @Test
  @RealModels.Needed
  @EnabledIfSystemProperty(
      named = "adder.model",
      matches = ".*SmolLM2-1.7B.*",
      disabledReason =
          "It downloads 3.4 GB. Pass -Dadder.model=HuggingFaceTB/SmolLM2-1.7B-Instruct.")
  void theModelRepeatsWhatTheToolGave() throws Throwable {
    anExampleRuns("Tools", "21 degrees");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "README.md",
        "docs/library.md",
        "docs/frameworks.md",
        "docs/retrieval.md",
        "docs/pictures.md",
        "docs/speech.md"
      })
  void theManualsSnippetsAreTakenFromTheExamples(String page) throws IOException {
    var sources = new StringBuilder();
    try (Stream<Path> files = Files.list(SOURCES)) {
      for (Path file : files.toList()) sources.append(Files.readString(file));
    }
    assertThat(
            Pattern.compile("(?s)```java\n(.*?)```")
                .matcher(Files.readString(Fixtures.ROOT.resolve(page)))
                .results())
        .isNotEmpty()
        .allSatisfy(snippet -> assertThat(sources).containsIgnoringWhitespaces(snippet.group(1)));
  }
}
