package dev.adder.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.testing.GgufBuilder;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs a user's module on the packaged jars. */
@Tag("slow")
class ModulePathTest {
  @TempDir static Path folder;
  private static String modules;

  @BeforeAll
  static void compileAProgram() throws IOException {
    GgufBuilder.chatModel().write(folder.resolve("m.gguf"));
    try (Stream<Path> jars = Files.list(Path.of("target/lib").toAbsolutePath())) {
      modules =
          jars.filter(
                  jar ->
                      jar.getFileName()
                          .toString()
                          .matches(
                              "(adder-(core|cuda|vulkan)|commons-io|jackson-core|jspecify|lwjgl)-.*"))
              .map(Path::toString)
              .collect(Collectors.joining(File.pathSeparator));
    }
    Path info =
        Files.writeString(folder.resolve("module-info.java"), "module app { requires dev.adder; }");
    Path main =
        Files.writeString(
            folder.resolve("Main.java"),
            """
            package app;
            import module dev.adder;
            class Main {
              record Light(boolean on) {}
              void main() {
                try (Model model = Adder.load("m.gguf", Settings.defaults().withDevice("cpu"))) {
                  IO.println(model.chat().ask("Hi", Light.class));
                } catch (AdderException e) {
                  IO.println(e.getMessage());
                }
              }
            }
            """);
    assertThat(
            ToolProvider.findFirst("javac")
                .orElseThrow()
                .run(
                    System.out,
                    System.err,
                    "-p",
                    modules,
                    "-d",
                    folder.resolve("app").toString(),
                    info.toString(),
                    main.toString()))
        .isZero();
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "--enable-native-access=dev.adder --add-opens=app/app=dev.adder|^Light.on=\\w+.\\s*$",
        "--enable-native-access=dev.adder|opens app to dev.adder",
        "--add-opens=app/app=dev.adder|(?s)Start Java with"
            + " --enable-native-access=dev.adder.*Light.on=",
        "--illegal-native-access=deny|^This JVM denies .* --enable-native-access=dev.adder"
      })
  void itRunsOrNamesWhatItLacks(String flags, String expected) throws Exception {
    Build.assumeNativeKernels();
    var command =
        new ArrayList<>(
            List.of(
                Path.of(System.getProperty("java.home"), "bin/java").toString(),
                "-p",
                modules + File.pathSeparator + "app"));
    command.addAll(List.of(flags.split(" ", -1)));
    command.addAll(List.of("-m", "app/app.Main"));
    Process process =
        new ProcessBuilder(command).directory(folder.toFile()).redirectErrorStream(true).start();
    assertThat(new String(process.getInputStream().readAllBytes(), UTF_8))
        .containsPattern(expected);
    assertThat(process.waitFor()).isZero();
  }
}
