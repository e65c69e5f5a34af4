package dev.adder.testing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.engine.Engine;
import dev.adder.engine.Sequence;
import dev.adder.format.Checkpoint;
import dev.adder.hub.Hub;
import dev.adder.quantise.Rounding;
import dev.adder.tensor.Halves;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.opentest4j.TestAbortedException;

/** The files that the scripts in src/test/python made, and ways to run and compare models. */
public final class Fixtures {
  public static final Path ROOT = Path.of(System.getProperty("adder.root", ".")).toAbsolutePath();
  public static final Path MODELS = ROOT.resolve("adder-core/src/test/resources/models");
  public static final Path ADAPTERS = MODELS.resolveSibling("adapters");
  public static final Path DRAFTS = MODELS.resolveSibling("drafts");
  public static final Path TEXT = ROOT.resolve("adder-core/src/test/resources/text");
  public static final int[] IDS =
      IntStream.range(0, 80).map(i -> (7 * i * i + 3 * i + 1) % 61).toArray();

  private Fixtures() {}

  /** Returns a path in the shared data beside the project, or skips the test. */
  public static Path shared(String name) {
    Path path = ROOT.resolveSibling("shared").resolve(name);
    assumeTrue(Files.exists(path), "skipped: ../shared/" + name + " is absent");
    return path;
  }

  /** Gets something from the hub, and skips the test if the hub will not serve it. */
  public static Path downloaded(Function<Hub, Path> fetch) {
    try {
      return fetch.apply(new Hub(System.getenv(), new Listener() {}));
    } catch (AdderException e) {
      assumeTrue(e.status() != Status.NOT_FOUND, "skipped: " + e.getMessage());
      throw e;
    }
  }

  public static Settings quiet() {
    return Settings.defaults().withListener(into(new ArrayList<>())).withReserveMb(0);
  }

  public static Listener into(List<String> notices) {
    return new Listener() {
      @Override
      public void notice(String message) {
        // Whether the build had a C compiler is not what these notices are collected for.
        if (!message.contains("install gcc or clang")) notices.add(message);
      }
    };
  }

  /** Returns what transformers computes for {@link #IDS}. */
  public static List<float[]> expectedLogits(String model) throws IOException {
    return logitsIn(model.replaceFirst("\\..*", "") + ".logits");
  }

  /**
   * Rounds the matrices that a format can hold, and makes the rest F16, but for routers, as
   * llama.cpp does.
   */
  public static Checkpoint rounded(Checkpoint source, WeightFormat format) {
    return source.with(
        source.kind(),
        source.tensors().values().stream()
            .map(
                tensor ->
                    format == WeightFormat.F32
                            || tensor.rows() == 1
                            || tensor.format().isQuantised()
                            || tensor.name().matches(".*(conv|conv1d|gate_inp)\\.weight|.*bias")
                        ? tensor
                        : Rounding.apply(
                            tensor,
                            tensor.columns() % format.blockWeights() == 0
                                ? format
                                : WeightFormat.F16))
            .toList());
  }

  public static List<float[]> logitsIn(String file) throws IOException {
    byte[] bytes = Files.readAllBytes(MODELS.resolve(file));
    FloatBuffer all = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN).asFloatBuffer();
    List<float[]> rows =
        Stream.generate(() -> new float[all.capacity() / IDS.length]).limit(IDS.length).toList();
    rows.forEach(all::get);
    return rows;
  }

  public static List<float[]> logits(Path model, Settings settings) {
    try (var engine = new Engine(Checkpoint.open(model), settings)) {
      return logits(engine, IDS, IDS.length);
    }
  }

  /** Returns every position's logits, feeding the tokens some at a time. */
  public static List<float[]> logits(Engine engine, int[] ids, int step) {
    var rows = new ArrayList<float[]>();
    var sequence = new Sequence();
    for (int done = 0; done < ids.length; done += step) {
      engine.evaluate(
          sequence,
          ids,
          Math.min(ids.length, done + step),
          done,
          () -> false,
          row -> rows.add(row.clone()));
    }
    engine.release(sequence);
    return rows;
  }

  /**
   * Returns the largest error of any row, relative to its spread, once each has lost its mean. NaN
   * passes no test.
   */
  public static double worstError(List<float[]> actual, List<float[]> expected) {
    assertThat(actual).hasSameSizeAs(expected);
    double worst = 0;
    for (int row = 0; row < actual.size(); row++) {
      float[] a = actual.get(row);
      float[] b = expected.get(row);
      double mean = IntStream.range(0, b.length).mapToDouble(i -> b[i]).average().orElseThrow();
      double shift =
          IntStream.range(0, b.length).mapToDouble(i -> a[i]).average().orElseThrow() - mean;
      double error =
          IntStream.range(0, b.length).mapToDouble(i -> Math.pow(a[i] - b[i] - shift, 2)).sum();
      worst =
          Math.max(
              worst,
              Math.sqrt(
                  error
                      / IntStream.range(0, b.length)
                          .mapToDouble(i -> Math.pow(b[i] - mean, 2))
                          .sum()));
    }
    return worst;
  }

  /** Returns a fixture's matrix in BF16, which holds its values exactly. */
  public static Tensor asBf16(Tensor matrix) {
    var bytes =
        ByteBuffer.allocate(2 * matrix.rows() * matrix.columns()).order(ByteOrder.LITTLE_ENDIAN);
    for (int row = 0; row < matrix.rows(); row++) {
      for (float value : matrix.slice(row, 1).values()) bytes.putShort(Halves.toBf16(value));
    }
    return Tensor.of(
        matrix.name(),
        WeightFormat.BF16,
        matrix.rows(),
        matrix.columns(),
        MemorySegment.ofArray(bytes.array()));
  }

  public static void assertFails(Status status, String message, Runnable action) {
    Throwable thrown = catchThrowable(action::run);
    // An action that finds no device skips its test.
    if (thrown instanceof TestAbortedException skipped) throw skipped;
    assertThat(thrown)
        .isInstanceOfSatisfying(
            AdderException.class, e -> assertThat(e.status()).as(e.getMessage()).isEqualTo(status))
        .hasMessageContaining(message);
  }

  public static Path copyFolder(Path from, Path to) throws IOException {
    Files.createDirectories(to);
    try (Stream<Path> files = Files.list(from)) {
      for (Path file : files.toList()) {
        if (Files.isDirectory(file)) copyFolder(file, to.resolve(file.getFileName()));
        else Files.copy(file, to.resolve(file.getFileName()));
      }
    }
    return to;
  }
}
